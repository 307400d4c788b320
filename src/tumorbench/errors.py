"""Failures that users see as a message, without a traceback, and notes about many files at once."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("tumorbench")
MOST_NAMED = 50


class UserError(Exception):
    """Something that the user can put right. The message names the cause and the remedy."""


@contextmanager
def reported() -> Iterator[None]:
    """End the process with a message on a user's error, a full disk or a refused file, or Ctrl-C."""
    try:
        yield
    except (UserError, OSError) as error:
        sys.exit(f"ERROR: {error}")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)


def refuse(summary: str, offenders: list[str]) -> None:
    """If there are offenders, stop with one message that names the first of them and counts the rest."""
    if offenders:
        rest = [f"and {len(offenders) - MOST_NAMED:,} more"] if len(offenders) > MOST_NAMED else []
        raise UserError("\n  ".join([f"{summary}:", *offenders[:MOST_NAMED], *rest]))


def warn(summary: str, items: list[str], shown: int = 10) -> None:
    """If there are items, name the first few and count the rest."""
    if items:
        rest = f" and {len(items) - shown:,} more" if len(items) > shown else ""
        log.warning("%s: %s%s", summary, ", ".join(items[:shown]), rest)
