"""One model's resolved settings. With the store, a seed and a fold, they determine its weights."""

import hashlib
from collections.abc import Container
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from pydantic import model_validator

from tumorbench.errors import UserError
from tumorbench.records import Record
from tumorbench.spelling import spelling_key

CUSTOM, OUTSIDE = "custom", "outside"  # the families of a user's network, and of predictions made elsewhere


class Code(Record):
    """A user's network, as its checkpoint carries it."""

    file: str
    lines: list[str]
    layers: dict[str, str] = {}  # noqa: RUF012 (where heat maps are read: `early`, `middle` and `last`)
    output_layer: str | None = None  # if it ends with a linear one

    @classmethod
    def read(cls, file: Path) -> "Code":
        try:
            text = decode_source(file.read_bytes())
        except (SyntaxError, UnicodeError) as error:
            raise UserError(f"{file} cannot be read ({error}). Save it as UTF-8.") from error
        return cls(file=f"{file.parent.name}/{file.name}", lines=text.split("\n"))

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    @property
    def output_function(self) -> str:
        """The function to blame for what the network gives."""
        return "forward" if "def forward" in self.text else "build"

    @property
    def checksum(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()


class Run(Record):
    model: str
    family: str
    recipe: str
    healthy_class: str
    settings: dict[str, Any]  # of the family's `Settings`. One that would have no effect is left out
    weights_sha256: str | None = None  # of a local weights file
    code: Code | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, content: Any) -> Any:
        """Format 1 kept every family's settings, in two sections."""
        if isinstance(content, dict) and isinstance(content.get("arch"), dict):
            content = dict(content)
            settings = content.pop("arch") | content.pop("train", {})
            settings.pop("weights", None)  # a private path; `weights_sha256` names the file
            content |= {"family": settings.pop("family", None), "settings": settings}
        return content

    def changed(self, **values: Any) -> "Run":
        return self.model_copy(update={"settings": self.settings | values})

    def without(self, names: Container[str]) -> "Run":
        kept = {name: value for name, value in self.settings.items() if name not in names}
        return self.model_copy(update={"settings": kept})

    @property
    def members(self) -> list[str]:
        """Of an ensemble."""
        return self.settings.get("members", [])

    @property
    def is_outside(self) -> bool:
        return self.family == OUTSIDE

    @property
    def gives_probabilities(self) -> bool:
        """False for a table of predictions that names only each image's class."""
        return self.settings.get("probabilities", True)

    @property
    def architecture(self) -> str:
        if self.members:
            return f"the mean of {', '.join(self.members)}"
        if self.is_outside:
            return "predictions made elsewhere"
        return self.code.file if self.code else self.settings.get("tag", self.family)

    @property
    def starting_weights(self) -> str:
        if self.members:
            return "those of its members"
        if self.is_outside or self.code:
            return "as its code sets them" if self.code else "unknown"
        if self.weights_sha256:
            return f"local file, sha256 {self.weights_sha256[:12]}"
        return self.settings["tag"] if self.settings.get("pretrained") else "none (from scratch)"

    def healthy_index(self, classes: list[str]) -> int | None:
        keys, key = [spelling_key(name) for name in classes], spelling_key(self.healthy_class)
        return keys.index(key) if key in keys else None
