"""Shuffled, augmented training batches from the store."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tumorbench.arrays import Rows
from tumorbench.models.inference import to_input
from tumorbench.models.run import Run
from tumorbench.models.settings import ModelSettings
from tumorbench.store.store import Store
from tumorbench.training.augment import Batch, augment
from tumorbench.training.job import Sets
from tumorbench.training.paste import paste

FIXED_IN_PLACE = "pituitary"  # defined by where it lies, so never pasted elsewhere
FIRST_ERROR = 0.3  # assumed of an image until the model has seen it
ERROR_MEMORY = 0.25  # the weight of an image's earlier errors against its latest


def draw_weights(labels: Rows, groups: Rows, balance: float) -> NDArray[np.float64]:
    """How often each image is drawn in an epoch. Large groups give way to small ones of the same class."""
    _, member, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    weights = sizes[member].astype(np.float64) ** -balance
    return weights * np.bincount(labels)[labels] / np.bincount(labels, weights)[labels]


class Batches:
    """Reads the training rows of the store and no others."""

    def __init__(
        self, store: Store, sets: Sets, run: Run, settings: ModelSettings, device: torch.device
    ) -> None:
        rows, groups = sets.train, sets.groups
        self.rows, self.settings, self.device = rows, settings, device
        self.healthy = run.healthy_index(store.classes)
        self.uses_masks = settings.masks and bool(store.has_mask[rows].any())
        self.labels = torch.from_numpy(store.labels[rows]).to(device)
        self.known = torch.from_numpy(store.has_mask[rows] | (store.labels[rows] == self.healthy)).to(device)
        movable = [
            name != FIXED_IN_PLACE and index != self.healthy for index, name in enumerate(store.classes)
        ]
        self.movable = torch.tensor(movable, device=device)
        self.weights = torch.from_numpy(draw_weights(store.labels[rows], groups[rows], settings.balance))
        self.errors = torch.full((len(rows),), FIRST_ERROR, device=device)
        self.bits = 2 ** torch.arange(7, -1, -1, dtype=torch.uint8, device=device)
        self.arrays = [store.images, store.mask_bits] if self.uses_masks else [store.images]
        self.resident: list[Tensor] = []
        if (
            device.type == "cuda"
            and len(rows) * store.images[0].nbytes < torch.cuda.mem_get_info(device)[0] / 3
        ):
            self.resident = [torch.from_numpy(array[rows]).to(device) for array in self.arrays]
        # Batches of nearly equal size: no image is dropped, and none is left alone for batch normalisation.
        self.parts = max(min(-(-len(rows) // self.settings.batch_size), len(rows) // 2), 1)

    def __len__(self) -> int:
        return min(self.parts, self.settings.max_steps or self.parts)

    def _read(self, picks: Tensor) -> list[Tensor]:
        if self.resident:
            return [tensor[picks] for tensor in self.resident]
        rows = self.rows[picks.cpu().numpy()]
        return [torch.from_numpy(np.asarray(array[rows])).to(self.device) for array in self.arrays]

    def state_dict(self) -> dict[str, Tensor]:
        return {"errors": self.errors}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.errors = state["errors"].to(self.device)

    def record_errors(self, picks: Tensor, labels: Tensor, logits: Tensor) -> None:
        """Remember how far the model fell short of its smoothed target on each image, for later epochs."""
        if not self.settings.focus:
            return
        target = 1 - self.settings.label_smoothing * (1 - 1 / logits.shape[1])
        error = (target - logits.detach().softmax(1).gather(1, labels[:, None])[:, 0]).clamp(min=0)
        error = torch.lerp(error, self.errors[picks], ERROR_MEMORY)
        # A pasted lesion's error says nothing about the image that received it.
        error = torch.where(labels == self.labels[picks], error, self.errors[picks])
        # A batch can hold an image twice, and then its larger error counts.
        self.errors.scatter_reduce_(0, picks, error, "amax", include_self=False)

    def epoch(self, size: int) -> Iterator[tuple[Tensor, Batch]]:
        """Each batch's picks, and the batch at `size` pixels. It draws on torch's global generators."""
        weights = self.weights * (1 + self.settings.focus * self.errors.cpu().double())
        weights *= len(weights) / weights.sum()
        # Systematic sampling: each image comes as often as its weight says, to within one.
        order = torch.randperm(len(self.rows))
        marks = torch.arange(len(order), dtype=torch.float64) + torch.rand(1)
        drawn = order[
            torch.searchsorted(weights[order].cumsum(0), marks, right=True).clamp(max=len(order) - 1)
        ]
        for picks in drawn[torch.randperm(len(order))].to(self.device).tensor_split(self.parts)[: len(self)]:
            squares, *packed = self._read(picks)
            # The imagenet crop antialiases. The warp does not, so shrink to just above what its zoom needs.
            side = squares.shape[-1]
            working = side if self.settings.augment == "imagenet" else min(side, size * 5 // 4)
            batch = Batch(
                to_input(squares, size if self.settings.augment == "none" else working), self.labels[picks]
            )
            if packed:
                masks = (packed[0][..., None] & self.bits).flatten(2)[..., :side].clamp(max=1) * 255
                batch = Batch(
                    batch.images, batch.labels, to_input(masks, batch.images.shape[-1]), self.known[picks]
                )
                if self.healthy is not None and self.settings.paste:
                    batch = paste(batch, self.settings.paste, self.healthy, self.movable)
            yield picks, augment(batch, self.settings.augment, size)
