"""Work out exactly which settings apply to one model."""

from pathlib import Path
from typing import Any

import torch

from tumorbench import paths
from tumorbench.datasets.predictions import read_predictions
from tumorbench.errors import refuse, warn
from tumorbench.files import sha256
from tumorbench.models.build import build
from tumorbench.models.families import custom
from tumorbench.models.inspection import inspected, trial_classes
from tumorbench.models.run import OUTSIDE, Run
from tumorbench.pipeline.custom import Custom
from tumorbench.pipeline.fingerprint import PACKAGE, Fingerprint
from tumorbench.pipeline.stage import Selection


def select(
    run: Run, own_section: dict[str, Any], tuned: bool = False, uses: Fingerprint | None = None
) -> Selection:
    """`own_section` is what the user set under `arch.<model>`. A setting there must have an effect.

    `uses` is what a user's network imports.
    """
    classes = stand_in_classes(run)
    with torch.device("meta"):
        model = build(run, classes, initialise=False)
    if isinstance(model, custom.Model):
        run = run.model_copy(update={"code": inspected(model, run.settings["layer"])})
    with_masks, without_masks = (
        run.without(model.ignored(has_masks)).settings for has_masks in (True, False)
    )
    idle = own_section.keys() - with_masks - without_masks.keys()
    # Switching off what is not in use anyway is harmless.
    ignored = {name for name in idle if name not in run.settings or run.settings[name]}
    refuse(
        "it would ignore these settings, so set them to auto",
        [f"arch.{run.model}.{name}" for name in sorted(ignored)],
    )
    refuse(
        "the search would replace these settings, so set them to auto, or tune.enabled to false",
        [
            f"arch.{run.model}.{name}"
            for name in sorted(own_section.keys() & model.settings.searched)
            if tuned
        ],
    )
    always = run.without(run.settings.keys() - (with_masks.keys() & without_masks))
    if weights := always.settings.get("weights"):
        always = always.model_copy(update={"weights_sha256": sha256(paths.of_user(weights))})
    fingerprint = Fingerprint.of(Path(PACKAGE, "models", "families", f"{run.family}.py"))
    return Selection(
        run=always,
        if_masks={name: value for name, value in with_masks.items() if name not in always.settings},
        if_no_masks={name: value for name, value in without_masks.items() if name not in always.settings},
        fingerprint=fingerprint | uses if uses else fingerprint,
    )


def select_table(
    model: str, table: Custom, recipe: str, healthy_class: str, own_section: dict[str, Any]
) -> Selection:
    """Its rows can be matched to images only once the data is read, but its form is checked now."""
    refuse(
        f"{table.file} trains nothing, so set these to auto", [f"arch.{model}.{name}" for name in own_section]
    )
    found = read_predictions(paths.of_user(table.file))
    settings = {"file": table.file, "sha256": table.checksum, "probabilities": found.gives_probabilities}
    run = Run(model=model, family=OUTSIDE, recipe=recipe, healthy_class=healthy_class, settings=settings)
    return Selection(run=run, if_masks={}, if_no_masks={}, fingerprint=Fingerprint(code={}, libraries={}))


def stand_in_classes(run: Run) -> list[str]:
    return [run.healthy_class, *(f"tumour {number}" for number in range(1, trial_classes(run.code)))]


def note_unused(train: dict[str, Any], selections: dict[str, Selection]) -> None:
    """`train` is for every model, so a setting there may suit only some of them. Say which it passes by."""
    for name in train:
        passed = [
            model
            for model, chosen in selections.items()
            if name not in chosen.run.settings | chosen.if_masks | chosen.if_no_masks
            and not chosen.run.is_outside
        ]
        warn(f"train.{name} has no effect on", passed)
