"""Look a user's network over before it trains: for the usual silent mistakes, and for its heat-map layers."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import isqrt

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_hook

from tumorbench.models.base import Task
from tumorbench.models.families.custom import Model
from tumorbench.models.own_code import execute, fault, made_at
from tumorbench.models.run import Code

BATCH = 3
MOST_PREFIX_TOKENS = 5  # a class token and four registers
USUAL_CLASSES = 4

Calls = list[tuple[nn.Module, object]]  # each layer with its output, in the order in which they finish


def trial_classes(code: Code | None) -> int:
    """How many classes to try a model on before the data is read. A weighted loss takes only one number."""
    loss = getattr(execute(code), "loss", None) if code else None
    for count in (USUAL_CLASSES, *range(2, 100)) if loss else ():
        with suppress(Exception):
            loss(torch.zeros(2, count), torch.arange(2))  # type: ignore[misc]
            return count
    return USUAL_CLASSES


def inspected(model: Model, layer: str | None) -> Code:
    """The model's code, with the layers that were found. This spoils the model's weights."""
    code, network = model.code, model.eval().network
    if not list(network.parameters()):
        raise fault(code, "build", "the network has no weights. Keep layers in nn.ModuleList, not in a list")
    with torch.no_grad():  # a layer that starts at zero would hide what lies before it
        for weights in network.parameters():
            weights.add_(0.01 * torch.randn_like(weights))
    images = torch.rand(BATCH, 1, model.settings.size, model.settings.size)
    with traced_backward(code), _recorded() as calls:
        logits = model(images)
    names = {part: name for name, part in network.named_modules()}
    for part, _ in calls:
        if part not in names and part is not model and list(part.parameters(recurse=False)):
            raise fault(
                code,
                made_at(part) or "forward",
                f"a {type(part).__name__} is used but is no part of the network, so it would never be "
                "trained or saved. Make it in __init__, as an attribute or in an nn.ModuleList",
            )
    _check_outputs(model, images, logits.detach())
    counts = Counter(part for part, _ in calls)
    calls = [(part, output) for part, output in calls if names.get(part) and counts[part] == 1]
    *_, last = None, *(part for part, _ in calls if not any(part.children()))
    if isinstance(last, nn.Sigmoid) and ((logits >= 0) & (logits <= 1)).all():
        raise fault(code, made_at(last), "the network ends with a sigmoid. Remove it, to give logits")
    sides = {names[part]: side for part, side in _spatial(model, calls, logits).items()}
    if layer and layer not in sides:
        raise fault(
            code,
            "SETTINGS",
            f"heat maps cannot be read at {layer!r}. They need a layer that runs once, and whose grid or "
            f"tokens the logits depend on: {', '.join(list(sides)[-12:]) or 'there is none'}",
        )
    return code.model_copy(
        update={
            "layers": {"last": layer} if layer else _spread(sides),
            "output_layer": names[last] if type(last) is nn.Linear else None,
        }
    )


@contextmanager
def _recorded() -> Iterator[Calls]:
    calls: Calls = []

    def record(layer: nn.Module, _: object, output: object) -> object:
        calls.append((layer, output))
        if isinstance(output, Tensor) and output.is_floating_point():
            return output.requires_grad_().clone()  # as heat maps read it
        return output

    with register_module_forward_hook(record):  # type: ignore[arg-type]
        yield calls


@torch.no_grad()
def _check_outputs(model: Model, images: Tensor, logits: Tensor) -> None:
    where = model.code.output_function
    again = Model(model.settings, Task(model.classes, None, False, model.code)).eval()
    again.load_state_dict(model.state_dict())
    if (logits >= 0).all() and torch.allclose(logits.sum(1), torch.ones(BATCH), atol=1e-4):
        raise fault(model.code, where, "the network gives probabilities. Remove its softmax, to give logits")
    alone, tolerance = torch.cat([model(image[None]) for image in images]), 1e-3 * logits.abs().max().item()
    if not logits.isfinite().all():
        return  # the training step names the line
    if not torch.allclose(alone, logits, rtol=0, atol=tolerance):
        raise fault(
            model.code,
            where,
            "an image's answer changes from call to call, or with the rest of its batch. F.dropout needs "
            "training=self.training, attention batch_first=True, and a reshape must keep the batch first",
        )
    if not torch.allclose(again(images), logits, rtol=0, atol=tolerance):
        raise fault(
            model.code,
            "build",
            "the network answers otherwise once it is saved and opened. Keep each random tensor as an "
            "nn.Parameter, or with register_buffer",
        )


def _spatial(model: Model, calls: Calls, logits: Tensor) -> dict[nn.Module, int]:
    """The side of each layer's output, where that is a grid which the logits depend on."""
    grids = {
        part: output
        for part, output in calls
        if isinstance(output, Tensor) and output.requires_grad and _is_grid(output)
        if not isinstance(part, nn.Dropout | nn.Softmax)  # their attention weights only look like a grid
    }
    if not grids or not logits.requires_grad:
        return {}
    with traced_backward(model.code):
        gradients = torch.autograd.grad(logits[:, 0].sum(), list(grids.values()), allow_unused=True)
    used = {
        part: gradient
        for part, gradient in zip(grids, gradients, strict=True)
        if gradient is not None and model.grid(gradient).any()
    }
    # Ahead of a layer norm, activation times gradient sums to zero at each place, so read behind one.
    normed = {part: used[part] for part in used if used[part].ndim == 4 or "Norm" in type(part).__name__}
    return {part: model.grid(gradient).shape[-1] for part, gradient in (normed or used).items()}


def _is_grid(output: Tensor) -> bool:
    if output.ndim not in (3, 4) or len(output) != BATCH:
        return False
    if output.ndim == 3:
        return output.shape[1] >= 4 and output.shape[1] - isqrt(output.shape[1]) ** 2 <= MOST_PREFIX_TOKENS
    return output.shape[2] > 1 and output.shape[2] in (output.shape[1], output.shape[3])


def _spread(sides: dict[str, int]) -> dict[str, str]:
    """The ends of its stages or, if it keeps one side as a transformer does, places along its depth."""
    names = [name for name, side in sides.items() if side >= 4] or list(sides)
    ends = sorted({sides[name]: name for name in names}.values(), key=names.index)
    if len(ends) >= 3:
        return {"early": ends[max(len(ends) - 4, 0)], "middle": ends[-2], "last": ends[-1]}
    places = {"early": len(names) // 4, "middle": 2 * (len(names) - 1) // 3, "last": -1}
    return {depth: names[place] for depth, place in places.items() if names}


@contextmanager
def traced_backward(code: Code) -> Iterator[None]:
    """Report a failed or undefined gradient at the line whose forward step it belongs to."""
    with warnings.catch_warnings(record=True, action="always") as caught, torch.autograd.detect_anomaly():
        try:
            yield
        except RuntimeError as error:
            traces = "".join(str(warning.message) for warning in caught)
            lines = re.findall(rf'File "{re.escape(code.file)}", line (\d+)', traces)
            cause = str(error).partition(" Hint: ")[0]
            raise fault(code, int(lines[-1]) if lines else "forward", f"going backwards: {cause}") from error
