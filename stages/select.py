"""Resolve each selected model's settings, get its weights, and try it on the device."""

from typing import Any

from tumorbench import paths
from tumorbench.files import write_json
from tumorbench.pipeline.custom import Custom
from tumorbench.pipeline.inputs import Input
from tumorbench.pipeline.preflight import preflight
from tumorbench.pipeline.selection import note_unused, select, select_table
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
    custom: dict[str, Custom],
    custom_names: list[str],
    tune: Tuning,
    compute: Compute,
) -> None:
    def resolved(model: str) -> Selection:
        own, file = arch.get(model, {}), custom.get(model)
        if file and not file.code:
            return select_table(model, file, recipe, healthy_class, own)
        code, uses = (file.code, file.uses) if file else (None, None)
        return select(resolve(model, recipe, healthy_class, code, **train | own), own, tune.enabled, uses)

    check_names(models, selected, train, arch, custom_names)
    selections = preflight(selected, models, resolved, compute, custom)
    note_unused(train, selections)
    skip(*map(paths.selection, models))
    for model, chosen in selections.items():
        chosen.save(paths.selection(model))
        if chosen.run.code:  # its checkpoints still open here once the file is edited
            write_json(paths.WORKSPACE / paths.OWN_CODE / chosen.run.code.checksum, {"model": model})
    for file in weights:
        file.verify()
    paths.CHECKED.write_text("Every selected model has been tried.\n")
