"""One model's settings: its recipe's values, then `train`, then its own section of `arch`."""

import difflib
from typing import Any

import timm
from pydantic import ValidationError

from tumorbench import paths
from tumorbench.errors import UserError, refuse
from tumorbench.models import families
from tumorbench.models.own_code import execute, fault
from tumorbench.models.run import CUSTOM, Code, Run
from tumorbench.paths import ENSEMBLE
from tumorbench.settings.params import choices, explained
from tumorbench.settings.recipes import FRAMING, RECIPES, Values

BUILT_IN = sorted(
    {*families.NAMES, *(name for recipe in RECIPES.values() for name in recipe)} - {"*", "timm", CUSTOM}
)


def resolve(
    model: str, recipe: str, healthy_class: str = "notumor", code: Code | None = None, **overrides: Any
) -> Run:
    """The recipe's values for `model`, with `overrides` on top, as far as its family takes them."""
    values = RECIPES[recipe]["*"] | (_own_settings(code) if code else RECIPES[recipe].get(model, {}))
    family = CUSTOM if code else values.pop("family", model if model in families.NAMES else "timm")
    kind = families.family(family).Settings
    if model not in BUILT_IN:
        values["tag"] = model
    if "tag" in kind.model_fields and overrides.get("tag", values.get("tag")) != values.get("tag"):
        _check_tag(overrides["tag"], f"The tag {overrides['tag']!r} of {model} is not a timm model.")
        # The recipe's narrowing and cutting describe its own choice of weights, not the user's.
        values = {name: value for name, value in values.items() if name not in ("options", "depth", "freeze")}
    if overrides.get("weights"):
        values["pretrained"] = True
    with explained(kind, f"for {model}, "):
        settings = kind(**{k: v for k, v in (values | overrides).items() if k in kind.model_fields})
    if settings.size > FRAMING[recipe].size:
        raise UserError(
            f"{model} asks for {settings.size} px, and the {recipe} recipe stores images at "
            f"{FRAMING[recipe].size} px. Choose a size up to that."
        )
    return Run(
        model=model,
        family=family,
        recipe=recipe,
        healthy_class=healthy_class,
        settings=dict(settings),
        code=code,
    )


def _own_settings(code: Code) -> Values:
    values, kind = getattr(execute(code), "SETTINGS", {}), families.family(CUSTOM).Settings
    if not isinstance(values, dict):
        raise fault(code, "SETTINGS", 'SETTINGS should be a dict, such as {"epochs": 10}')
    for name in values.keys() - kind.model_fields.keys():
        raise fault(code, "SETTINGS", f"{name} is not a setting. {choices(str(name), kind.model_fields)}")
    try:
        kind(**{"size": 32} | values)
    except ValidationError as error:
        first = error.errors()[0]
        raise fault(code, "SETTINGS", f"{first['loc'][0]}={first['input']!r}: {first['msg']}") from None
    return values


def check_names(
    models: list[str], selected: list[str], train: Values, arch: dict[str, Values], custom: list[str]
) -> None:
    """Refuse a model or a setting that does not exist."""
    refuse(
        f"These files in {paths.CUSTOM}/ have names that tumorbench uses itself. Rename them",
        [name for name in custom if name in (*BUILT_IN, *families.NAMES, ENSEMBLE, "all") and name in models],
    )
    named = [*custom, *BUILT_IN, ENSEMBLE]
    for model in dict.fromkeys([*models, *arch]):
        if model not in named:
            others = "A timm tag works too, and so does the name of a file in custom/."
            _check_tag(model, f"There is no model {model!r}. {choices(model, named)} {others}")
    for model in set(selected) - set(models):
        if model in named:
            raise UserError(f"{model} is not in `models`. Use -S 'models=[{model}]' -S model=all.")
        raise UserError(f"There is no model {model!r}. {choices(model, ['all', *models])}")
    known = sorted({name for one in families.NAMES for name in families.family(one).Settings.model_fields})
    sections = {"train": train} | {f"arch.{model}": values for model, values in arch.items()}
    for section, values in sections.items():
        for name in values.keys() - known:
            raise UserError(f"{section}.{name} is not a setting. {choices(name, known)}")


def _check_tag(tag: Any, complaint: str) -> None:
    tag = str(tag)
    if not (tag in timm.list_pretrained() or ("." not in tag and timm.is_model(tag))):
        close = difflib.get_close_matches(tag, timm.list_pretrained(), 3)
        raise UserError(complaint + (f" Similar timm tags: {', '.join(close)}." if close else ""))
