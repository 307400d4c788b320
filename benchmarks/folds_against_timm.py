"""tumorbench beside timm's train.py, as whole processes, from a raw Kaggle folder to five scored folds.

The peer gets our folds for nothing, trains on our validation images too, and runs its folds side by side.
"""

import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer
from processes import PEER_SCHEDULE, exported_split, link_for_peer, peer, study

from tumorbench import paths
from tumorbench.evaluation.scores import Scores
from tumorbench.settings.resolve import resolve
from tumorbench.threads import in_threads
from tumorbench.training.side_by_side import share_cores

FOLDS = 5
SHORT = ["train.size=140", "train.epochs=2"]  # chosen on folds within Kaggle's training and validation images


def _peer_fold(train_py: Path, flags: str, threads: int, folder: Path) -> float:
    peer(train_py, folder, f"{flags} -j 0", "cpu", folder, OMP_NUM_THREADS=str(threads))
    return pd.read_csv(folder / "peer" / "summary.csv")["eval_top1"].iloc[-1] / 100


def main(
    train_py: Path,
    kaggle: Path,
    reference: Path,
    model: str = "dino",
    setting: Annotated[list[str], typer.Option("-S", help="A setting for our side.")] = SHORT,
    peer_flags: str = PEER_SCHEDULE,
) -> None:
    data = ["dataset=kaggle", f"source={kaggle.resolve()}", f"reference={reference.resolve()}"]
    with tempfile.TemporaryDirectory() as scratch:
        ours = Path(scratch) / "study"
        log = study(ours, [*data, f"folds={FOLDS}", f"models=[{model}]", *setting], f"evaluate@{model}-42")
        accuracy = Scores.load(ours / paths.evaluation(model, 42)).of("test").correct.mean()
        stages = ", ".join(f"{stage} {seconds:.0f}" for stage, seconds in log.stages().items())
        print(f"{model}: {accuracy:.2%} in {log.seconds:.0f} s ({stages})", flush=True)

        rows = exported_split(ours)
        folders = [
            link_for_peer(rows, rows["fold"] == fold, Path(scratch) / str(fold)) for fold in range(FOLDS)
        ]
        at_once, threads = share_cores(resolve("resnet", "fast"), FOLDS, "auto")
        start = time.perf_counter()
        by_fold = in_threads(partial(_peer_fold, train_py, peer_flags, threads), folders, at_once)
        seconds = time.perf_counter() - start
    theirs = rows["fold"].map(by_fold.__getitem__).mean()
    print(f"timm: {theirs:.2%} in {seconds:.0f} s. We are {seconds / log.seconds:.2f} times sooner")


if __name__ == "__main__":
    typer.run(main)
