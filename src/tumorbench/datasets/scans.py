"""A whole scan of a dataset: in the user's files, or decoded in the study's bundle."""

import io
from dataclasses import dataclass
from typing import IO, NamedTuple

import numpy as np

from tumorbench.arrays import Mask, Pixels
from tumorbench.errors import UserError
from tumorbench.formats.images import File, read_header
from tumorbench.formats.stacks import Stack, arrange
from tumorbench.formats.volumes import read_mask_slices, read_slices, shows_head

MOST_REGIONS = 8  # a nearly empty volume with no more values than this is a mask
MOST_LESION = 1 / 3  # of the head


class Slices(NamedTuple):
    """A scan's slices that show the head, in order. A picture is one slice."""

    images: Pixels
    masks: Mask | None = None


@dataclass(frozen=True)
class Scan:
    stack: Stack
    masks: tuple[str, ...] = ()  # a volume, or a picture for each of the stack's files
    description: str = ""

    def read(self, root: File) -> Slices:
        images = read_slices(root, self.stack)
        shown, sample = shows_head(images), images[:, ::2, ::2]
        if 0 < np.count_nonzero(sample) < sample.size / 20 and len(np.unique(sample)) <= MOST_REGIONS:
            raise UserError(
                f"{root / self.stack.files[0]}: this is a mask, not a scan. Put mask into its name"
            )
        if not self.masks:
            return Slices(images[shown])
        masks = read_mask_slices(root, self._mask_stack(root))
        if masks.sum() > MOST_LESION * (images > sample.mean()).sum():
            raise UserError(
                f"{root / self.masks[0]}: this mask covers over a third of the head. It must outline the "
                "lesion alone, not the brain"
            )
        return Slices(images[shown], masks[shown])

    def _mask_stack(self, root: File) -> Stack:
        if len(self.masks) > 1:
            return Stack(tuple((name, 0) for name in self.masks), self.stack.grid)
        (name,) = self.masks
        if (header := read_header(root / name)).broken:
            return Stack(((name, 0),), self.stack.grid)  # reading it names the fault
        stack, *others = arrange({name: header})
        if others:
            raise UserError(f"{root / name}: this mask holds {len(others) + 1} volumes. Save it as one")
        if not stack.grid.covers_the_same(self.stack.grid):
            ours, theirs = (" x ".join(map(str, one.grid.shape)) for one in (stack, self.stack))
            raise UserError(
                f"{root / name}: this mask ({ours}) does not lie on the voxels of {self.stack.files[0]} "
                f"({theirs}). Save it with that scan's size, position and orientation"
            )
        return stack


@dataclass(frozen=True)
class PackedScan:
    """Parsing DICOM is slow, so the bundle holds what `Scan.read` gave."""

    file: str

    def read(self, root: File) -> Slices:
        stream = io.BytesIO((root / self.file).read_bytes())
        images, bits = np.load(stream), np.load(stream)
        return Slices(images, np.unpackbits(bits, -1, images.shape[-1]).view(bool) if bits.size else None)

    @staticmethod
    def write(slices: Slices, stream: IO[bytes]) -> None:
        np.save(stream, slices.images)
        np.save(stream, np.zeros(0, np.uint8) if slices.masks is None else np.packbits(slices.masks, -1))
