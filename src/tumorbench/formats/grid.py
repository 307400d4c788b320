"""The geometry of a scan: which way its slices run, and how to show them upright."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tumorbench.arrays import Floats, Mask
from tumorbench.formats.pixels import Values, square_shape

# Where slices, rows and columns run to, as radiologists view them. In the order of NIfTI's axes.
PLANES = {"sagittal": "LIP", "coronal": "PIL", "axial": "SPL"}
RAS_TO_DICOM = np.array([-1.0, -1.0, 1.0])
EVEN = 0.1  # slices are evenly spaced if none lies further than this share of a step from its place
SAME_PLACE = 0.5  # in voxels, between the corners of a scan and of its mask


@dataclass(frozen=True, eq=False)
class Grid:
    """Stored voxels are indexed by column, row and frame, as in NIfTI."""

    shape: tuple[int, int, int]
    affine: Floats  # from those indices to millimetres towards the patient's right, front and top
    depths: Floats  # each frame's true index along the last axis: 0, 1, 2 ... if they are evenly spaced
    placed: bool = True  # false if the files gave no geometry, so that the frames stay as they are

    @classmethod
    def unplaced(cls, shape: tuple[int, int, int], spacing: tuple[float, float]) -> "Grid":
        return cls(shape, np.diag([-spacing[1], -spacing[0], 1, 1]), np.arange(float(shape[2])), False)

    @property
    def is_even(self) -> bool:
        return bool(np.abs(self.depths - np.arange(self.shape[2])).max() <= EVEN)

    @cached_property
    def plane(self) -> str:
        """That of the slices, if they are few or thick. A volume that is fine in every direction is axial."""
        fewest = int(np.argmin(self.shape[::-1]))
        across = 2 - fewest if self.is_even else 2
        few = 2 * self.shape[across] < np.delete(self.shape, across).min()
        thick = self._sizes[across] > 2 * np.delete(self._sizes, across).max()
        if self.placed and (few or thick or not self.is_even):
            return list(PLANES)[int(self._orientation[across, 0])]
        return "axial"

    def upright(self, voxels: Values) -> Values:
        """A view of stored voxels as slices x rows x columns."""
        reversed_axes = tuple(np.flatnonzero(self._turn[:, 1] < 0).tolist())
        return np.flip(voxels, reversed_axes).transpose(self._axes)

    @cached_property
    def square_shape(self) -> tuple[int, int]:
        """The rows and columns of an upright slice whose pixels are square."""
        _, rows, columns = self._axes
        return square_shape((self.shape[rows], self.shape[columns]), self._sizes[[rows, columns]])

    def frames(self) -> list[int] | None:
        """The stored frame that each upright slice is. None if the slices cut across the frames."""
        return list(range(self.shape[2]))[:: int(self._turn[2, 1])] if self._axes[0] == 2 else None

    def positions(self) -> Floats:
        """Of each upright slice's centre, in DICOM's millimetres towards the left, the back or the top."""
        across = self._axes[0]
        centres = np.tile([*(np.array(self.shape) - 1) / 2, 1], (self.shape[across], 1))
        centres[:, across] = self.depths if across == 2 else np.arange(self.shape[across])
        places = (centres @ self.affine[:3].T * RAS_TO_DICOM)[:, list(PLANES).index(self.plane)]
        return places[:: int(self._turn[across, 1])]

    def covers_the_same(self, other: "Grid") -> bool:
        """Whether the two have the same voxels once upright, in whatever order each stores them."""
        if self.placed != other.placed or self._upright_shape != other._upright_shape:
            return False
        apart = (self._corners() - other._corners()) @ np.linalg.inv(self.affine[:3, :3]).T
        return not self.placed or bool(np.abs(apart).max() <= SAME_PLACE)

    def restored(self, slices: Mask) -> tuple[Mask, Floats]:
        """Upright slices of any size as stored voxels, with their affine.

        An affine cannot describe uneven spacing. Such frames are repeated onto steps of their least gap.
        """
        _, rows, columns = self._upright_shape
        voxels = np.empty(self.shape, bool)
        self.upright(voxels)[:] = slices[:, _nearest(rows, slices.shape[1])][
            ..., _nearest(columns, slices.shape[2])
        ]
        if self.is_even:
            return voxels, self.affine
        step = max(float(np.diff(self.depths).min()), EVEN)
        even = np.arange(round(self.depths[-1] / step) + 1) * step
        return voxels[..., np.abs(even[:, None] - self.depths).argmin(1)], self.affine * [1, 1, step, 1]

    @property
    def _sizes(self) -> Floats:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @cached_property
    def _orientation(self) -> Floats:
        """For each stored axis, the nearest of NIfTI's, and 1 or -1 for its direction."""
        from nibabel import io_orientation  # slow to import, and pictures have no use for it

        return io_orientation(self.affine)

    @cached_property
    def _turn(self) -> Floats:
        """For each stored axis, the upright axis that it becomes, and -1 if it is reversed."""
        from nibabel.orientations import axcodes2ornt, ornt_transform

        return ornt_transform(self._orientation, axcodes2ornt(PLANES[self.plane]))

    @property
    def _axes(self) -> list[int]:
        """The stored axes that become slices, rows and columns."""
        return np.argsort(self._turn[:, 0]).tolist()

    @property
    def _upright_shape(self) -> list[int]:
        return [self.shape[axis] for axis in self._axes]

    def _corners(self) -> Floats:
        indices = np.indices((2, 2, 2)).transpose(1, 2, 3, 0) * (np.array(self.shape) - 1)
        corners = indices @ self.affine[:3, :3].T + self.affine[:3, 3]
        return np.stack([self.upright(corners[..., axis]).ravel() for axis in range(3)], 1)


def _nearest(count: int, among: int) -> Values:
    return (2 * np.arange(count) + 1) * among // (2 * count)
