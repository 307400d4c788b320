"""The code of a model that a user wrote: running it, and naming the line at which it fails."""

import linecache
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import nn
from torch.nn.modules import module as hooks

from tumorbench.errors import UserError
from tumorbench.files import digest
from tumorbench.models.run import Code

_made_at: WeakKeyDictionary[nn.Module, int] = WeakKeyDictionary()  # the user's line that made each layer


def execute(code: Code) -> ModuleType:
    """Anew each time, or a layer made at the top of the file would carry one fold's training to the next."""
    module = ModuleType(f"tumorbench_custom_{digest(code.file)}")
    sys.modules[module.__name__] = module  # dataclasses look their module up
    linecache.cache[code.file] = len(code.text), None, code.text.splitlines(keepends=True), code.file
    with blamed(code), _seed_kept(code):
        exec(compile(code.text, code.file, "exec"), vars(module))
    return module


def build_network(code: Code, module: ModuleType, classes: int) -> nn.Module:
    if not callable(build := getattr(module, "build", None)):
        raise UserError(f"{code.file} has no function build(classes), which returns the nn.Module.")

    def note(layer: nn.Module | None) -> None:
        frames = [line for frame, line in traceback.walk_stack(None) if frame.f_code.co_filename == code.file]
        if frames and layer is not None:
            _made_at.setdefault(layer, frames[0])

    with (
        blamed(code, "build"),
        _seed_kept(code),
        hooks.register_module_parameter_registration_hook(lambda layer, *_: note(layer)),
        hooks.register_module_module_registration_hook(lambda _, __, child: note(child)),
    ):
        network = build(classes)
    if not isinstance(network, nn.Module):
        raise fault(code, "build", f"build returned {type(network).__name__}, and should return an nn.Module")
    return network


@contextmanager
def _seed_kept(code: Code) -> Iterator[None]:
    """A seed of the file's own would give all of the study's seeds and folds the same start."""
    seed = torch.initial_seed()
    yield
    if torch.initial_seed() != seed:
        torch.manual_seed(seed)
        lines = [number for number, line in enumerate(code.lines, 1) if "seed" in line]
        raise fault(code, lines[0] if lines else None, "it sets PyTorch's seed. Remove that: `seeds` does so")


def made_at(layer: Any) -> int | None:
    return _made_at.get(layer) if isinstance(layer, nn.Module) else None


def fault(code: Code, where: int | str | None, message: str) -> UserError:
    """`where` is a line's number, or the name of the function that is at fault."""
    if isinstance(where, str):
        heading = re.compile(rf"\s*def {where}\b|{where}\s*[:=]")
        found = [number for number, line in enumerate(code.lines, 1) if heading.match(line)]
        where = found[-1] if found else None
    if where is None:
        return UserError(f"{code.file}: {message}")
    return UserError(f"{code.file}, line {where}: {message}\n    {code.lines[where - 1].strip()}")


@contextmanager
def blamed(code: Code, otherwise: str | None = None) -> Iterator[None]:
    """Report a failure at the user's innermost line, or else at the one that made the failing layer."""
    try:
        yield
    except UserError:
        raise
    except (Exception, SystemExit) as error:
        frames = list(traceback.walk_tb(error.__traceback__))[::-1]
        lines = [line for frame, line in frames if frame.f_code.co_filename == code.file]
        layers = [frame.f_locals["self"] for frame, _ in frames if made_at(frame.f_locals.get("self"))]
        message = f"{type(error).__name__}: {error}"
        if layers and not any(layers[0].children()):
            message += f", in the {type(layers[0]).__name__} made at line {made_at(layers[0])}"
        where = [*lines, *map(made_at, layers), otherwise][0]
        raise fault(code, where, message) from error
