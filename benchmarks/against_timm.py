"""tumorbench beside timm's train.py, as whole processes, from a raw Kaggle folder to a scored checkpoint.

Both schedules are fixed beforehand, and the peer is scored on its last epoch: nothing stops on test scores.
"""

import csv
import json
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated

import typer

from tumorbench.scaffold import init

PEER = (
    "--model resnet18.tv_in1k --pretrained --num-classes 4 --device cpu --no-prefetcher -j 1 --img-size 128 "
    "-b 32 --opt adamw --lr 1e-3 --weight-decay 0.05 --epochs 4 --warmup-epochs 1 --sched-on-updates "
    "--scale 0.6 1.0 --crop-pct 1.0 --amp --amp-dtype bfloat16 --channels-last --clip-grad 1 "
    "--val-interval 100"
)


def timed(command: list[str], folder: Path) -> float:
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - start


def peer(train_py: Path, kaggle: Path, flags: str, seed: int, folder: Path) -> tuple[float, float]:
    data = ["--data-dir", str(kaggle), "--train-split", "Training", "--val-split", "Testing"]
    output = ["--output", str(folder), "--experiment", "peer", "--seed", str(seed)]
    seconds = timed([sys.executable, str(train_py), *data, *output, *shlex.split(flags)], folder)
    *_, last = csv.DictReader((folder / "peer" / "summary.csv").read_text().splitlines())
    return seconds, float(last["eval_top1"]) / 100


def ours(kaggle: Path, model: str, settings: list[str], seed: int, folder: Path) -> tuple[float, float]:
    init(folder / "study")
    fixed = ["dataset=kaggle", f"source={kaggle}", "split=published", f"models=[{model}]", f"seeds=[{seed}]"]
    changes = [part for setting in (*fixed, *settings) for part in ("-S", setting)]
    seconds = timed(["dvc", "exp", "run", f"evaluate@{model}-{seed}", *changes], folder / "study")
    scores = folder / "study" / "artifacts" / "results" / "evaluate" / f"{model}-{seed}" / "scores.csv"
    rows = [row for row in csv.DictReader(scores.read_text().splitlines()) if row["role"] == "test"]
    return seconds, statistics.mean(
        max(range(4), key=lambda index: float(row[f"p_{index}"])) == int(row["label"]) for row in rows
    )


def main(
    train_py: Path,
    kaggle: Path,
    reference: Annotated[Path | None, typer.Option(help="Figshare, to train with masks.")] = None,
    model: str = "lesion",
    setting: Annotated[list[str] | None, typer.Option("-S", help="A setting for our side.")] = None,
    peer_flags: str = PEER,
    seeds: int = 3,
) -> None:
    settings = [f"reference={reference.resolve() if reference else 'none'}", *(setting or [])]
    runs: dict[str, list[tuple[float, float]]] = {"timm": [], "tumorbench": []}
    for seed in range(1, seeds + 1):
        with tempfile.TemporaryDirectory() as folder:
            runs["timm"].append(peer(train_py.resolve(), kaggle.resolve(), peer_flags, seed, Path(folder)))
            runs["tumorbench"].append(ours(kaggle.resolve(), model, settings, seed, Path(folder)))
        print(json.dumps({name: found[-1] for name, found in runs.items()}), flush=True)
    medians = {
        name: [statistics.median(part) for part in zip(*found, strict=True)] for name, found in runs.items()
    }
    for name, (seconds, accuracy) in medians.items():
        print(f"{name}: {accuracy:.2%} in {seconds:.0f} s")
    print(f"timm's time over ours: {medians['timm'][0] / medians['tumorbench'][0]:.2f}")


if __name__ == "__main__":
    typer.run(main)
