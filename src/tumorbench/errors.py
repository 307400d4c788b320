"""Failures that users see as a message, without a traceback."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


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
