"""Put the frames of a series or a volume in order, from their headers alone."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from tumorbench.arrays import Floats
from tumorbench.formats.grid import Grid
from tumorbench.formats.header import Header, RawPixels
from tumorbench.spelling import natural_order

SAME_POSITION = 0.01  # millimetres

Frame = tuple[str, int]  # a file, and a frame's number in it


@dataclass(frozen=True)
class Stack:
    """One 3-D image, not yet read."""

    frames: tuple[Frame, ...]
    grid: Grid
    volume: int | None = None  # its number from 0, if its files hold several, such as echoes
    raw: Mapping[str, RawPixels | None] = field(default_factory=dict)  # by file

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(file for file, _ in self.frames))


def arrange(headers: Mapping[str, Header]) -> list[Stack]:
    """The files of one series, or one file, in order of position. Frames that repeat a position are
    further volumes. Without positions, the order is that of the instance numbers, then of the names."""
    files = sorted(headers, key=lambda name: (headers[name].order, natural_order(name)))
    first = headers[files[0]]
    rows, columns = first.shape or (0, 0)
    frames = [(file, number) for file in files for number in range(headers[file].frames)]
    raw = {file: headers[file].raw for file in files}
    placements = [placement for file in files if (placement := headers[file].placement)]
    if len(placements) == len(files):
        axes, origins = placements[0].axes, np.concatenate([one.origins for one in placements])
        normal = np.cross(*axes.T)
        normal /= np.linalg.norm(normal)
        if len(files) == 1 and (origins[-1] - origins[0]) @ normal < 0:
            normal = -normal  # a file keeps its own order, so that a mask can be laid over it
        volumes = _by_position(origins @ normal)
        if len(volumes[0]) > 1 or len(files) == 1:
            return [
                Stack(
                    tuple(frames[index] for index in members),
                    _grid((columns, rows, len(members)), axes, normal, origins[members]),
                    number if len(volumes) > 1 else None,
                    raw,
                )
                for number, members in enumerate(volumes)
            ]
    return [Stack(tuple(frames), Grid.unplaced((columns, rows, len(frames)), first.spacing), raw=raw)]


def _by_position(depths: Floats) -> list[list[int]]:
    """The first frame at each position, then the second at each, and so on. A few sent twice are dropped."""
    order = np.argsort(depths)
    places = np.empty(len(depths), int)
    places[order] = np.cumsum(np.diff(depths[order], prepend=-np.inf) > SAME_POSITION)
    seen: Counter[int] = Counter()
    volumes = defaultdict(list)
    for index in np.argsort(places, kind="stable").tolist():
        volumes[seen[places[index]]].append(index)
        seen[places[index]] += 1
    return [members for members in volumes.values() if 2 * len(members) > len(volumes[0])]


def _grid(shape: tuple[int, int, int], axes: Floats, normal: Floats, origins: Floats) -> Grid:
    step = (origins[-1] - origins[0]) / (len(origins) - 1) if len(origins) > 1 else normal
    affine = np.vstack([np.column_stack([axes, step, origins[0]]), [0, 0, 0, 1]])
    return Grid(shape, affine, (origins - origins[0]) @ normal / (step @ normal))
