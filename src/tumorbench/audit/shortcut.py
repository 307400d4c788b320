"""How well a file's size, format and colour mode give its class away, without a look at the picture."""

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.tree import DecisionTreeClassifier

from tumorbench.arrays import Rows
from tumorbench.datasets.dataset import Dataset
from tumorbench.formats.images import File

FOLDS = 5


def measure_shortcut(dataset: Dataset, shapes: Rows, groups: Rows) -> dict[str, float | None]:
    """Grouped cross-validated accuracy of a small tree, beside that of always naming the largest class."""
    if len(set(groups)) < FOLDS:
        return {"accuracy": None, "majority": None}
    encodings = pd.DataFrame([_encoding(dataset.file(row)) for row in range(len(dataset))])
    features = np.column_stack([shapes, shapes[:, 0] / shapes[:, 1], pd.get_dummies(encodings)])
    labels = pd.factorize(dataset.table["label"], sort=True)[0]
    tree = DecisionTreeClassifier(max_depth=8, min_samples_leaf=3, random_state=0)
    guesses = cross_val_predict(tree, features, labels, groups=groups, cv=GroupKFold(FOLDS))
    return {
        "accuracy": float(np.mean(guesses == labels)),
        "majority": float(np.bincount(labels).max() / len(labels)),
    }


def _encoding(file: File) -> tuple[str, str]:
    """The format and colour mode that the header declares. Medical formats count as one."""
    try:
        with file.open("rb") as stream, Image.open(stream) as image:
            return image.format or "", image.mode
    except (OSError, ValueError):  # the file has been decoded already, so it is only foreign to Pillow
        return "", ""
