"""A whole study's settings, as `params.yaml` holds them."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, NonNegativeInt, PositiveInt

from tumorbench import paths
from tumorbench.datasets.levels import Layout
from tumorbench.datasets.names import normalise_label
from tumorbench.errors import UserError
from tumorbench.paths import ENSEMBLE
from tumorbench.settings.custom import NAME, custom_files, is_table
from tumorbench.settings.params import AUTO, Overrides, Schedule, choices, read_params
from tumorbench.sources import catalog
from tumorbench.splitting.settings import Splitting
from tumorbench.training.settings import Tuning

# Shares of what is not tested: the first makes 70 / 10 / 20, and the second is the hybrid paper's.
VALIDATION = {"grouped": 0.125, "published": 0.2}


def _as_list(value: Any) -> list[str]:
    return [] if value == AUTO else [str(name) for name in (value if isinstance(value, list) else [value])]


class Study(Schedule):
    model_config = ConfigDict(extra="forbid")
    dataset: str = "phantom"
    source: str = "none"
    reference: str = AUTO
    external: str = "none"
    external_ids: Literal["shared", "separate"] = "shared"
    title: str = AUTO
    credit: str = AUTO
    layout: str = AUTO
    series: Annotated[list[str], BeforeValidator(_as_list)] = Field(default_factory=list)
    corrections: str = "none"
    subgroups: list[str] = Field(default_factory=list)
    healthy_class: str = "notumor"
    split: Literal["auto", "grouped", "published", "paper"] = "auto"
    split_seed: NonNegativeInt = 42
    folds: PositiveInt = 1
    validation: Annotated[float, Field(gt=0, le=0.5)] | Literal["auto"] = "auto"
    recipe: Literal["auto", "demo", "fast", "full", "paper"] = "auto"
    model: str = "all"
    panels: bool | Literal["auto"] = "auto"
    train: Overrides = Field(default_factory=dict)
    tune: Tuning = Tuning()

    @property
    def selected(self) -> list[str]:
        return self.models if self.model in ("all", ENSEMBLE) else [self.model]

    @property
    def members(self) -> list[str]:
        """Of the ensemble, if it is selected. It has to run them, and `notumor` would add nothing."""
        tables = [name for name, file in custom_files().items() if is_table(file)]
        others = [name for name in self.selected if name not in (ENSEMBLE, "notumor", *tables)]
        return others if ENSEMBLE in self.selected else []

    @property
    def splitting(self) -> Splitting:
        kind = "grouped" if self.split == "grouped" else "published"
        return Splitting(
            kind=kind,
            folds=self.folds,
            seed=self.split_seed,
            validation=VALIDATION[kind] if self.validation == "auto" else self.validation,
            grouped_validation=kind == "grouped" or "paper" not in (self.split, self.recipe),
        )


def load_study(path: Path) -> Study:
    """Read and check the settings, and replace each `auto` by what it means for this study."""
    study = read_params(path, Study)
    if study.dataset not in catalog.NAMES:
        raise UserError(f"There is no dataset {study.dataset!r}. {choices(study.dataset, catalog.NAMES)}")
    source = catalog.source_of(study.dataset)
    automatic = {
        "recipe": "demo" if source.about.synthetic else "fast",
        "split": "published" if study.recipe == "paper" else "grouped",
        "reference": source.reference,
        "panels": not source.about.private,
    }
    settled = {name: value for name, value in automatic.items() if getattr(study, name) == AUTO}
    study = study.model_copy(update=settled | {"healthy_class": normalise_label(study.healthy_class)})
    for name in ("models", "seeds"):
        if len(set(getattr(study, name))) < len(getattr(study, name)):
            raise UserError(f"`{name}` lists a value twice.")
    for name, file in custom_files().items():
        if name in study.models and not NAME.fullmatch(name):
            raise UserError(
                f"Rename {file}: a model's name takes letters, digits, _ and -, and starts with a letter."
            )
    if ENSEMBLE in (study.model, *study.selected) and len(study.members) < 2:
        raise UserError(
            "ensemble needs two other models that train here, as in -S 'models=[lesion,resnet,ensemble]'."
        )
    if not source.about.private and (study.title, study.credit) != (AUTO, AUTO):
        raise UserError(
            f"`title` and `credit` are for own data, and {study.dataset} keeps its own. Set them to auto."
        )
    if study.arch.get(ENSEMBLE):
        raise UserError("ensemble has no settings of its own. Set those of its members.")
    if study.layout != AUTO:
        Layout.parse(study.layout)
    corrections, data = (paths.of_user(text).resolve() for text in (study.corrections, study.source))
    if study.source != "none" and study.corrections != "none" and corrections.is_relative_to(data):
        raise UserError(f"{study.corrections} lies in `source`, where it would be read as data. Move it out.")
    if study.folds > 1 and study.split != "grouped":
        raise UserError("The published split has one test set, so `folds` needs -S split=grouped.")
    if study.source == "none" and not source.archives:
        raise UserError(
            f"dataset={study.dataset} needs a folder, a zip or a manifest: -S source=data/<folder>"
        )
    return study
