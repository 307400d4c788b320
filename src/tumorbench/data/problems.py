"""Tell the user about many files at once."""

import logging
from collections.abc import Collection

from tumorbench.errors import UserError

log = logging.getLogger("tumorbench.data")


def refuse(summary: str, offenders: Collection[str]) -> None:
    """If there are offenders, stop with one message that names them all."""
    if offenders:
        raise UserError("\n  ".join([f"{summary}:", *offenders]))


def warn(summary: str, items: list[str], shown: int = 10) -> None:
    """If there are items, name the first few and count the rest."""
    if items:
        rest = f" and {len(items) - shown:,} more" if len(items) > shown else ""
        log.warning("%s: %s%s", summary, ", ".join(items[:shown]), rest)
