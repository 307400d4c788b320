"""tumorbench beside timm's train.py, as whole processes, from a raw Kaggle folder to a scored checkpoint.

Both schedules are fixed beforehand, and each is scored after its last epoch: nothing stops on test scores.
"""

import tempfile
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer
from processes import PEER_SCHEDULE, peer, study

from tumorbench import paths
from tumorbench.evaluation.scores import Scores

# The peer trains on the whole training folder, so we hold out as little as calibration can work with.
COMMON = ("dataset=kaggle", "split=published", "validation=0.05")


def _theirs(
    train_py: Path, kaggle: Path, flags: str, device: str, seed: int, folder: Path
) -> dict[str, float]:
    log = peer(train_py, kaggle, f"{flags} --seed {seed}", device, folder)
    return {
        "accuracy": pd.read_csv(folder / "peer" / "summary.csv")["eval_top1"].iloc[-1],
        "seconds": log.seconds,
    }


def _ours(model: str, settings: list[str], seed: int, folder: Path) -> dict[str, float]:
    log = study(folder, [*settings, f"models=[{model}]", f"seeds=[{seed}]"], f"evaluate@{model}-{seed}")
    scores = Scores.load(folder / paths.evaluation(model, seed))
    stages = log.stages()
    return {
        "accuracy": 100 * scores.of("test").correct.mean(),
        "seconds": log.seconds,
        "audit": stages["audit"],
        "train": stages[f"train@{model}-{seed}"],
    }


def main(
    train_py: Path,
    kaggle: Path,
    reference: Annotated[Path | None, typer.Option(help="Figshare, for a further run with masks.")] = None,
    model: str = "lesion_lite",
    setting: Annotated[list[str] | None, typer.Option("-S", help="A setting for our side.")] = None,
    peer_flags: str = PEER_SCHEDULE,
    device: str = "cpu",
    seeds: int = 3,
    goal: Annotated[float, typer.Option(help="The test accuracy to reach, in percent.")] = 94.0,
) -> None:
    sides = {"labels alone": "none"} | ({"with masks": str(reference.resolve())} if reference else {})
    shared = [*COMMON, f"source={kaggle.resolve()}", f"compute.device={device}", *(setting or [])]
    runs = []
    for seed in range(1, seeds + 1):
        for side in ("timm", *sides):
            with tempfile.TemporaryDirectory() as scratch:
                if side == "timm":
                    found = _theirs(train_py, kaggle, peer_flags, device, seed, Path(scratch))
                else:
                    found = _ours(model, [*shared, f"reference={sides[side]}"], seed, Path(scratch) / "study")
            runs.append({"side": side, **found})
            print(f"seed {seed}, {side}:", ", ".join(f"{k} {v:.2f}" for k, v in found.items()), flush=True)
    medians = pd.DataFrame(runs).groupby("side", sort=False).median()
    medians["times sooner"] = medians["seconds"]["timm"] / medians["seconds"]
    medians["without the audit"] = medians["seconds"]["timm"] / (medians["seconds"] - medians["audit"])
    print(medians.to_string(float_format="%.2f", na_rep=""))
    if short := medians.index[medians["accuracy"] < goal].tolist():
        print(f"Short of {goal}%, so these times are no times to the goal: {', '.join(short)}")


if __name__ == "__main__":
    typer.run(main)
