"""Turn one file into 8-bit grey pixels."""

import io
import zipfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

File = Path | zipfile.Path
Pixels = NDArray[np.uint8]
Mask = NDArray[np.bool_]


def read_image(file: File) -> Pixels:
    return np.asarray(Image.open(io.BytesIO(file.read_bytes())).convert("L"))


def read_mask(file: File) -> Mask:
    return read_image(file) > 127
