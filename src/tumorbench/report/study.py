"""Read what the earlier stages left, for exactly the selected models and seeds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tumorbench.data.store import Store
from tumorbench.errors import UserError
from tumorbench.evaluation.leaks import mark_leaks
from tumorbench.files import read_json


@dataclass(frozen=True)
class Results:
    """Everything that is known about one model."""

    scores: list[pd.DataFrame]  # one table a seed; test rows are in the same order for every model
    runs: list[dict[str, Any]]  # one a seed and fold
    profile: dict[str, Any]
    explanation: dict[str, Any]  # empty for a model with no maps
    cases: pd.DataFrame  # the heat maps to show, one a row
    tuning: dict[str, Any]  # empty when there was no search

    def of(self, role: str) -> list[pd.DataFrame]:
        """Each seed's scores on `val`, `test` or `external` images."""
        return [scores[scores["role"] == role] for scores in self.scores]


@dataclass(frozen=True)
class Study:
    plan: dict[str, Any]
    store: Store
    audit: dict[str, Any]
    links: pd.DataFrame
    split: dict[str, Any]
    images: pd.DataFrame  # the split's table by row, with `tested` and `leaked`
    external: dict[str, Any]  # empty without an external test
    models: dict[str, Results]

    @property
    def synthetic(self) -> bool:
        return bool(self.store.about["synthetic"])

    @property
    def stamp(self) -> str:
        """What every chart and panel says about the data behind it."""
        return "synthetic data" if self.synthetic else f"{self.plan['dataset']} data"


def read_study(artifacts: Path) -> Study:
    try:
        plan = read_json(artifacts / "plan/study.json")
        return Study(
            plan=plan,
            store=Store.open(artifacts / "store"),
            audit=read_json(artifacts / "audit/audit.json"),
            links=pd.read_csv(artifacts / "audit/links.csv", dtype={"a": int, "b": int, "score": float}),
            split=read_json(artifacts / "split/split.json"),
            images=mark_leaks(pd.read_csv(artifacts / "split/split.csv", index_col="row")),
            external=read_json(artifacts / "external/external.json"),
            models={name: _read_results(artifacts, name, plan["seeds"]) for name in plan["models"]},
        )
    except FileNotFoundError as error:
        raise UserError(f"{error.filename} is missing. Run `dvc repro` to make it.") from error


def _read_results(artifacts: Path, name: str, seeds: list[int]) -> Results:
    folders = [artifacts / f"results/evaluate/{name}-{seed}" for seed in seeds]
    explanation = read_json(artifacts / f"results/explain/{name}/explain.json")
    cases = pd.DataFrame()
    if explanation:
        with np.load(artifacts / f"results/explain/{name}/cases.npz") as arrays:
            cases = pd.DataFrame({key: list(values) for key, values in arrays.items()})
    return Results(
        scores=[pd.read_csv(folder / "scores.csv").sort_values(["row", "fold"]) for folder in folders],
        runs=[run for folder in folders for run in read_json(folder / "runs.json")["runs"]],
        profile=read_json(artifacts / f"results/profile/{name}.json"),
        explanation=explanation,
        cases=cases,
        tuning=read_json(artifacts / f"tune/{name}/tune.json"),
    )
