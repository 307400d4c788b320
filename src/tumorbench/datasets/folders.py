"""Read classes, splits and patients from the folders in which images lie."""

import pandas as pd

from tumorbench.datasets.dataset import COLUMNS
from tumorbench.datasets.levels import Layout, UnclearLayout, folders_of, guess_layout, is_never_a_patient
from tumorbench.datasets.listing import shared_folder
from tumorbench.datasets.names import is_usual_class, merge_labels, normalise_label, normalise_split
from tumorbench.errors import refuse


def table_from_folders(names: list[str], header_ids: list[str], layout: str) -> tuple[pd.DataFrame, Layout]:
    """The table, and the layout that was followed: `layout` itself, unless that is auto."""
    wrapper = shared_folder(names)
    folders, splits = folders_of([name.removeprefix(wrapper) for name in names])
    _require_everywhere(names, splits, "train, val or test")
    followed = guess_layout(folders, header_ids) if layout == "auto" else Layout.parse(layout)
    # Wrapping folders count only as far as they are needed, as for a set with a single class.
    around = [folder for folder in wrapper.split("/")[:-1] if not normalise_split(folder)]
    levels = [folders[level] for level in folders]
    while len(levels) < followed.depth and around:
        levels.insert(0, pd.Series([around.pop()] * len(names)))
    if len(levels) < followed.depth:
        raise UnclearLayout(
            f"layout={layout} has more levels than {names[0]}.", {"auto": "by the folders' names"}
        )

    table = pd.DataFrame({"path": names, "split": splits}).reindex(columns=COLUMNS, fill_value="")
    if followed.label is not None:
        table["label"] = merge_labels(levels[followed.label])
        _require_everywhere(names, list(table["label"]), "class")
    elif around and is_usual_class(around[-1]):
        table["label"] = normalise_label(around[-1])
    if followed.patient is not None:
        table["patient"] = levels[followed.patient]
        refuse(
            f"Read as {followed}, these folders would be patients. Set `layout`, or if the folders are not "
            "arranged alike everywhere, use a manifest",
            sorted(filter(is_never_a_patient, set(table["patient"]))),
        )
    return table, followed


def _require_everywhere(names: list[str], values: list[str], kind: str) -> None:
    if any(values):
        refuse(
            f"Unlike the others, these images are in no {kind} folder. Move them into one, or away",
            [name for name, value in zip(names, values, strict=True) if not value],
        )
