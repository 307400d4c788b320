"""Draw a synthetic head, with or without a lesion, as contrast-enhanced T1 shows it.

Shapes are given in head units: the scalp lies at radius 1, x points right and y down. Intensities run
from 0 to 1. A patient's textures are blended along the scan, so that neighbouring slices resemble each
other as real ones do.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from tumorbench.arrays import Mask, Pixels

Field = NDArray[np.floating]
Ellipse = tuple[float, float, float, float, float]  # centre x and y, half width and height, tilt

FLUID, GREY_MATTER, WHITE_MATTER, BONE, FAT = 0.10, 0.33, 0.46, 0.07, 0.72
BRAIN_RADIUS = 0.83


@dataclass(frozen=True)
class Plane:
    half_size: tuple[float, float]  # of the head, as a share of half the picture
    floor: float  # the skull base, below which there is face and neck
    sella: tuple[float, float]
    ventricles: tuple[Ellipse, ...]
    cavities: tuple[Ellipse, ...]  # sinuses and airway
    neck: Ellipse | None


PLANES = {
    "axial": Plane(
        half_size=(0.72, 0.86),
        floor=2.0,
        sella=(0.0, -0.17),
        ventricles=((-0.11, 0.08, 0.07, 0.27, 0.2), (0.11, 0.08, 0.07, 0.27, -0.2)),
        cavities=((-0.12, -0.88, 0.1, 0.04, -0.15), (0.12, -0.88, 0.1, 0.04, 0.15)),
        neck=None,
    ),
    "coronal": Plane(
        half_size=(0.74, 0.82),
        floor=0.5,
        sella=(0.0, 0.27),
        ventricles=((-0.11, -0.17, 0.13, 0.06, 0.6), (0.11, -0.17, 0.13, 0.06, -0.6)),
        cavities=((0.0, 0.68, 0.15, 0.09, 0.0), (0.0, 0.98, 0.09, 0.1, 0.0)),
        neck=(0.0, 0.95, 0.66, 0.7, 0.0),
    ),
    "sagittal": Plane(
        half_size=(0.86, 0.78),
        floor=0.5,
        sella=(-0.12, 0.26),
        ventricles=((0.02, -0.16, 0.3, 0.06, 0.1), (0.3, 0.3, 0.04, 0.09, -0.3)),
        cavities=((-0.36, 0.6, 0.15, 0.08, -0.2), (-0.2, 0.92, 0.06, 0.2, 0.1)),
        neck=(0.05, 0.95, 0.6, 0.7, 0.0),
    ),
}


class Head:
    """One patient: anatomy, lesion, pose and scanner, all drawn once from `rng`."""

    def __init__(self, label: str, size: int, rng: np.random.Generator) -> None:
        self.label, self.size, self.rng = label, size, rng
        self.plane_name = str(rng.choice(list(PLANES), p=[0.5, 0.25, 0.25]))
        self.plane = PLANES[self.plane_name]
        self.folds = self._texture(int(rng.integers(15, 21)))
        self.tissue = self._texture(22)
        self.lobes = self._texture(10)
        self.bias = 1 + 0.07 * self._texture(3)[0]
        self.ventricle_scale = rng.uniform(0.7, 1.35)
        self.scalp = rng.uniform(0.05, 0.085)
        self.gain, self.noise = rng.uniform(0.85, 1.0), rng.uniform(0.006, 0.014)
        self.lesion_scale = rng.uniform(0.85, 1.15)
        # Gliomas and meningiomas lie in this direction from the centre, and never below the skull base.
        self.bearing = rng.uniform(0, 2 * np.pi) if self.plane.neck is None else -rng.uniform(0.1, 3.0)
        self.x, self.y = self._pose()

    def slice(self, depth: float) -> tuple[Pixels, Mask]:
        """The picture and the lesion's mask at `depth`, from -1 to 1 with the lesion's centre at 0."""
        image, brain = self._healthy(depth)
        lesion = self._add_lesion(image, brain, depth, 1 - 0.14 * depth**2)
        return self._scanned(image), lesion > 0.5

    def volume(self, count: int = 20) -> tuple[Pixels, Mask]:
        """Slices through the whole head, and their masks. The lesion is in about a fifth of them."""
        centre, reach = self.rng.uniform(-0.4, 0.4), self.rng.uniform(0.16, 0.24)
        x, y, images, masks = self.x, self.y, [], []
        for height in np.linspace(-0.95, 0.95, count).tolist():
            width = float(1 - height**2) ** 0.3
            self.x, self.y = x / width, y / width
            image, brain = self._healthy(3 * height)
            lesion, inside = np.zeros_like(image), 1 - ((height - centre) / reach) ** 2
            if inside > 0:
                lesion = self._add_lesion(image, brain, 3 * height, inside**0.3)
            images.append(self._scanned(image))
            masks.append(lesion > 0.5)
        self.x, self.y = x, y
        return np.stack(images), np.stack(masks)

    def _scanned(self, image: Field) -> Pixels:
        signal = cv2.GaussianBlur(image * self.bias * self.gain, (0, 0), self.size / 256)
        real, imaginary = self.noise * self.rng.standard_normal((2, *signal.shape), dtype=np.float32)
        magnitude = np.hypot(signal + real, imaginary)  # MRI noise is Rician
        return np.clip(255 * magnitude, 0, 255).astype(np.uint8)

    def _texture(self, cells: int) -> Field:
        """Two smooth random fields of about unit variance, for `_at` to blend."""
        coarse = self.rng.standard_normal((2, cells, cells), dtype=np.float32)
        shape = (self.size, self.size)
        return np.stack([cv2.resize(field, shape, interpolation=cv2.INTER_CUBIC) for field in coarse])

    def _pose(self) -> tuple[Field, Field]:
        """Every pixel's position in head units, after a shift, a tilt and a smooth deformation."""
        rng = self.rng
        axis = np.linspace(-1, 1, self.size, dtype=np.float32)
        x, y = np.meshgrid(axis + rng.uniform(-0.04, 0.04), axis + rng.uniform(-0.04, 0.04))
        x, y = _turn(x, y, rng.uniform(-0.15, 0.15))
        width, height = (half * rng.uniform(0.92, 1.07) for half in self.plane.half_size)
        bend = 0.022 * self._texture(5)
        return x / width + bend[0], y / height + bend[1]

    def _inside(self, distance: Field, softness: float = 0.03) -> Field:
        """1 where a signed distance is negative and 0 where it is positive, with a soft edge."""
        return np.clip(0.5 - distance / softness, 0, 1)

    def _ellipse(self, shape: Ellipse, scale: float = 1.0) -> Field:
        """The approximate signed distance to an ellipse's outline."""
        centre_x, centre_y, width, height, tilt = shape
        x, y = _turn(self.x - centre_x, self.y - centre_y, tilt)
        return (np.hypot(x / width, y / height) - scale) * min(width, height)

    def _healthy(self, depth: float) -> tuple[Field, Field]:
        """The head without a lesion, and the extent of its brain."""
        plane, folds, tissue = self.plane, _at(self.folds, depth), _at(self.tissue, depth)
        radius = np.hypot(self.x, self.y) * (1 + 0.012 * depth)
        skin = radius - 1 if plane.neck is None else np.minimum(radius - 1, self._ellipse(plane.neck))
        dura = np.maximum(radius - BRAIN_RADIUS, self.y - plane.floor + 0.2 * self.x**2)
        brain = self._inside(dura)

        image = FAT * self._inside(skin) * (1 + 0.06 * tissue)
        _paint(image, self._inside(skin + self.scalp), 0.3 + 0.09 * tissue)  # muscle and marrow
        _paint(image, self._inside(dura - 0.075), BONE)
        for cavity in plane.cavities:
            _paint(image, self._inside(self._ellipse(cavity) + 0.015 * tissue), 0.02)

        # Sulci follow a random field's zero lines, and fade with distance from the surface.
        groove = np.abs(folds) + 5 * np.maximum(-dura - 0.2, 0)
        _paint(image, brain, WHITE_MATTER + 0.012 * tissue)
        _paint(image, brain * self._inside(np.minimum(groove - 0.65, -8 * dura - 0.5), 0.4), GREY_MATTER)
        _paint(image, brain * self._inside(groove - 0.12, 0.3), FLUID + 0.05)
        if self.plane_name != "sagittal":
            fissure = self._inside(np.abs(self.x + 0.006 * folds) - 0.008) * (np.abs(self.y) > 0.3)
            _paint(image, brain * fissure, FLUID + 0.05)
        for ventricle in plane.ventricles:
            outline = self._ellipse(ventricle, self.ventricle_scale * (1 + 0.1 * depth))
            _paint(image, self._inside(outline + 0.008 * folds), FLUID)
        return image, brain

    def _add_lesion(self, image: Field, brain: Field, depth: float, size: float) -> Field:
        """Paint this patient's lesion into `image`, and return its extent."""
        scale = self.lesion_scale * size
        lobes, tissue = _at(self.lobes, depth), _at(self.tissue, depth)
        along_x, along_y = float(np.cos(self.bearing)), float(np.sin(self.bearing))
        if self.label == "glioma":  # within the brain: an enhancing ring, a necrotic core, oedema around
            edge = self._ellipse((0.4 * along_x, 0.4 * along_y, 0.31, 0.27, self.bearing), scale)
            edge += 0.03 * lobes
            lesion: Field = brain * self._inside(edge)
            _paint(image, brain * self._inside(edge - 0.15 - 0.03 * lobes, 0.1), 0.2)
            _paint(image, lesion, 0.8 + 0.06 * tissue)
            _paint(image, brain * self._inside(edge + 0.075 + 0.012 * tissue), 0.12 + 0.03 * tissue)
        elif self.label == "meningioma":  # on the dura: smooth and evenly bright, with a dural tail
            centre = 0.68 * along_x, 0.68 * along_y
            edge = self._ellipse((*centre, 0.3, 0.34, self.bearing), scale) + 0.008 * lobes
            lesion = brain * self._inside(edge)
            rim = self._inside(BRAIN_RADIUS - 0.03 - np.hypot(self.x, self.y))
            _paint(image, brain * self._inside(edge - 0.025), FLUID + 0.1)
            _paint(image, brain * rim * self._inside(edge - 0.13, 0.15), 0.85)
            _paint(image, lesion, 0.97 + 0.012 * tissue)
        elif self.label == "pituitary":  # in the sella, with a smaller lobe growing upwards
            x, y = self.plane.sella
            body = self._ellipse((x, y, 0.25, 0.2, 0.0), scale)
            dome = self._ellipse((x, y - 0.15 * scale, 0.16, 0.17, 0.0), scale)
            lesion = self._inside(np.minimum(body, dome) + 0.008 * lobes)
            _paint(image, lesion, 0.82 + 0.035 * tissue)
        else:
            return np.zeros_like(image)
        return lesion


def _at(texture: Field, depth: float) -> Field:
    """A texture's cross-section at one depth."""
    return float(np.cos(0.7 * depth)) * texture[0] + float(np.sin(0.7 * depth)) * texture[1]


def _turn(x: Field, y: Field, angle: float) -> tuple[Field, Field]:
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    return cos * x + sin * y, cos * y - sin * x


def _paint(image: Field, cover: Field, value: Field | float) -> None:
    image += cover * (value - image)
