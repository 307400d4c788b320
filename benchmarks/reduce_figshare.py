"""Make the reduced copy of Figshare that docs/results.md describes, from the published files."""

import io
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import cv2
import h5py
import numpy as np
import pandas as pd
import typer
from matplotlib import colormaps
from matplotlib.colors import Normalize
from PIL import Image

from tumorbench.datasets.listing import is_zip, open_zip
from tumorbench.formats.images import File
from tumorbench.outputs import keep_out_of_git
from tumorbench.sources.cache import cache_folder
from tumorbench.sources.catalog import locate
from tumorbench.sources.named import figshare

SIZE, QUALITY = (256, 256), 80


def slices(place: File) -> Iterator[File]:
    """The numbered .mat files in a folder or a zip, at any depth."""
    if place.is_dir():
        for child in place.iterdir():
            yield from slices(child)
    elif is_zip(place.name):
        yield from slices(open_zip(place))
    elif re.fullmatch(r"\d+\.mat", place.name):
        yield place


def reduce(file: File, out: Path) -> dict[str, str]:
    """Write one slice's image and mask, and return its row of the manifest."""
    _, mask, label, patient = figshare.read_slice(file)
    # That reader rounds to 8 bits. Matplotlib's grey map rounds otherwise, so it needs the raw values.
    with h5py.File(io.BytesIO(file.read_bytes())) as content:
        raw = content["cjdata/image"][()].T.astype(np.float64)
    grey = colormaps["gray"](Normalize()(raw), bytes=True)[..., 0]
    image, area = (cv2.resize(x, SIZE, interpolation=cv2.INTER_AREA) for x in (grey, mask.astype(np.float32)))
    row = {
        "path": f"images/{file.stem}.jpg",
        "label": label,
        "patient": patient,
        "mask": f"masks/{file.stem}.png",
    }
    Image.fromarray(image).save(out / row["path"], quality=QUALITY, optimize=True)
    Image.fromarray(area >= 0.5).save(out / row["mask"], optimize=True)
    return row


def compare(table: pd.DataFrame, out: Path, other: Path) -> None:
    images = sum((out / name).read_bytes() == (other / name).read_bytes() for name in table["path"])
    masks = sum(np.array_equal(Image.open(out / name), Image.open(other / name)) for name in table["mask"])
    rows = len(table.merge(pd.read_csv(other / "manifest.csv", dtype=str)))
    print(f"Equal in {other}: {images} images by bytes, {masks} masks by pixels, {rows} rows of the manifest")


def main(
    source: Annotated[
        str, typer.Argument(help="A folder or zip of the .mat files, or figshare to download.")
    ],
    out: Annotated[Path, typer.Argument(help="A new folder.")],
    against: Annotated[Path | None, typer.Option(help="Another reduced copy to compare with.")] = None,
) -> None:
    if out.exists():
        sys.exit(f"{out} exists. Name a new folder.")
    places = [Path(source)]
    if source == "figshare":
        locate(source)  # downloads and checks the archives
        places = [cache_folder() / archive for archive in figshare.SOURCE.archives]
    files = {int(file.stem): file for place in places if place.exists() for file in slices(place)}
    if not files:
        sys.exit(f"{source} holds no numbered .mat file.")
    keep_out_of_git(out)
    for name in ("images", "masks"):
        (out / name).mkdir()
    table = pd.DataFrame(reduce(files[number], out) for number in sorted(files))
    table.to_csv(out / "manifest.csv", index=False, lineterminator="\n")
    print(f"Wrote {len(table)} slices to {out}")
    if against:
        compare(table, out, against)


if __name__ == "__main__":
    typer.run(main)
