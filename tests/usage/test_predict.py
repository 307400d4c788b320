import csv
import io
import subprocess
import sys

import nibabel
import numpy as np
import pytest
from PIL import Image
from pydicom.dataset import Dataset as Dicom
from pydicom.uid import MRImageStorage, generate_uid
from toys import ABOUT, CLASSES, CPU, toy_square
from typer.testing import CliRunner

from tumorbench.cli import app
from tumorbench.datasets.layout import open_dataset
from tumorbench.store.pack import pack
from tumorbench.store.store import Store
from tumorbench.errors import UserError
from tumorbench.evaluation.scoring import score
from tumorbench.models.checkpoint import Checkpoint
from tumorbench.predict import Predictor
from tumorbench.settings.recipes import FRAMING, resolve
from tumorbench.training.job import Job
from tumorbench.training.loop import Sets


def scan(label, seed):
    """A toy slice with a bright rim, on a wide canvas."""
    disc = toy_square(label, np.random.default_rng(seed), 90).image
    y, x = np.mgrid[:90, :90]
    disc[abs(np.hypot(x - 45, y - 45) - 42) < 1.5] = 235
    return np.pad(disc, ((5, 15), (40, 20)))


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """Scans in class folders, their store, and a model trained on it."""
    root = tmp_path_factory.mktemp("lab")
    for seed in range(120):
        label = CLASSES[seed % 3]
        (root / "scans" / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(scan(label, seed)).save(root / "scans" / label / f"{seed:03}.png")
    run = resolve("lesion", "demo", size=48, epochs=10, batch_size=12, tta="mirror", masks=False)
    pack(open_dataset(root / "scans"), {}, CLASSES, FRAMING["demo"], ABOUT, root / "store")
    rows = np.arange(120)
    sets = Sets(rows[rows % 4 > 0], rows[rows % 4 == 0], rows)
    Job(run, 0, 0, sets).execute(Store.open(root / "store"), CPU, root / "work", root / "model")
    return root


@pytest.fixture(scope="module")
def predictor(lab):
    return Predictor(lab / "model", "cpu", demo=True)


def command(*arguments):
    result = CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)
    return result.exit_code, list(csv.DictReader(io.StringIO(result.stdout)))


def test_prediction_equals_evaluation_on_images_that_are_not_square(lab):
    rows = np.arange(120)
    evaluated = score(Checkpoint.load(lab / "model", CPU), "test", Store.open(lab / "store"), rows, rows)
    status, predicted = command("predict", lab / "model", lab / "scans", "--demo", "--device", "cpu")
    ours = np.array([[float(row[f"p_{name}"]) for name in CLASSES] for row in predicted])
    assert status == 0 and ours == pytest.approx(evaluated.filter(like="q_").to_numpy(), abs=1e-6)
    assert np.mean([row["prediction"] in row["file"] and row["prediction"] != "" for row in predicted]) > 0.9


def save_dicom(path, pixels, photometric):
    dicom = Dicom()
    dicom.SOPClassUID, dicom.SOPInstanceUID = MRImageStorage, generate_uid()
    dicom.set_pixel_data(pixels, photometric, 12)
    dicom.save_as(path, enforce_file_format=True)


def test_every_lossless_format_and_depth_gives_the_same_answer(predictor, tmp_path):
    image = scan("glioma", 500)
    deep = image.astype(np.uint16) * 16
    for suffix in ("png", "tif", "bmp"):
        Image.fromarray(image).save(tmp_path / f"8.{suffix}")
    for suffix in ("png", "tif"):
        Image.fromarray(deep).save(tmp_path / f"16.{suffix}")
    for mode in ("P", "RGB", "RGBA", "LA"):
        Image.fromarray(image).convert(mode).save(tmp_path / f"{mode}.png")
    Image.fromarray(image).save(tmp_path / "8.webp", lossless=True)
    Image.fromarray(image.astype(np.float32) / 7).save(tmp_path / "float.tif")
    save_dicom(tmp_path / "2.dcm", deep, "MONOCHROME2")
    save_dicom(tmp_path / "1.dcm", 4095 - deep, "MONOCHROME1")
    nibabel.save(nibabel.Nifti1Image(deep[::-1, ::-1].T[..., None], np.eye(4)), tmp_path / "slice.nii.gz")
    found = predictor.predict(tmp_path)
    assert len(found) == 14 and {one.label for one in found} == {"glioma"}
    assert np.ptp([list(one.probabilities.values()) for one in found], axis=0).max() < 0.005


def test_a_tagged_file_and_its_upright_twin_give_the_same_overlay_on_the_lesion(predictor, tmp_path):
    image, exif = scan("meningioma", 501), Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(image).save(tmp_path / "a.png")
    Image.fromarray(np.rot90(image)).save(tmp_path / "b.png", exif=exif)
    upright, tagged = predictor.stream([tmp_path], maps="auto")
    assert upright.overlay.shape == (*image.shape, 3) and (upright.overlay == tagged.overlay).all()
    colour = np.ptp(upright.overlay, axis=2).astype(float)
    assert colour[image == 240].mean() > 3 * colour[image != 240].mean()


def test_a_bad_file_loses_no_other_result_and_sets_the_exit_status(lab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("=1+1.png", "z.png"):
        Image.fromarray(scan("glioma", 502)).save(name)
    (tmp_path / "cut.png").write_bytes((tmp_path / "z.png").read_bytes()[:300])
    (tmp_path / "empty").mkdir()
    names = ["=1+1.png", "cut.png", "absent.png", "empty", "z.png"]
    status, rows = command("predict", lab / "model", *names, "--demo", "--maps", "maps")
    assert status == 1 and [row["file"] for row in rows] == ["'=1+1.png", *names[1:]]
    assert [row["status"] == "error" for row in rows] == [False, True, True, True, False]
    assert len(list((tmp_path / "maps").glob("*.png"))) == 2
    assert (tmp_path / "maps" / ".gitignore").read_text().endswith("*\n")


def test_an_unreadable_or_unlisted_file_in_a_folder_is_named(predictor, tmp_path, caplog):
    for name in ("a.png", "b.png"):
        Image.fromarray(scan("glioma", 502)).save(tmp_path / name)
    (tmp_path / "IM0001").symlink_to(tmp_path / "gone")
    assert [one.status == "error" for one in predictor.predict(tmp_path)] == [True, False, False]
    (tmp_path / "manifest.csv").write_text("path,label\na.png,glioma\n")
    assert len(predictor.predict(tmp_path)) == 1 and "b.png" in caplog.text


def test_a_volume_gives_a_row_for_each_slice_and_marks_its_ends(predictor, tmp_path):
    noise = np.random.default_rng(0).integers(4, size=(110, 150), dtype=np.uint8)
    slices = np.stack([0 * noise, scan("glioma", 503), scan("meningioma", 504), noise])
    nibabel.save(
        nibabel.Nifti1Image(slices[:, ::-1, ::-1].T.astype(np.int16), np.eye(4)), tmp_path / "head.nii"
    )
    found = predictor.predict(tmp_path / "head.nii")
    assert [(one.slice, one.label) for one in found] == list(enumerate([None, "glioma", "meningioma", None]))
    assert found[0].status == found[3].status == "unfamiliar"


def test_a_model_trained_on_phantoms_needs_the_demo_flag(lab):
    with pytest.raises(UserError, match="--demo"):
        Predictor(lab / "model")


def test_help_imports_nothing_heavy():
    script = "import sys, tumorbench.cli; print({'torch', 'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
