"""Shuffled, augmented training batches from the store."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tumorbench.arrays import Rows
from tumorbench.models.inference import to_input
from tumorbench.models.run import Run
from tumorbench.models.scans import BAG
from tumorbench.models.settings import ModelSettings
from tumorbench.store.store import Store
from tumorbench.training.augment import Batch, augment
from tumorbench.training.bags import Bags, visits
from tumorbench.training.examples import NO_CLASS, Examples, clear_slices, draw_weights, list_examples
from tumorbench.training.job import Sets
from tumorbench.training.losses import Step
from tumorbench.training.paste import paste

FIXED_IN_PLACE = "pituitary"  # defined by where it lies, so never pasted elsewhere
FIRST_ERROR = 0.3  # assumed of an image until the model has seen it
ERROR_MEMORY = 0.25  # the weight of an image's earlier errors against its latest


class Drawn(NamedTuple):
    picks: Tensor  # among the examples
    slices: Rows  # of the store


class Batches:
    """Reads the training rows of the store and no others."""

    def __init__(
        self, store: Store, sets: Sets, run: Run, settings: ModelSettings, device: torch.device
    ) -> None:
        self.settings, self.device = settings, device
        self.healthy = run.healthy_index(store.classes)
        distinct = list_examples(store, sets.train, self.healthy)
        repeats = visits(distinct.lengths)
        shown = int(repeats @ distinct.lengths.clip(max=BAG))
        passes = max(settings.min_steps * settings.batch_size // shown, 1)
        examples = self.examples = Examples._make(column.repeat(repeats * passes) for column in distinct)
        self.bags = Bags(len(store.images), self.healthy)
        self.uses_masks = settings.masks and bool(store.has_mask[sets.train].any())
        self.labels = torch.from_numpy(examples.labels).to(device)
        self.known = torch.from_numpy(examples.known).to(device)
        movable = [
            name != FIXED_IN_PLACE and index != self.healthy for index, name in enumerate(store.classes)
        ]
        self.movable = torch.tensor(movable, device=device)
        weights = draw_weights(examples.labels, sets.groups[examples.rows], settings.balance)
        clear = clear_slices(examples, store, self.healthy)
        if clear.sum() > (~clear).sum() > 0:  # most of a scan is clear, yet only half of an epoch should be
            weights[clear] *= weights[~clear].sum() / weights[clear].sum()
        self.weights = torch.from_numpy(weights)
        self.errors = torch.full((len(weights),), FIRST_ERROR, device=device)
        self.bits = 2 ** torch.arange(7, -1, -1, dtype=torch.uint8, device=device)
        self.arrays = [store.images, store.mask_bits] if self.uses_masks else [store.images]
        self.slices = store.slices(np.sort(sets.train))
        self.resident: list[Tensor] = []
        needed = len(self.slices) * store.images[0].nbytes
        if device.type == "cuda" and needed < torch.cuda.mem_get_info(device)[0] / 3:
            self.resident = [torch.from_numpy(array[self.slices]).to(device) for array in self.arrays]
        # Batches of nearly equal size: no image is dropped, and none is left alone for batch normalisation.
        self.parts = max(min(-(-shown * passes // settings.batch_size), len(weights) // 2), 1)

    def __len__(self) -> int:
        return min(self.parts, self.settings.max_steps or self.parts)

    def _read(self, slices: Rows) -> list[Tensor]:
        if self.resident:
            places = torch.from_numpy(self.slices.searchsorted(slices)).to(self.device)
            return [tensor[places] for tensor in self.resident]
        return [torch.from_numpy(np.asarray(array[slices])).to(self.device) for array in self.arrays]

    def state_dict(self) -> dict[str, Tensor]:
        return {"errors": self.errors, "suspicion": self.bags.suspicion}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.errors, self.bags.suspicion = state["errors"].to(self.device), state["suspicion"]

    def record(self, drawn: Drawn, step: Step) -> None:
        """Remember, for later steps, which slices looked telling and how far each example fell short."""
        if len(drawn.slices) > len(drawn.picks):
            self.bags.record(drawn.slices, step.slice_logits)
        picks, labels, logits = drawn.picks, step.labels, step.logits
        if not self.settings.focus:
            return
        target = 1 - self.settings.label_smoothing * (1 - 1 / logits.shape[1])
        error = (target - logits.detach().softmax(1).gather(1, labels.clamp(min=0)[:, None])[:, 0]).clamp(
            min=0
        )
        error *= labels != NO_CLASS
        error = torch.lerp(error, self.errors[picks], ERROR_MEMORY)
        # A pasted lesion's error says nothing about the image that received it.
        error = torch.where(labels == self.labels[picks], error, self.errors[picks])
        # A batch can hold an image twice, and then its larger error counts.
        self.errors.scatter_reduce_(0, picks, error, "amax", include_self=False)

    def epoch(self, size: int) -> Iterator[tuple[Drawn, Batch]]:
        """Each batch's examples, and the batch at `size` pixels. It draws on torch's global generators."""
        weights = self.weights * (1 + self.settings.focus * self.errors.cpu().double())
        weights *= len(weights) / weights.sum()
        # Systematic sampling: each image comes as often as its weight says, to within one.
        order = torch.randperm(len(weights))
        marks = torch.arange(len(order), dtype=torch.float64) + torch.rand(1)
        drawn = order[
            torch.searchsorted(weights[order].cumsum(0), marks, right=True).clamp(max=len(order) - 1)
        ]
        for chosen in drawn[torch.randperm(len(order))].tensor_split(self.parts)[: len(self)]:
            spans = zip(
                self.examples.starts[chosen.numpy()], self.examples.lengths[chosen.numpy()], strict=True
            )
            bags = [self.bags.draw(start, length) for start, length in spans]
            slices, sizes = np.concatenate(bags), [len(bag) for bag in bags]
            squares, *packed = self._read(slices)
            picks, owners = (
                chosen.to(self.device),
                chosen.repeat_interleave(torch.tensor(sizes)).to(self.device),
            )
            # The imagenet crop antialiases. The warp does not, so shrink to just above what its zoom needs.
            side = squares.shape[-1]
            working = side if self.settings.augment == "imagenet" else min(side, size * 5 // 4)
            batch = Batch(
                to_input(squares, size if self.settings.augment == "none" else working),
                self.labels[owners],
                bags=sizes if max(sizes) > 1 else None,
            )
            if packed:
                masks = (packed[0][..., None] & self.bits).flatten(2)[..., :side].clamp(max=1) * 255
                batch = replace(
                    batch, masks=to_input(masks, batch.images.shape[-1]), known=self.known[owners]
                )
                if self.healthy is not None and self.settings.paste:
                    batch = paste(batch, self.settings.paste, self.healthy, self.movable)
            yield Drawn(picks, slices), augment(batch, self.settings.augment, size)
