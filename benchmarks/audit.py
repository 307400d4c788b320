"""Measure the audit against its targets. `python benchmarks/audit.py --help` lists the measurements."""

import resource
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import typer

from tumorbench.audit.run import Audit, audit
from tumorbench.datasets.dataset import Dataset
from tumorbench.datasets.layout import open_dataset

app = typer.Typer(add_completion=False)


def timed_audit(dataset: Dataset, reference: Dataset | None = None) -> Audit:
    wall, cpu = time.perf_counter(), time.process_time()
    result = audit(dataset, reference)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(result.summary.model_dump_json(indent=2, exclude_none=True))
    print(f"{time.perf_counter() - wall:.0f} s, {time.process_time() - cpu:.0f} CPU s, peak {peak:.2f} GB")
    return result


@app.command()
def matches(data: Path, reference: Path, out: Path | None = None) -> None:
    """Time, memory and matches by class. With --out, save the audit."""
    result = timed_audit(open_dataset(data), open_dataset(reference))
    matched = result.images.loc[result.matches["row"]]
    print("matched by class:", matched["label"].value_counts().to_dict())
    named = result.images["path"].str.contains("-aug-")
    print(f"files named as augmented: {named[matched.index].sum()} of {named.sum()} matched")
    print(f"weakest match: {result.matches['score'].min():.3f}; masks carried: {len(result.masks)}")
    if out:
        result.save(out)


@app.command()
def families(mendeley: Path, reference: Path | None = None) -> None:
    """The share of each named edit, such as G_675_RO_.jpg, that is grouped with its original."""
    result = timed_audit(open_dataset(mendeley), open_dataset(reference) if reference else None)
    copies = result.links[result.links["kind"] == "copy"]
    names = result.images["path"].str.extract(r"/(?P<family>[A-Z]_\d+)(?:_(?P<edit>[A-Z]+)_)?\.\w+$")
    table = names.assign(group=result.images["group"], slice=names.index)
    table.loc[copies["b"], "slice"] = copies["a"].to_numpy()
    table = table.dropna(subset="family")
    pairs = table.dropna().merge(table[table["edit"].isna()], on="family", suffixes=("", "_original"))
    pairs["grouped"] = pairs["group"] == pairs["group_original"]
    pairs["copy"] = pairs["slice"] == pairs["slice_original"]
    shares = pairs.groupby("edit").agg(n=("edit", "size"), grouped=("grouped", "mean"), copy=("copy", "mean"))
    print(shares.round(4).to_string())


@app.command()
def neighbours(figshare: Path) -> None:
    """Links found with the patient ids hidden. The tuning half is the one that set MIN_SCORE and MIN_LEAD."""
    dataset = open_dataset(figshare)
    person = pd.factorize(dataset.table["patient"], sort=True)[0]
    for name, keep in {
        "tuning half": person % 2 == 0,
        "other half": person % 2 == 1,
        "all": person >= 0,
    }.items():
        hidden = dataset.table[keep].assign(patient="", mask="").reset_index(drop=True)
        result = audit(replace(dataset, table=hidden))
        ends = result.links[["a", "b"]].to_numpy()
        right = np.equal(*person[keep][ends].T)
        people = pd.Series(person[keep]).groupby(result.images["group"]).nunique()
        print(
            f"{name}: {len(np.unique(ends[right])) / keep.sum():.1%} of {keep.sum()} slices linked to their "
            f"person; {(~right).sum()} of {len(right)} links wrong ({(~right).mean():.2%}); largest group "
            f"{result.summary.largest_group}; at most {people.max()} people in a group"
        )


@app.command()
def enlarge(data: Path, out: Path, times: int = 10) -> None:
    """Write a larger dataset to time with `matches`: every image, and seeded variations of it.

    Each variation is turned, zoomed and bent in a way of its own, so that none is a plain copy. That is
    the slow case: every one has to be described, searched for and aligned.
    """
    dataset, rng = open_dataset(data), np.random.default_rng(0)
    for row, label in enumerate(dataset.table["label"]):
        image = dataset.image(row)
        height, width = image.shape
        grid = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)
        (out / label).mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(out / label / f"{row}-0.jpg"), image)
        for number in range(1, times):
            turn = cv2.getRotationMatrix2D(
                (width / 2, height / 2), rng.uniform(0, 360), rng.uniform(0.9, 1.1)
            )
            bend = rng.normal(0, rng.uniform(0, 0.03) * width, (6, 6, 2)).astype(np.float32)
            where = cv2.transform(grid, turn) + cv2.resize(
                bend, (width, height), interpolation=cv2.INTER_CUBIC
            )
            cv2.imwrite(
                str(out / label / f"{row}-{number}.jpg"), cv2.remap(image, where, None, cv2.INTER_LINEAR)
            )


if __name__ == "__main__":
    app()
