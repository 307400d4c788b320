"""The time of each stage of a new study, and the share of those that do not train."""

import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Annotated

import typer
from processes import study


def main(
    setting: Annotated[
        list[str] | None, typer.Option("-S", help="A setting. Paths must be absolute.")
    ] = None,
    keep: Annotated[Path | None, typer.Option(help="A new folder in which to keep the study.")] = None,
) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        log = study(keep or Path(scratch) / "study", setting or [])
    totals: dict[str, float] = defaultdict(float)
    for name, seconds in log.stages().items():
        totals[name.partition("@")[0]] += seconds
        print(f"{name:<24}{seconds:7.1f} s")
    print("By kind:", ", ".join(f"{name} {seconds:.0f}" for name, seconds in totals.items()))
    print(f"{log.seconds:.0f} s in all; {1 - totals['train'] / log.seconds:.1%} outside training")


if __name__ == "__main__":
    typer.run(main)
