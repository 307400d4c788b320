"""One model's resolved settings. With the store, a seed and a fold, they determine its weights."""

from collections.abc import Container
from typing import Any

from pydantic import model_validator

from tumorbench.records import Record
from tumorbench.spelling import spelling_key


class Run(Record):
    model: str
    family: str
    recipe: str
    healthy_class: str
    settings: dict[str, Any]  # of the family's `Settings`. One that would have no effect is left out
    weights_sha256: str | None = None  # of a local weights file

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
    def architecture(self) -> str:
        return (
            f"the mean of {', '.join(self.members)}"
            if self.members
            else self.settings.get("tag", self.family)
        )

    @property
    def starting_weights(self) -> str:
        if self.members:
            return "those of its members"
        if self.weights_sha256:
            return f"local file, sha256 {self.weights_sha256[:12]}"
        return self.settings["tag"] if self.settings.get("pretrained") else "none (from scratch)"

    def healthy_index(self, classes: list[str]) -> int | None:
        keys, key = [spelling_key(name) for name in classes], spelling_key(self.healthy_class)
        return keys.index(key) if key in keys else None
