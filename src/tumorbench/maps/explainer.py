"""Draw and score one model's heat maps for images of the store."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor

from tumorbench.arrays import Floats, Rows
from tumorbench.maps.faithfulness import drops
from tumorbench.maps.localisation import brightened, chance, localise, mean_masks
from tumorbench.maps.methods import heat_maps
from tumorbench.models.base import Classifier
from tumorbench.models.device import autocast
from tumorbench.models.inference import batch_size, device_of, to_input
from tumorbench.store.store import Store

CONTROLS = ("bright", "fixed", "chance")
Drawn = tuple[Rows, Tensor, Tensor, dict[str, Tensor]]


class Explainer:
    def __init__(self, model: Classifier, store: Store, train_rows: Rows, healthy: int | None) -> None:
        self.model, self.store, self.healthy = model, store, healthy
        self.fixed = mean_masks(store, self.tumours(train_rows))

    def tumours(self, rows: Rows) -> Rows:
        return rows[self.store.labels[rows] != self.healthy]

    def batches(self, rows: Rows, wanted: Iterable[str]) -> Iterator[Drawn]:
        """Rows, their inputs, their true classes, and those classes' maps at the store's resolution.

        For a healthy image, the class is its likeliest tumour.
        """
        device, settings = device_of(self.model), self.model.settings
        step = min(batch_size(device), settings.batch_size)  # like training, this runs backward
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            images = to_input(torch.from_numpy(self.store.squares(part)).to(device), settings.size)
            targets = torch.from_numpy(self.store.labels[part]).to(device)
            if (clear := self.store.labels[part] == self.healthy).any():
                targets[clear] = self._likeliest_tumours(images[clear])
            yield (
                part,
                images,
                targets,
                heat_maps(self.model, images, targets, wanted, self.store.framing.size),
            )

    @torch.no_grad()
    def _likeliest_tumours(self, images: Tensor) -> Tensor:
        with autocast(images.device, self.model.settings.amp):
            logits = self.model(images)
        logits[:, self.healthy] = -torch.inf
        return logits.argmax(1)

    def localise(self, batches: Iterable[Drawn]) -> dict[str, Floats]:
        """The scores of each method, and of each control, against the masks."""
        scores = defaultdict(list)
        for part, _, targets, maps in batches:
            masks, fixed = self.store.masks(part), self.fixed[targets.cpu()]
            controls = {"fixed": fixed, "bright": brightened(fixed, self.store.squares(part))}
            for method, heat in (maps | controls).items():
                scores[method].append(localise(heat, masks))
            scores["chance"].append(chance(masks))
        return {method: np.concatenate(parts) for method, parts in scores.items()}

    def drops(self, rows: Rows, wanted: list[str]) -> dict[str, Floats]:
        found, random = defaultdict(list), np.random.default_rng(0)
        for _, images, targets, maps in self.batches(rows, wanted):
            for method, heat in maps.items():
                found[method].append(drops(self.model, images, targets, heat, random))
        return {method: np.concatenate(parts) for method, parts in found.items()}
