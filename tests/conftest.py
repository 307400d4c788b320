import os
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage

# The tests run in two processes, each with one thread.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["DVC_NO_ANALYTICS"] = "1"
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each of the many stages would compile our code again
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
for role in ("AUTHOR", "COMMITTER"):
    os.environ[f"GIT_{role}_NAME"] = "tumorbench tests"
    os.environ[f"GIT_{role}_EMAIL"] = "tests@example.org"


def pytest_collection_modifyitems(items):
    """The slow files go first, so that both processes end together."""
    items.sort(key=lambda item: item.path.parent.name != "pipeline")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["TUMORBENCH_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    from toys import toy_store

    return toy_store(tmp_path_factory.mktemp("toy") / "store")


@pytest.fixture(scope="session")
def toy_lesion(toy, tmp_path_factory):
    """The folder of a lesion model that has learnt the toy store."""
    from toys import toy_run, trained

    return trained(
        toy_run("lesion", size=64, epochs=16, tta="mirror"), toy, tmp_path_factory.mktemp("lesion")
    )


@pytest.fixture(scope="session")
def toy_scan_models(tmp_path_factory):
    """The folders of lesion models that have learnt the toy scans, by whether those had masks."""
    from toys import toy_run, toy_scans, trained

    run, folders = toy_run("lesion", size=64, batch_size=24), {}
    for masks in (False, True):
        folder = tmp_path_factory.mktemp("scans")
        folders[masks] = trained(
            run.changed(masks=masks, epochs=4 if masks else 10), toy_scans(folder / "store", masks), folder
        )
    return folders


@pytest.fixture
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("TUMORBENCH_CACHE", str(folder))
    return folder


@pytest.fixture
def real_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the public datasets in ../shared/data")
    return folder


@pytest.fixture
def picture():
    """Not square, without symmetry, and with every grey level."""
    return np.random.default_rng(0).permutation(np.arange(24 * 32) % 256).reshape(24, 32).astype(np.uint8)


@pytest.fixture
def write_images():
    """Write a flat 8 x 6 picture under each name, whose grey level is its position in `names`."""

    def write(folder, names):
        for level, name in enumerate(names):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("L", (8, 6), level).save(folder / name, "PNG")
        return folder

    return write


@pytest.fixture
def zip_folder():
    def pack(folder, target, prefix=""):
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
            for file in sorted(folder.rglob("*"), reverse=True):
                archive.write(file, prefix + file.relative_to(folder).as_posix())
        return target

    return pack


@pytest.fixture
def write_dicom():
    def write(path, values, photometric="MONOCHROME2", **tags):
        scan = Dataset()
        scan.file_meta = FileMetaDataset()
        scan.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        scan.SOPClassUID = MRImageStorage
        scan.set_pixel_data(values, photometric, 8 * values.itemsize)
        for name, value in tags.items():
            setattr(scan, name, value)
        path.parent.mkdir(parents=True, exist_ok=True)
        scan.save_as(path, enforce_file_format=True)
        return path

    return write
