"""The review page: its data, and the pictures beside it. Its script is in `templates/`."""

from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from tumorbench import paths
from tumorbench.arrays import Rows, spaced
from tumorbench.explain.result import SmallMaps
from tumorbench.files import digest
from tumorbench.review import sprites
from tumorbench.review.cases import Cases
from tumorbench.splitting.corrections import EXCLUDE
from tumorbench.store.store import Store

MOST_SLICES = 24  # of a scan, besides those that a model's map lies on
TEXTS = ["path", "patient", "group", "label", "correction", "copy_label", "reference_label"]


def write_review(cases: Cases, folder: Path) -> None:
    study, store = cases.study, cases.study.store
    # The page also holds the tested patients' other images, and all that have a correction to keep.
    related = np.isin(cases.people, cases.people[cases.order]) | (cases.table["correction"] != "")
    rows = np.r_[cases.order, np.setdiff1d(np.flatnonzero(related), cases.order)]
    maps = {
        name: SmallMaps.load(paths.explanation(name)) for name, own in study.models.items() if own.explanation
    }
    slices = np.unique(np.concatenate([_some_slices(store, rows), *(own.slices for own in maps.values())]))
    _write_pictures(store, slices, maps, folder / "pictures")

    table = cases.table.iloc[rows]
    data = {
        "key": digest(table[["path", "label"]].sort_index().to_numpy().tolist()),
        "classes": store.classes,
        "healthy": None if study.healthy is None else study.healthy_class,
        "exclude": EXCLUDE,
        "across": sprites.ACROSS,
        "tested": len(cases.order),
        "subgroups": {
            name: np.array(values)[rows].tolist() for name, values in study.subgroups.columns.items()
        },
        "models": [_model(name, cases, rows, maps.get(name), slices) for name in study.models],
        "images": table[["image", *TEXTS]].to_dict("list")
        | {
            "doubt": _percent(table["doubt"].to_numpy()),
            "person": cases.people[rows].tolist(),
            "firstTile": slices.searchsorted(store.starts[rows]).tolist(),
            "endTile": slices.searchsorted(store.starts[rows + 1]).tolist(),
            "tile": slices.searchsorted(store.shown[rows]).tolist(),
        },
    }
    environment = Environment(
        loader=PackageLoader("tumorbench.review"), autoescape=True, undefined=StrictUndefined
    )
    page = environment.get_template("index.html").render(data=data, about=store.about)
    (folder / "index.html").write_text(page, encoding="utf-8", newline="\n")


def _some_slices(store: Store, rows: Rows) -> Rows:
    lengths = np.diff(store.starts)
    return np.concatenate(
        [store.shown[rows], *(store.starts[row] + spaced(lengths[row], MOST_SLICES) for row in rows)]
    )


def _write_pictures(store: Store, slices: Rows, maps: dict[str, SmallMaps], folder: Path) -> None:
    """A slice has the same place in the sheets of scans, of masks and of each model's maps."""
    folder.mkdir()
    size = store.framing.size
    sprites.write_scans(lambda part: store.images[slices[part]], len(slices), folder)
    sprites.write_outlines(
        lambda part: np.unpackbits(store.mask_bits[slices[part]], -1, size), len(slices), folder
    )
    for name, own in maps.items():
        heat = np.zeros((len(slices), *own.heat.shape[1:]), np.uint8)
        heat[slices.searchsorted(own.slices)] = own.heat
        sprites.write_heat(heat.__getitem__, len(slices), folder / f"heat-{name}")


def _model(name: str, cases: Cases, rows: Rows, maps: SmallMaps | None, slices: Rows) -> dict[str, Any]:
    """For each image its answer, and the tile and class of its map. What it lacks is -1."""
    answers, confidence = cases.answers[name]
    tiles, classes = np.full((2, len(cases.people)), -1)
    if maps:
        tiles[maps.rows], classes[maps.rows] = slices.searchsorted(maps.slices), maps.classes
    return {
        "name": name,
        "answer": answers[rows].tolist(),
        "confidence": None if confidence is None else _percent(confidence[rows]),
        "mapTile": tiles[rows].tolist(),
        "mapClass": classes[rows].tolist(),
    }


def _percent(shares: np.ndarray) -> list[int]:
    return np.nan_to_num(100 * shares, nan=-1).round().astype(int).tolist()
