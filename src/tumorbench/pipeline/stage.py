"""How a stage runs. This imports nothing heavy, so that a stage with nothing to do ends at once."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import validate_call

from tumorbench import paths
from tumorbench.errors import reported
from tumorbench.files import write_json
from tumorbench.models.run import Run
from tumorbench.pipeline.fingerprint import Fingerprint
from tumorbench.process import exit_at_once
from tumorbench.records import Record


class Plan(Record):
    """All that a stage depends on, apart from earlier stages' outputs."""

    settings: dict[str, Any]
    fingerprint: Fingerprint


class Selection(Record):
    """A selected model's settings, and its family's code. Some settings apply only to some data."""

    run: Run
    if_masks: dict[str, Any]
    if_no_masks: dict[str, Any]
    fingerprint: Fingerprint


def stage(main: Callable[..., None]) -> Callable[..., None]:
    """Run `main` if its module is the script.

    Its positional parameters get the command's arguments, of which the first is a model. Its keyword-only
    parameters get the settings of the same names, and the stage reruns when those change.
    """
    if main.__module__ == "__main__":
        with reported():
            script, *arguments = sys.argv
            plan = Plan.load(paths.plan(Path(script).stem))
            family = selection(arguments[0]) if arguments else None
            fingerprints = [one.fingerprint for one in (plan, family) if one]
            for fingerprint in fingerprints:
                fingerprint.verify()
            validate_call(main)(*arguments, **plan.settings)
            for fingerprint in fingerprints:
                fingerprint.verify()
        exit_at_once()
    return main


def selection(model: str) -> Selection | None:
    return Selection.load_if_made(paths.selection(model))


def trains(model: str) -> Selection | None:
    """Its selection, unless its predictions were made elsewhere."""
    chosen = selection(model)
    return chosen if chosen and not chosen.run.is_outside else None


def skip(*outputs: Path) -> None:
    """Stand in for the outputs of a stage that has nothing to do, since DVC expects them."""
    for output in outputs:
        write_json(output if output.suffix in (".json", ".md") else output / "skipped.json", {})
