"""Open a folder, a zip or a manifest as a dataset."""

from pathlib import Path

import pandas as pd

from tumorbench.data.dataset import COLUMNS, Dataset


def open_dataset(path: Path) -> Dataset:
    if (path / "manifest.csv").exists():
        table = pd.read_csv(path / "manifest.csv", dtype=str, keep_default_na=False)
    else:
        files = [f for f in sorted(path.rglob("*")) if f.suffix.lower() in (".jpg", ".jpeg", ".png")]
        table = pd.DataFrame(
            {
                "path": [f.relative_to(path).as_posix() for f in files],
                "label": [f.parent.name for f in files],
                "split": ["test" if f.parts[-3].lower().startswith("test") else "train" for f in files],
            }
        )
    return Dataset(path, table.reindex(columns=COLUMNS, fill_value=""))
