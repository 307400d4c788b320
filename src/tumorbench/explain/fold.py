"""Check one checkpoint's chosen heat map on its test images."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from tumorbench.arrays import Pixels, sample
from tumorbench.explain.result import SMALL_SIDE, SmallMaps
from tumorbench.maps.explainer import CONTROLS, Drawn, Explainer
from tumorbench.maps.localisation import INSIDE, POINTING
from tumorbench.maps.methods import REFERENCE, heat_maps
from tumorbench.models.build import build
from tumorbench.models.checkpoint import Checkpoint
from tumorbench.models.device import place
from tumorbench.models.inference import device_of
from tumorbench.splitting.split import Split
from tumorbench.store.framing import resize
from tumorbench.store.store import Store


class Fold:
    def __init__(self, checkpoint: Checkpoint, store: Store, split: Split) -> None:
        card, test = checkpoint.card, split.rows(checkpoint.card.fold, "test")
        # Where no mask says which slice of a scan has the lesion, the one that decided is explained.
        if len(bags := test[store.is_scan[test] & ~store.has_mask[test]]):
            store = store.showing(bags, checkpoint.answer(store, bags).deciding)
        self.checkpoint, self.store = checkpoint, store
        self.explainer = Explainer(checkpoint.model, store, split.rows(card.fold, "train"), card.healthy)
        self.everything, self.test = test, self.explainer.tumours(test)
        self._small: dict[int, tuple[int, Pixels]] = {}  # by row, the class and its chosen map
        assert card.heat_map is not None
        self.choice = card.heat_map

    def localisation(self) -> pd.DataFrame:
        """A row for each masked test image and each of: chosen, gradcam and the controls."""
        rows, thresholds = self.test[self.store.has_mask[self.test]], self.choice.thresholds
        columns = ["pointing", "inside", "dice"]
        if not len(rows) or not thresholds:
            return pd.DataFrame(columns=["row", "map", *columns])
        scores = self.explainer.localise(
            map(self._keep, self.explainer.batches(rows, [self.choice.method, REFERENCE]))
        )
        names = {"chosen": self.choice.method, "gradcam": REFERENCE} | {name: name for name in CONTROLS}
        return pd.concat(
            pd.DataFrame(scores[method][:, [POINTING, INSIDE, thresholds[method]]], columns=columns).assign(
                row=rows, map=name
            )
            for name, method in names.items()
        )

    def _keep(self, drawn: Drawn) -> Drawn:
        rows, _, targets, maps = drawn
        for row, target, heat in zip(
            rows, targets.tolist(), maps[self.choice.method].cpu().numpy(), strict=True
        ):
            self._small[row] = target, resize((heat * 255).astype(np.uint8), SMALL_SIDE)
        return drawn

    def small_maps(self) -> SmallMaps:
        """Of every test image. Only those that `localisation` has not drawn are drawn now."""
        rows = self.everything
        for drawn in self.explainer.batches(np.setdiff1d(rows, list(self._small)), [self.choice.method]):
            self._keep(drawn)
        classes, heat = zip(*(self._small[row] for row in rows), strict=True)
        return SmallMaps(rows, self.store.shown[rows], np.array(classes), np.stack(heat))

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
