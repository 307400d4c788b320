"""Which test images a split gives away."""

import numpy as np
import pandas as pd


def mark_leaks(images: pd.DataFrame) -> pd.DataFrame:
    """A test image is leaked if its group has a training or validation image in the same fold."""
    roles, groups = images.filter(like="fold_"), images["group"]
    leaked = [(role == "test") & groups.isin(groups[role != "test"]) for _, role in roles.items()]
    return images.assign(tested=(roles == "test").any(axis=1), leaked=np.any(leaked, axis=0))
