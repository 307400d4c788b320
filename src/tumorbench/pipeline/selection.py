"""Work out exactly which settings apply to one model."""

from pathlib import Path
from typing import Any

import torch

from tumorbench import paths
from tumorbench.errors import refuse, warn
from tumorbench.files import sha256
from tumorbench.models.build import build
from tumorbench.models.run import Run
from tumorbench.pipeline.fingerprint import PACKAGE, Fingerprint
from tumorbench.pipeline.stage import Selection


def select(run: Run, own_section: dict[str, Any], tuned: bool = False) -> Selection:
    """`own_section` is what the user set under `arch.<model>`. A setting there must have an effect."""
    with torch.device("meta"):
        model = build(run, [run.healthy_class, "tumour"], initialise=False)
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
    return Selection(
        run=always,
        if_masks={name: value for name, value in with_masks.items() if name not in always.settings},
        if_no_masks={name: value for name, value in without_masks.items() if name not in always.settings},
        fingerprint=Fingerprint.of(Path(PACKAGE, "models", "families", f"{run.family}.py")),
    )


def note_unused(train: dict[str, Any], selections: dict[str, Selection]) -> None:
    """`train` is for every model, so a setting there may suit only some of them. Say which it passes by."""
    for name in train:
        passed = [
            model
            for model, chosen in selections.items()
            if name not in chosen.run.settings | chosen.if_masks | chosen.if_no_masks
        ]
        warn(f"train.{name} has no effect on", passed)
