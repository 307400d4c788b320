"""Resolve each selected model's settings, get its weights, and try it on the device."""

from typing import Any

from tumorbench import paths
from tumorbench.pipeline.inputs import Input
from tumorbench.pipeline.preflight import preflight
from tumorbench.pipeline.selection import note_unused, select
from tumorbench.pipeline.stage import Selection, skip, stage
from tumorbench.settings.resolve import check_names, resolve
from tumorbench.training.settings import Compute, Tuning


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
    tune: Tuning,
    compute: Compute,
) -> None:
    def resolved(model: str) -> Selection:
        own = arch.get(model, {})
        return select(resolve(model, recipe, healthy_class, **train | own), own, tune.enabled)

    check_names(models, selected, train, arch)
    selections = preflight(selected, models, resolved, compute)
    note_unused(train, selections)
    skip(*map(paths.selection, models))
    for model, chosen in selections.items():
        chosen.save(paths.selection(model))
    for file in weights:
        file.verify()
    paths.CHECKED.write_text("Every selected model has been tried.\n")
