"""Try every selected model before any data is fetched, so that a study fails in its first seconds."""

from collections.abc import Callable, Container
from contextlib import nullcontext

import torch

from tumorbench import paths
from tumorbench.errors import UserError
from tumorbench.maps.methods import heat_maps, methods
from tumorbench.models.build import build
from tumorbench.models.device import autocast, describe, pick_device, place
from tumorbench.models.inspection import traced_backward
from tumorbench.models.run import Run
from tumorbench.models.trunk import WeightsUnavailable
from tumorbench.pipeline.selection import stand_in_classes
from tumorbench.pipeline.stage import Selection
from tumorbench.training.augment import Batch, augment
from tumorbench.training.losses import objective
from tumorbench.training.schedule import input_size, make_optimizer
from tumorbench.training.settings import Compute


def preflight(
    selected: list[str],
    models: list[str],
    select: Callable[[str], Selection],
    compute: Compute,
    own: Container[str],
) -> dict[str, Selection]:
    """Each model's selection, or one error that names every model that fails.

    The user's `own` come first, and a mistake in them does not wait for the others' weights.
    """
    device = pick_device(compute.local_device, compute.threads)
    print(f"Trying {', '.join(selected)} on {describe(device)}")
    selections: dict[str, Selection] = {}
    failures: dict[str, Exception] = {}
    for name in sorted(selected, key=lambda name: name not in own):
        if name == paths.ENSEMBLE or (name not in own and any(failed in own for failed in failures)):
            continue
        try:
            chosen = selections[name] = select(name)
            if not chosen.run.is_outside:
                try_model(chosen.run.changed(**chosen.if_masks, **chosen.if_no_masks), device)
        except Exception as error:  # each architecture and each device fails in its own way
            failures[name] = error
    if failures:
        others = [name for name in models if name not in failures]
        if len(others) < 3 and paths.ENSEMBLE in others:
            others.remove(paths.ENSEMBLE)
        raise UserError(_message(failures, others, selected != models))
    return selections


def try_model(run: Run, device: torch.device) -> None:
    """Get the weights, take a training step at every input size that it can meet, and draw its maps."""
    if weights := run.settings.get("weights"):
        run = run.changed(weights=str(paths.of_user(weights)))
    model = place(build(run, stand_in_classes(run)), device)
    if not list(model.parameters()):
        return
    model.freeze()
    settings, optimizer = model.settings, make_optimizer(model)
    images = torch.rand(2, 1, settings.size, settings.size, device=device)
    labels = torch.arange(2, device=device)
    batch = Batch(images, labels, images, labels >= 0) if settings.masks else Batch(images, labels)
    sizes = [*range(input_size(model, 0), settings.size, model.size_step or 1), settings.size]
    try:
        for size in sizes:
            with traced_backward(run.code) if run.code else nullcontext():
                with autocast(device, settings.amp):
                    loss = objective(model, augment(batch, "none", size), healthy=0).loss
                loss.backward()
        optimizer.step()
        heat_maps(model.eval(), images, labels, methods(model), size)
    except Exception as error:
        if run.code:
            raise
        raise UserError(
            f"it does not run at {size} px ({error}). Try another size or architecture: ResNets, ConvNeXts, "
            "EfficientNets, ViTs and Swins fit."
        ) from error


def _message(failures: dict[str, Exception], others: list[str], narrowed: bool) -> str:
    lines = ["Nothing was trained, because these models cannot be:"]
    for name, error in failures.items():
        cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
        lines.append(f"  {name}: " + cause.replace("\n", "\n  "))
    if others:
        lines += ["To go on without them:", f"  dvc exp run -S 'models=[{','.join(others)}]'"]
        if narrowed:
            lines[-1] += " -S model=all"
    # A timm tag has a dot in its name, which -S would read as a level.
    unavailable = [
        name for name, error in failures.items() if isinstance(error, WeightsUnavailable) and "." not in name
    ]
    if unavailable:
        lines += [
            "To train from random weights instead:",
            "  dvc exp run " + " ".join(f"-S ++arch.{name}.pretrained=false" for name in unavailable),
            "Or download model.safetensors by hand, and add -S ++arch.<model>.weights=data/<file>.",
        ]
    return "\n".join(lines)
