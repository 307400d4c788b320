"""Resolve each selected model's settings."""

from typing import Any

from tumorbench import paths
from tumorbench.files import emptied
from tumorbench.pipeline.inputs import Input
from tumorbench.pipeline.selection import select
from tumorbench.pipeline.stage import skip, stage
from tumorbench.settings.resolve import check_names, resolve


@stage
def main(
    *,
    models: list[str],
    selected: list[str],
    recipe: str,
    healthy_class: str,
    train: dict[str, Any],
    arch: dict[str, dict[str, Any]],
    weights: list[Input],
) -> None:
    check_names(models, selected, {"train": train} | {f"arch.{model}": own for model, own in arch.items()})
    emptied(paths.SELECTED)
    skip(*map(paths.selection, models))
    for model in selected:
        own = arch.get(model, {})
        select(resolve(model, recipe, healthy_class, **train | own), own).save(paths.selection(model))
    for file in weights:
        file.verify()
    paths.CHECKED.write_text("The models' settings are valid.\n")
