"""How often a checkpoint marks pictures that are not brain MRI. Needs scikit-image."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import pydicom
import skimage.data
import typer
from matplotlib.figure import Figure
from PIL import Image

from tumorbench.arrays import Pixels
from tumorbench.formats.images import read_image, stored_frames
from tumorbench.formats.pixels import to_eight_bits
from tumorbench.predict import Predictor

SAMPLES = Path(skimage.data.__file__).parent
MEDICAL = ("retina", "microaneurysms", "ihc", "cell", "phantom")


def views(image: Pixels, random: np.random.Generator, count: int) -> Iterator[Pixels]:
    """The picture, and random crops of it."""
    yield image
    for _ in range(count - 1):
        height, width = (np.array(image.shape) * random.uniform(0.5, 1, 2)).astype(int)
        top, left = random.integers(np.array(image.shape) - (height, width) + 1)
        yield image[top : top + height, left : left + width]


def chart(random: np.random.Generator, number: int) -> Pixels:
    figure = Figure(figsize=(4, 3), facecolor="white" if number % 2 else "black")
    axes, values = figure.subplots(), random.random((2, 12))
    [lambda: axes.plot(*values), lambda: axes.bar(range(12), values[0]), lambda: axes.pie(values[0])][
        number % 3
    ]()
    with tempfile.NamedTemporaryFile(suffix=".png") as file:
        figure.savefig(file.name)
        return read_image(Path(file.name))


def scalp_cap(random: np.random.Generator) -> Pixels:
    """A made-up last slice of a volume: a blurred patch of scalp, in scanner noise."""
    patch = np.zeros((256, 256), np.float32)
    cv2.ellipse(patch, (128, 128), random.integers(8, 45, 2).tolist(), 0, 0, 360, random.uniform(20, 200), -1)
    noisy = np.abs(cv2.GaussianBlur(patch, (0, 0), 5) + random.normal(0, 4, patch.shape))
    return noisy.clip(0, 255).astype(np.uint8)


def pictures(seed: int) -> dict[str, list[Pixels]]:
    random = np.random.default_rng(seed)
    files = sorted(file for file in SAMPLES.iterdir() if file.suffix in (".png", ".jpg"))
    dicoms = Path(pydicom.__file__).parent / "data" / "test_files"
    noise = [random.integers(256, size=(side, side), dtype=np.uint8) for side in random.integers(16, 512, 20)]

    def cropped(chosen: list[Path], count: int) -> list[Pixels]:
        firsts = (to_eight_bits(next(stored_frames(file, [0], as_mask=False))) for file in chosen)
        return [view for first in firsts for view in views(first, random, count)]

    return {
        "photos": cropped([file for file in files if file.stem not in MEDICAL], 5),
        "charts": [chart(random, number) for number in range(24)],
        "noise": noise,
        "blanks": [np.full((256, 256), grey, np.uint8) for grey in (0, 1, 128, 255)],
        "made-up end slices": [scalp_cap(random) for _ in range(20)],
        "CT": cropped(
            [dicoms / name for name in ("CT_small.dcm", "693_J2KI.dcm", "J2K_pixelrep_mismatch.dcm")], 4
        ),
        "MRI of other parts": cropped([dicoms / "MR_small.dcm", dicoms / "examples_overlay.dcm"], 4),
        "ultrasound": cropped([dicoms / "examples_palette.dcm", dicoms / "examples_rgb_color.dcm"], 4),
        "retina, microscopy, CT phantom": cropped([file for file in files if file.stem in MEDICAL], 4),
    }


def main(checkpoint: Path, seed: int = 1) -> None:
    predictor = Predictor(checkpoint, demo=True)
    for kind, images in pictures(seed).items():
        with tempfile.TemporaryDirectory() as folder:
            for number, image in enumerate(images):
                Image.fromarray(image).save(Path(folder) / f"{number:03}.png", compress_level=0)
            marked = sum(found.status == "unfamiliar" for found in predictor.predict(folder))
        print(f"{kind}: {marked} of {len(images)} marked")


if __name__ == "__main__":
    typer.run(main)
