"""Explain one checkpoint: choose its method on validation images, then score it on test images."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from tumorbench.data.store import Rows, Store, sample
from tumorbench.explain.faithfulness import correlations, drops
from tumorbench.explain.localisation import Scores, best_level, brightened, chance, localise, mean_masks
from tumorbench.explain.maps import REFERENCE, heat_maps, methods
from tumorbench.models.build import build, healthy_index
from tumorbench.models.checkpoint import Checkpoint
from tumorbench.models.device import place
from tumorbench.models.inference import batch_size, device_of, to_input

# How many images each estimate takes, at most. Test images with a mask are all scored.
CHOOSING, CHOOSING_UNMASKED, FAITHFULNESS, RANDOMISED = 320, 96, 320, 32


class Explainer:
    def __init__(self, checkpoint: Checkpoint, store: Store, roles: pd.Series) -> None:
        self.model, self.card, self.store = checkpoint.model, checkpoint.card, store
        self.device = device_of(self.model)
        tumour = store.labels != healthy_index(self.card.run, store.classes)
        self.train, self.val, self.test = (
            np.flatnonzero((roles == role) & tumour) for role in ("train", "val", "test")
        )
        self.fixed = mean_masks(store, self.train)
        self.levels: dict[str, int] = {}
        self.merits = self._compare_methods()
        self.method = max(self.merits, key=lambda method: self.merits[method], default=REFERENCE)

    def batches(
        self, rows: Rows, wanted: Iterable[str]
    ) -> Iterator[tuple[Rows, Tensor, Tensor, dict[str, Tensor]]]:
        """Rows, their inputs, their true classes, and those classes' maps at the store's resolution."""
        step = min(batch_size(self.device), self.card.run.train.batch_size)  # it too runs backward
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            images = to_input(
                torch.from_numpy(self.store.images[part]).to(self.device), self.card.run.arch.size
            )
            targets = torch.from_numpy(self.store.labels[part]).to(self.device)
            maps = heat_maps(self.model, self.card, images, targets, wanted, self.store.framing.size)
            yield part, images, targets, maps

    def _localise(self, rows: Rows, wanted: list[str]) -> dict[str, Scores]:
        scores = defaultdict(list)
        for part, _, targets, maps in self.batches(rows, wanted):
            masks, fixed = self.store.masks(part), self.fixed[targets.cpu()]
            controls = {"fixed": fixed, "bright": brightened(fixed, self.store.images[part])}
            for method, heat in (maps | controls).items():
                scores[method].append(localise(heat, masks))
            scores["chance"].append(chance(masks))
        return {method: np.concatenate(parts) for method, parts in scores.items()}

    def _drops(self, rows: Rows, wanted: list[str]) -> dict[str, Scores]:
        found, random = defaultdict(list), np.random.default_rng(0)
        for _, images, targets, maps in self.batches(rows, wanted):
            for method, heat in maps.items():
                found[method].append(
                    drops(self.model, images, targets, heat, self.card.run.train.amp, random)
                )
        return {method: np.concatenate(parts) for method, parts in found.items()}

    def _compare_methods(self) -> dict[str, float]:
        """With validation masks, the mean of pointing and Dice. Without, the drop on removing the peak."""
        candidates, masked = methods(self.model), self.val[self.store.has_mask[self.val]]
        if not len(masked):
            found = self._drops(sample(self.val, CHOOSING_UNMASKED), candidates)
            return {method: float(values[:, 0].mean()) for method, values in found.items()}
        scores = self._localise(sample(masked, CHOOSING), candidates)
        self.levels = {method: best_level(values) for method, values in scores.items()}
        return {method: float(scores[method][:, [0, self.levels[method]]].mean()) for method in candidates}

    def localisation(self) -> pd.DataFrame:
        """A row for each masked test image and each of: chosen, gradcam, bright, fixed, chance."""
        rows = self.test[self.store.has_mask[self.test]]
        columns = ["pointing", "inside", "dice"]
        if not len(rows) or not self.levels:
            return pd.DataFrame(columns=["row", "map", *columns])
        scores = self._localise(rows, [self.method, REFERENCE])
        names = {"chosen": self.method, "gradcam": REFERENCE} | {c: c for c in ("bright", "fixed", "chance")}
        return pd.concat(
            pd.DataFrame(scores[method][:, [0, 1, self.levels[method]]], columns=columns).assign(
                row=rows, map=name
            )
            for name, method in names.items()
        )

    def faithfulness(self, most: int = FAITHFULNESS) -> pd.DataFrame:
        rows = sample(self.test, most)
        found = self._drops(rows, [self.method]).get(self.method, np.zeros((0, 2)))
        return pd.DataFrame(found, columns=["top", "random"]).assign(row=rows)

    def randomised(self) -> list[float]:
        """Correlations between the maps and those of the same architecture with random weights."""
        torch.manual_seed(0)
        untrained = place(build(self.card.run, self.card.classes, initialise=False), self.device).eval()
        found = []
        for _, images, targets, maps in self.batches(sample(self.test, RANDOMISED), [self.method]):
            others = heat_maps(untrained, self.card, images, targets, [self.method], self.store.framing.size)
            found += correlations(maps[self.method], others[self.method])
        return found
