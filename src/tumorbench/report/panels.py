"""The picture panels. Every example is picked by a rule, and named by its row alone."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL.Image import Image

from tumorbench.arrays import Pixels
from tumorbench.evaluation.erasure import tumour_chances
from tumorbench.files import atomic, emptied
from tumorbench.report.results import ModelResults, Results
from tumorbench.report.sheet import BAD, COLUMNS, GOOD, INK, TILE, Tile, picture, sheet
from tumorbench.store.painting import painted
from tumorbench.store.store import Store

Sections = dict[str, list[Tile]]
PAIRS = COLUMNS // 2
MAP_SIZE = 128  # the best, median and worst case of a class share a row
LINKS = {"copy": "Copies", "neighbour": "Neighbouring slices", "patient": "Slices of one patient"}
METHODS = {"gradcam": "Grad-CAM", "layercam": "LayerCAM", "hirescam": "HiResCAM"}
OTHER_METHODS = {"rollout": "attention rollout", "evidence": "evidence map"}


def make_panels(study: Results) -> dict[str, Image]:
    """The panels by file name. One with nothing to show is left out."""
    leaks = _leaks(study)
    links = "Test images and their relatives in training or validation" if len(leaks) else "Links found"
    panels = {
        "samples": ("Samples of each class", _samples(study)),
        "leaks": (links, _links(study, leaks if len(leaks) else study.audit.links)),
        "conflicts": ("Copies with conflicting labels", _conflicts(study)),
    }
    for name, results in study.models.items():
        panels[f"predictions-{name}"] = (f"Predictions of {name}", _predictions(study.store, results))
        panels[f"erased-{name}"] = (f"{name}: scan | tumour painted out | control", _erased(study, results))
        if results.explanation:
            method = results.explanation.metrics.method
            chosen = "each fold's chosen map" if "/" in method else f"{method_name(method)} (chosen)"
            title = f"{name}: scan | {chosen} | Grad-CAM"
            panels[f"maps-{name}"] = (title, _maps(study.store, results.explanation.cases))
    return {
        name: sheet(title, study.stamp, parts)
        for name, (title, parts) in panels.items()
        if any(parts.values())
    }


def write_panels(panels: dict[str, Image], folder: Path) -> None:
    emptied(folder)
    for name, panel in panels.items():
        with atomic(folder / f"{name}.png") as scratch:
            panel.save(scratch, compress_level=1)


def method_name(method: str) -> str:
    """`layercam-middle` as a reader would write it. Folds may have chosen differently."""
    names = []
    for kind, _, layer in (one.partition("-") for one in method.split(" / ")):
        names.append((METHODS | OTHER_METHODS).get(kind, kind) + (f" at the {layer} layer" if layer else ""))
    return " or ".join(names)


def _evenly(table: pd.DataFrame, count: int) -> pd.DataFrame:
    """The first row, the last, and rows at even steps between them."""
    return table.iloc[np.linspace(0, len(table) - 1, min(count, len(table))).round().astype(int)]


def _outlined(store: Store, row: int, heat: Pixels | None = None, size: int = TILE) -> Pixels:
    return picture(store.squares(row), heat, store.masks(row) if store.has_mask[row] else None, size)


def _samples(study: Results) -> Sections:
    return {
        study.store.classes[label]: [
            Tile([_outlined(study.store, row)], [f"image {row}"]) for row in _evenly(members, COLUMNS).index
        ]
        for label, members in pd.DataFrame({"label": study.split.labels})[study.split.included].groupby(
            "label"
        )
    }


def _leaks(study: Results) -> pd.DataFrame:
    """The links that cross the split, each turned so that `a` is the test image."""
    links = pd.concat([study.audit.links, study.audit.links.rename(columns={"a": "b", "b": "a"})])
    tested = study.split.roles == "test"
    seen = ~tested & study.split.included
    return links[(tested[:, links["a"]] & seen[:, links["b"]]).any(0)]


def _pair(study: Results, a: int, b: int, colour: str = INK) -> Tile:
    store = study.store
    places = [f"image {row}" for row in (a, b)]
    if study.split.summary.folds == 1:
        places = [f"image {row} ({study.split.roles[0, row]})" for row in (a, b)]
    labels = [store.classes[store.labels[row]] for row in (a, b)]
    return Tile(
        [picture(store.squares(row)) for row in (a, b)], [" | ".join(labels), " | ".join(places)], colour
    )


def _links(study: Results, links: pd.DataFrame) -> Sections:
    sections = {}
    for kind, heading in LINKS.items():
        found = links[links["kind"] == kind].sort_values("score", ascending=False, kind="stable")
        order = "" if kind == "patient" else ", from the strongest match to the weakest"
        sections[heading + order] = [
            _pair(study, a, b) for a, b in _evenly(found, PAIRS)[["a", "b"]].to_numpy()
        ]
    return sections


def _conflicts(study: Results) -> Sections:
    copies, labels = study.audit.links[study.audit.links["kind"] == "copy"], study.store.labels
    found = copies[labels[copies["a"]] != labels[copies["b"]]]
    return {"": [_pair(study, a, b, BAD) for a, b in _evenly(found, 2 * PAIRS)[["a", "b"]].to_numpy()]}


def _predictions(store: Store, results: ModelResults) -> Sections:
    scores = results.test[0]
    store = store.showing(scores.rows, scores.deciding)
    cases = pd.DataFrame(
        {"row": scores.rows, "label": scores.labels, "predicted": scores.predicted, "correct": scores.correct}
    ).assign(confidence=scores.predictions.calibrated.max(1))
    cases = cases.sort_values("confidence", ascending=False, kind="stable")
    return {
        f"{heading}, from the most confident to the least": [
            Tile(
                [_outlined(store, case.row)],
                [
                    f"{case.confidence:.0%} " * results.run.gives_probabilities
                    + store.classes[case.predicted],
                    f"truth: {store.classes[case.label]}",
                    f"image {case.row}",
                ],
                colour,
            )
            for case in _evenly(cases[cases["correct"] == correct], COLUMNS).itertuples()
        ]
        for heading, correct, colour in (("Correct", True, GOOD), ("Wrong", False, BAD))
    }


def _erased(study: Results, results: ModelResults) -> Sections:
    store, sides = study.store, [results.scores[0].of("erased"), results.scores[0].of("control")]
    erased, control = (tumour_chances(side, study.healthy) for side in sides)
    cases = pd.DataFrame(
        {"row": sides[0].rows, "erased": erased, "control": control, "fall": control - erased}
    )
    what, tiles = "its class" if study.healthy is None else "a tumour", []
    for case in _evenly(cases.sort_values("fall", ascending=False, kind="stable"), COLUMNS).itertuples():
        squares = painted(store.squares(case.row), store.masks(case.row))
        pictures = [
            _outlined(store, case.row, size=MAP_SIZE),
            *(picture(one, size=MAP_SIZE) for one in squares),
        ]
        lines = [
            f"Chance of {what}: {case.erased:.0%} erased, {case.control:.0%} control",
            f"image {case.row}",
        ]
        tiles.append(Tile(pictures, lines, GOOD if case.erased < 0.5 < case.control else BAD))
    return {"From the largest fall to the smallest": tiles}


def _maps(store: Store, cases: pd.DataFrame) -> Sections:
    sections: Sections = {}
    store = store.showing(cases["row"].to_numpy(), cases["slice"].to_numpy())
    for case in cases.itertuples():
        rank, colour = str(case.kind).capitalize(), INK
        if not np.isnan(case.dice):
            place, colour = ("inside", GOOD) if case.hit >= 0.5 else ("outside", BAD)
            rank += f": peak {place} the tumour, Dice {case.dice:.2f}"
        lines = [rank, f"image {case.row}, predicted {store.classes[case.predicted]}"]
        pictures = [_outlined(store, case.row, heat, MAP_SIZE) for heat in (None, case.chosen, case.gradcam)]
        sections.setdefault(store.classes[case.label], []).append(Tile(pictures, lines, colour))
    return sections
