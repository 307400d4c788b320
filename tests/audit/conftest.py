import cv2
import numpy as np
import pandas as pd
import pytest

from tumorbench.datasets.dataset import COLUMNS, Dataset
from tumorbench.sources.phantoms.head import Head


@pytest.fixture(scope="session")
def scan():
    """`scan(person, depth)` gives a phantom slice and its mask."""

    def draw(person, depth=0.0):
        label = ("glioma", "meningioma")[person % 2]
        return Head(label, 192, np.random.default_rng([7, person])).slice(depth)

    return draw


@pytest.fixture(scope="session")
def collect(tmp_path_factory):
    """`collect(rows)` writes a dataset. A row has an `image`, and may have a `mask` and any other column."""

    def write(rows):
        folder, records = tmp_path_factory.mktemp("dataset"), []
        for number, row in enumerate(rows):
            record = dict.fromkeys(COLUMNS, "") | {"path": f"{number}.png", "label": "glioma"} | row
            cv2.imwrite(str(folder / record["path"]), row["image"])
            if "mask" in row:
                record["mask"] = f"{number}-mask.png"
                cv2.imwrite(str(folder / record["mask"]), row["mask"].astype(np.uint8) * 255)
            records.append(record)
        return Dataset(folder, pd.DataFrame(records, columns=COLUMNS))

    return write
