"""A whole study's settings, as `params.yaml` holds them."""

import difflib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, BeforeValidator, Field, NonNegativeInt, PositiveInt, ValidationError

from tumorbench.errors import UserError
from tumorbench.settings.recipes import BUILT_IN, FRAMING, resolve
from tumorbench.settings.run import Architecture, Compute, Framing, Run, Settings, Training, Tuning

AUTO = "auto"
OVERRIDES = sorted({*Architecture.model_fields, *Training.model_fields} - {"family"})
_WORDS = {"None": "none", "False": "no", "True": "yes"}  # YAML reads these words as other types
Text = Annotated[str, BeforeValidator(lambda v: v if isinstance(v, str) else _WORDS.get(str(v), str(v)))]
Section = Annotated[dict[str, Any], BeforeValidator(lambda value: value or {})]


class Study(Settings):
    dataset: Literal["phantom", "kaggle", "mendeley", "figshare", "brisc", "own"] = "phantom"
    source: Text = "none"
    reference: Text = AUTO
    external: Text = "none"
    healthy_class: Text = "notumor"
    split: Literal["auto", "grouped", "published"] = "auto"
    split_seed: NonNegativeInt = 42
    folds: PositiveInt = 1
    validation: Annotated[float, Field(gt=0, le=0.5)] | Literal["auto"] = "auto"
    recipe: Literal["auto", "demo", "fast", "full", "paper"] = "auto"
    model: str = "all"
    models: Annotated[list[str], Field(min_length=1)]
    seeds: Annotated[list[NonNegativeInt], Field(min_length=1)]
    panels: bool | Literal["auto"] = "auto"
    train: Section = Field(default_factory=dict)
    arch: dict[str, Section] = Field(default_factory=dict)
    tune: Tuning = Tuning()
    compute: Compute = Compute()

    @property
    def selected(self) -> list[str]:
        return self.models if self.model == "all" else [self.model]

    @property
    def framing(self) -> Framing:
        return FRAMING[self.recipe]

    def run(self, model: str) -> Run:
        """The recipe's values for `model`, then `train`, then the model's own section."""
        overrides = {
            name: value
            for section in (self.train, self.arch.get(model, {}))
            for name, value in section.items()
            if value not in (AUTO, None)
        }
        with _explained(f"for {model}, "):
            run = resolve(model, self.recipe, self.healthy_class, **overrides)
        if run.arch.size > self.framing.size:
            raise UserError(
                f"{model} asks for {run.arch.size} px, and the {self.recipe} recipe stores images at "
                f"{self.framing.size} px. Choose a size up to that."
            )
        named = re.search(r"patch(\d+)", run.arch.tag or "patch16" * (model == "vit_scratch"))
        patch = run.arch.options.get("patch_size", int(named[1]) if named else 1)
        if run.arch.size % patch:
            raise UserError(f"{model} needs a size that is a multiple of {patch}, not {run.arch.size}.")
        if run.arch.family not in ("timm", "lesion") and (run.arch.pretrained or run.arch.tag):
            raise UserError(f"{model} trains from scratch, so it takes no tag and no weights.")
        if run.arch.tag and run.arch.tag != resolve(model, self.recipe).arch.tag:
            _check_tag(run.arch.tag, f"The tag {run.arch.tag!r} of {model} is not a timm model.")
        return run


def existing(text: str, root: Path, setting: str, alternatives: str = "") -> Path:
    path = root / Path(text).expanduser()
    if not path.exists():
        raise UserError(
            f"{setting}={text}: there is no such file or folder (looked in {root}). {alternatives}"
        )
    return path


def _choices(wrong: str, valid: list[str] | tuple[str, ...]) -> str:
    close = difflib.get_close_matches(wrong, valid, 1)
    return (f"Did you mean {close[0]}? " if close else "") + f"Valid: {', '.join(valid)}."


@contextmanager
def _explained(context: str = "") -> Iterator[None]:
    """Turn pydantic's errors into sentences that name the setting and its valid values."""
    sections: dict[str, type[BaseModel]] = {"tune": Tuning, "compute": Compute}
    try:
        yield
    except ValidationError as error:
        lines = []
        for problem in error.errors():
            where = [str(part) for part in problem["loc"]]
            if problem["type"] == "extra_forbidden":
                valid = list(sections.get(where[0], Study).model_fields)
                lines.append(f"{'.'.join(where)} is not a setting. {_choices(where[-1], valid)}")
            else:
                lines.append(f"{context}{'.'.join(where[:2])}={problem['input']!r}: {problem['msg']}.")
        raise UserError("Invalid settings in params.yaml:\n  " + "\n  ".join(lines)) from None


def _check_tag(tag: str, complaint: str) -> None:
    import timm  # takes seconds, so only for names that no recipe knows

    if not (tag in timm.list_pretrained() or ("." not in tag and timm.is_model(tag))):
        close = difflib.get_close_matches(tag, timm.list_pretrained(), 3)
        raise UserError(complaint + (f" Similar timm tags: {', '.join(close)}." if close else ""))


def _check_names(study: Study) -> None:
    for name in ("models", "seeds"):
        if len(set(getattr(study, name))) < len(getattr(study, name)):
            raise UserError(f"`{name}` lists a value twice.")
    for model in dict.fromkeys([*study.models, *study.arch]):
        if model not in BUILT_IN:
            _check_tag(
                model, f"There is no model {model!r}. {_choices(model, BUILT_IN)} A timm tag works too."
            )
    if study.model not in ("all", *study.models):
        if study.model in BUILT_IN:
            raise UserError(
                f"{study.model} is not in `models`. Use -S 'models=[{study.model}]' -S model=all."
            )
        raise UserError(f"There is no model {study.model!r}. {_choices(study.model, ['all', *study.models])}")
    for section, values in {"train": study.train, **{f"arch.{k}": v for k, v in study.arch.items()}}.items():
        for name in values:
            if name not in OVERRIDES:
                raise UserError(f"{section}.{name} is not a setting. {_choices(name, OVERRIDES)}")


def default_reference(dataset: str) -> str:
    """The public sets copy Figshare's slices. Figshare itself has its own ids and masks."""
    return "figshare" if dataset in ("kaggle", "mendeley", "brisc") else "none"


def _settle(study: Study) -> Study:
    """Replace each `auto` by what it means for this study."""
    recipe = study.recipe if study.recipe != AUTO else "demo" if study.dataset == "phantom" else "fast"
    automatic = {
        "recipe": recipe,
        "split": "published" if recipe == "paper" else "grouped",
        "reference": default_reference(study.dataset),
        "panels": study.dataset != "own",
    }
    return study.model_copy(update={k: v for k, v in automatic.items() if getattr(study, k) == AUTO})


def load_study(path: Path) -> Study:
    """Read and check the settings. What it returns has no `auto` left at the top level."""
    with _explained():
        study = _settle(Study.model_validate(yaml.safe_load(path.read_bytes())))
    _check_names(study)
    if study.folds > 1 and study.split == "published":
        raise UserError("The published split has one test set, so `folds` needs -S split=grouped.")
    if study.dataset == "own" and study.source == "none":
        raise UserError("dataset=own needs a folder, a zip or a manifest: -S source=data/<folder>")
    return study
