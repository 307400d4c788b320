"""Read params.yaml, and turn mistakes in it into sentences."""

import difflib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import BeforeValidator, ConfigDict, Field, NonNegativeInt, ValidationError

from tumorbench.errors import UserError
from tumorbench.records import Record
from tumorbench.training.settings import Compute, Tuning

AUTO = "auto"
R = TypeVar("R", bound=Record)


def _without_auto(section: Any) -> Any:
    if isinstance(section, dict):
        return {name: value for name, value in section.items() if value not in (AUTO, None)}
    return section or {}


Overrides = Annotated[dict[str, Any], BeforeValidator(_without_auto)]


class Schedule(Record):
    """Which runs the study has, and where they execute. No run's result depends on it."""

    model_config = ConfigDict(extra="ignore")
    models: Annotated[list[str], Field(min_length=1)]
    seeds: Annotated[list[NonNegativeInt], Field(min_length=1)]
    arch: dict[str, Overrides] = Field(default_factory=dict)
    compute: Compute = Compute()


def read_params(path: Path, kind: type[R]) -> R:
    try:
        text = path.read_bytes()
        content, as_typed = yaml.safe_load(text), yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold settings, one `name: value` a line.")
    # YAML would read a class named No as false, and a folder named 007 as 7.
    texts = [name for name, field in kind.model_fields.items() if field.annotation is str]
    content |= {name: as_typed[name] for name in texts if content.get(name) is not None}
    with explained(kind):
        # A key with nothing after it, such as an emptied section, keeps its default.
        return kind.model_validate({name: value for name, value in content.items() if value is not None})


def choices(wrong: str, valid: Collection[str]) -> str:
    close = difflib.get_close_matches(wrong, valid, 1)
    return (f"Did you mean {close[0]}? " if close else "") + f"Valid: {', '.join(valid)}."


@contextmanager
def explained(kind: type[Record], context: str = "") -> Iterator[None]:
    """Turn pydantic's errors into sentences that name the setting and its valid values."""
    sections: dict[str, type[Record]] = {"tune": Tuning, "compute": Compute}
    try:
        yield
    except ValidationError as error:
        lines = []
        for problem in error.errors():
            where = [str(part) for part in problem["loc"]]
            if problem["type"] == "extra_forbidden":
                valid = sections.get(where[0], kind).model_fields
                lines.append(f"{'.'.join(where)} is not a setting. {choices(where[-1], valid)}")
            elif problem["type"] == "missing":
                lines.append(f"{context}{'.'.join(where)} is missing.")
            else:
                lines.append(f"{context}{'.'.join(where[:2])}={problem['input']!r}: {problem['msg']}.")
        raise UserError("Invalid settings in params.yaml:\n  " + "\n  ".join(lines)) from None
