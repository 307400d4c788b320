"""Give some of a manifest's people a wrong label, and see whether `cases.csv` ranks them as doubtful."""

import tempfile
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from processes import study

from tumorbench import paths

FLIPPED, LOOKED_AT = 0.05, 0.1


def _flipped(rows: pd.DataFrame, seed: int) -> pd.Series:
    random, labels = np.random.default_rng(seed), rows["label"].copy()
    people = rows["patient"].unique()
    for person in random.choice(people, round(FLIPPED * len(people)), replace=False):
        own = rows["patient"] == person
        labels[own] = random.choice(sorted(set(rows["label"]) - set(rows["label"][own])))
    return labels


def main(
    manifest: Annotated[Path, typer.Argument(help="With the columns path, label, patient and mask.")],
    model: str = "dino",
    seeds: int = 3,
    keep: Annotated[Path | None, typer.Option(help="A study to run in, whose features are reused.")] = None,
) -> None:
    rows = pd.read_csv(manifest, dtype=str)
    for column in ("path", "mask"):
        rows[column] = [str(manifest.resolve().parent / name) for name in rows[column]]
    with tempfile.TemporaryDirectory() as scratch:
        folder, source = keep or Path(scratch) / "study", Path(scratch) / "flipped.csv"
        for seed in range(seeds):
            labels = _flipped(rows, seed)
            rows.assign(label=labels).to_csv(source, index=False)
            study(folder, ["dataset=own", f"source={source}", f"models=[{model}]", "folds=5"], "review")
            cases = pd.read_csv(folder / paths.REVIEW / "cases.csv", dtype={"patient": str})
            cases["wrong"] = (labels != rows["label"])[cases["image"]].to_numpy()
            people = cases.groupby("patient")[["doubt", "wrong"]].mean().sort_values("doubt", ascending=False)
            for unit, wrong in (("people", people["wrong"] > 0), ("images", cases["wrong"])):
                first = round(LOOKED_AT * len(wrong))
                print(
                    f"seed {seed}: {wrong[:first].sum()} of {wrong.sum()} flipped {unit} are among the "
                    f"{first} most doubtful of {len(wrong):,}",
                    flush=True,
                )


if __name__ == "__main__":
    typer.run(main)
