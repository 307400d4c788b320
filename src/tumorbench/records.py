"""The base of every setting and stored result: checked when made, and able to save and load itself."""

import json
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict

from tumorbench.errors import UserError
from tumorbench.files import write_json


class Record(BaseModel):
    """A record that users keep has a `format` field, whose default is the newest version."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    def save(self, path: Path) -> None:
        write_json(path, self.model_dump())

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            content = json.loads(path.read_bytes())
            newest = cls.model_fields["format"].default if "format" in cls.model_fields else 0
            versioned = newest and isinstance(content, dict)
            if versioned and (version := content.pop("format", None)) not in range(1, newest + 1):
                raise UserError(
                    f"{path} has format version {version}, and this tumorbench reads up to version {newest}. "
                    "If a newer release wrote it, upgrade tumorbench."
                )
            return cls.model_validate(content)
        except (ValueError, TypeError) as error:
            raise UserError(f"{path} is damaged: {str(error)[:300]}") from error

    @classmethod
    def load_if_made(cls, path: Path) -> Self | None:
        """None where the stage had nothing to do, and left no such file or an empty record."""
        return cls.load(path) if path.exists() and path.read_bytes().strip() != b"{}" else None
