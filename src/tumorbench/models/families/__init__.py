"""One file for each model family. Each defines `Settings` and `Model`.

They are imported by name, so that a run depends on its own family's code and on no other's.
"""

import pkgutil
from importlib import import_module
from types import ModuleType

from tumorbench.errors import UserError

NAMES = [module.name for module in pkgutil.iter_modules(__path__)]


def family(name: str) -> ModuleType:
    if name not in NAMES:
        raise UserError(f"This tumorbench has no model family {name!r}. It has: {', '.join(NAMES)}.")
    return import_module(f"{__name__}.{name}")
