"""Does an augmentation's crop remove the lesion that gives an image its label?"""

import numpy as np
import torch

from tumorbench.arrays import Rows
from tumorbench.store.store import Store
from tumorbench.training.augment import draw_matrices


def cropped_lesions(
    store: Store, rows: Rows, augment: str, whole_frame: bool, draws: int = 20
) -> dict[str, float]:
    """How often an augmentation's crop keeps none of the lesion, and how often under half.

    With `whole_frame` the crop is taken from the original image, not from the store's box around the head.
    """
    torch.manual_seed(0)
    kept = []
    for row in rows:
        places = (np.argwhere(store.masks(row))[:, ::-1] + 0.5) / store.framing.size  # x and y, in 0..1
        if whole_frame:
            start, stop = store.boxes[store.shown[row]].reshape(2, 2).T
            places = start + places * (stop - start)
        matrices = draw_matrices(augment, draws, torch.device("cpu")).numpy()
        shown = np.linalg.inv(matrices[:, :, :2]) @ (2 * places.T - 1 - matrices[:, :, 2:])
        kept.append((np.abs(shown) <= 1).all(1).mean(1))
    shares = np.concatenate(kept)
    return {"lost": float((shares == 0).mean()), "halved": float((shares < 0.5).mean())}
