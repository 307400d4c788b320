"""Check one checkpoint's chosen heat map on its test images."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from tumorbench.arrays import sample
from tumorbench.maps.explainer import CONTROLS, Explainer
from tumorbench.maps.localisation import INSIDE, POINTING
from tumorbench.maps.methods import REFERENCE, heat_maps
from tumorbench.models.build import build
from tumorbench.models.checkpoint import Checkpoint
from tumorbench.models.device import place
from tumorbench.models.inference import device_of
from tumorbench.splitting.split import Split
from tumorbench.store.store import Store


class Fold:
    def __init__(self, checkpoint: Checkpoint, store: Store, split: Split) -> None:
        card, test = checkpoint.card, split.rows(checkpoint.card.fold, "test")
        # Where no mask says which slice of a scan has the lesion, the one that decided is explained.
        if len(bags := test[store.is_scan[test] & ~store.has_mask[test]]):
            store = store.showing(bags, checkpoint.answer(store, bags).deciding)
        self.checkpoint, self.store = checkpoint, store
        self.explainer = Explainer(checkpoint.model, store, split.rows(card.fold, "train"), card.healthy)
        self.test = self.explainer.tumours(test)
        assert card.heat_map is not None
        self.choice = card.heat_map

    def localisation(self) -> pd.DataFrame:
        """A row for each masked test image and each of: chosen, gradcam and the controls."""
        rows, thresholds = self.test[self.store.has_mask[self.test]], self.choice.thresholds
        columns = ["pointing", "inside", "dice"]
        if not len(rows) or not thresholds:
            return pd.DataFrame(columns=["row", "map", *columns])
        scores = self.explainer.localise(rows, [self.choice.method, REFERENCE])
        names = {"chosen": self.choice.method, "gradcam": REFERENCE} | {name: name for name in CONTROLS}
        return pd.concat(
            pd.DataFrame(scores[method][:, [POINTING, INSIDE, thresholds[method]]], columns=columns).assign(
                row=rows, map=name
            )
            for name, method in names.items()
        )

    def faithfulness(self, most: int) -> pd.DataFrame:
        rows, method = sample(self.test, most), self.choice.method
        found = self.explainer.drops(rows, [method]).get(method, np.zeros((0, 2)))
        return pd.DataFrame(found, columns=["top", "random"]).assign(row=rows)

    def randomised(self, most: int) -> list[float]:
        """Correlations between the maps and those of the same architecture with random weights."""
        torch.manual_seed(0)
        card, method, found = self.checkpoint.card, self.choice.method, []
        untrained = place(
            build(card.run, card.classes, initialise=False), device_of(self.checkpoint.model)
        ).eval()
        for _, images, targets, maps in self.explainer.batches(sample(self.test, most), [method]):
            others = heat_maps(untrained, images, targets, [method], self.store.framing.size)
            found += _correlations(maps[method], others[method])
        return found


def _correlations(maps: Tensor, others: Tensor) -> list[float]:
    """Spearman's correlation of each pair of maps; 0 where either is flat."""
    pairs = torch.stack([maps, others], -1)[:, ::4, ::4].flatten(1, 2).cpu().numpy()
    return [pd.DataFrame(pair).corr("spearman").fillna(0).iat[0, 1] for pair in pairs]
