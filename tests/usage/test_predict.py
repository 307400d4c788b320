import csv
import io
import shutil
import subprocess
import sys
import tracemalloc
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pytest
import torch
from PIL import Image
from pydicom.dataset import Dataset as Dicom
from pydicom.uid import MRImageStorage, generate_uid
from toys import ABOUT, CLASSES, CPU, toy_square
from typer.testing import CliRunner

from tumorbench.cli import app
from tumorbench.datasets.layout import open_dataset
from tumorbench.errors import UserError
from tumorbench.models.checkpoint import Checkpoint
from tumorbench.predict import Predictor
from tumorbench.scaffold import init
from tumorbench.settings.recipes import FRAMING
from tumorbench.settings.resolve import resolve
from tumorbench.store.pack import pack
from tumorbench.store.store import Store
from tumorbench.training.job import Job, Sets
from tumorbench.training.train import train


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
    train(Job(run, 0, 0, sets), Store.load(root / "store"), CPU, root / "work", root / "model")
    return root


@pytest.fixture(scope="module")
def predictor(lab):
    return Predictor(lab / "model", "cpu", demo=True)


def command(*arguments):
    result = CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)
    return result.exit_code, list(csv.DictReader(io.StringIO(result.stdout)))


def test_prediction_equals_evaluation_on_images_that_are_not_square(lab):
    rows = np.arange(120)
    evaluated = Checkpoint.load(lab / "model", CPU).predict(Store.load(lab / "store").images, rows)
    status, predicted = command("predict", lab / "model", lab / "scans", "--demo", "--device", "cpu")
    ours = np.array([[float(row[f"p_{name}"]) for name in CLASSES] for row in predicted])
    assert status == 0 and ours == pytest.approx(evaluated.calibrated, abs=1e-6)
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


@pytest.mark.parametrize("slices", [False, True])
def test_a_flat_picture_has_no_slice_number(predictor, tmp_path, slices):
    Image.fromarray(scan("glioma", 503)).save(tmp_path / "a.png")
    (found,) = predictor.predict(tmp_path / "a.png", slices=slices)
    assert (found.slice, found.label) == (None, "glioma")


def test_a_volume_gives_a_row_for_each_slice_and_marks_its_ends(predictor, tmp_path):
    noise = np.random.default_rng(0).integers(4, size=(110, 150), dtype=np.uint8)
    slices = np.stack([0 * noise, scan("glioma", 503), scan("meningioma", 504), noise])
    nibabel.save(
        nibabel.Nifti1Image(slices[:, ::-1, ::-1].T.astype(np.int16), np.eye(4)), tmp_path / "head.nii"
    )
    found = predictor.predict(tmp_path / "head.nii", slices=True)
    assert [(one.slice, one.label) for one in found] == list(enumerate([None, "glioma", "meningioma", None]))
    assert found[0].status == found[3].status == "unfamiliar"


@pytest.mark.parametrize(
    ("verdict", "warning"), [(True, ""), (False, "did not beat controls"), (None, "no masks to check")]
)
def test_maps_use_the_method_chosen_on_validation_and_say_if_it_was_no_good(lab, verdict, warning, caplog):
    predictor, scans = Predictor(lab / "model", "cpu", demo=True), [lab / "scans" / "glioma" / "000.png"]
    choice = predictor.card.heat_map.model_copy(
        update={"method": "layercam-early", "beats_controls": verdict}
    )
    card = predictor.card.model_copy(update={"heat_map": choice})
    predictor.checkpoint = replace(predictor.checkpoint, card=card)
    automatic = next(predictor.stream(scans, "auto")).overlay
    assert warning in caplog.text and bool(caplog.text) == bool(warning)
    chosen, other = (next(predictor.stream(scans, method)).overlay for method in (choice.method, "evidence"))
    assert (automatic == chosen).all() and (automatic != other).any()


def test_an_output_that_is_not_finite_is_an_error_and_no_answer(lab):
    predictor = Predictor(lab / "model", "cpu", demo=True)
    with torch.no_grad():
        predictor.checkpoint.model.evidence_layer.weight.fill_(3e38)
    (found,) = predictor.stream([lab / "scans" / "glioma" / "000.png"], "auto")
    assert (found.status, found.label, found.probabilities, found.overlay) == ("error", None, {}, None)


def test_the_memory_for_maps_grows_by_little_more_than_a_stacks_own_pixels(predictor, tmp_path):
    def peak(count):
        first, *others = [Image.fromarray(scan("glioma", 1)).resize((400, 400))] * count
        first.save(tmp_path / "stack.tif", save_all=True, append_images=others, compression="tiff_deflate")
        tracemalloc.start()
        assert sum(1 for _ in predictor.stream([tmp_path / "stack.tif"], "auto", slices=True)) == count
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(200) - peak(40) < 2.5 * 160 * 400**2


def test_thousands_of_wrong_paths_get_a_row_each_but_a_short_message(lab, tmp_path):
    (tmp_path / "list.csv").write_text("path,label\n" + "".join(f"{n}.png,glioma\n" for n in range(2000)))
    result = CliRunner().invoke(app, ["predict", str(lab / "model"), str(tmp_path / "list.csv"), "--demo"])
    assert result.exit_code == 1 and result.stdout.count(",,error,") == 2000
    assert len(result.stderr.splitlines()) < 60 and "1,950 more" in result.stderr
    with pytest.raises(UserError, match="1,950 more") as error:
        open_dataset(tmp_path / "list.csv")
    assert len(str(error.value).splitlines()) < 60


def test_maps_are_not_written_into_the_data(lab):
    with pytest.raises(UserError, match="only read"):
        command(
            "predict", lab / "model", lab / "scans", "--demo", "--maps", lab / "scans" / "glioma" / "maps"
        )
    assert not (lab / "scans" / "glioma" / "maps").exists()
    (lab / "list.csv").write_text("path\nscans/glioma/000.png\n")
    with pytest.raises(UserError, match="only read"):
        command("predict", lab / "model", lab / "list.csv", "--demo", "--maps", lab / "scans/glioma/maps")


def test_overlays_beside_the_classes_never_become_one(lab, tmp_path):
    shutil.copytree(lab / "scans", tmp_path / "scans")
    command(
        "predict",
        lab / "model",
        tmp_path / "scans/glioma/000.png",
        "--demo",
        "--maps",
        tmp_path / "scans/maps",
    )
    assert len(list((tmp_path / "scans/maps").glob("*.png"))) == 1
    assert open_dataset(tmp_path / "scans").classes == CLASSES


def test_a_study_whose_model_code_is_not_the_installed_one_gets_a_warning(lab, tmp_path, monkeypatch, caplog):
    init(tmp_path / "study")
    monkeypatch.chdir(tmp_path / "study")
    shutil.copytree(lab / "model", "artifacts/train/vit-42")
    for edit, warned in (("", False), ("# edited", True)):
        with Path("src/tumorbench/models/evidence.py").open("a") as file:
            file.write(edit)
        command("predict", "vit", lab / "scans/glioma/000.png", "--demo")
        assert ("PYTHONPATH" in caplog.text) == warned


def test_export_overwrites_nothing(lab, tmp_path):
    (tmp_path / "mine.onnx").write_text("a month's work")
    with pytest.raises(UserError, match="exists already"):
        command("export", lab / "model", tmp_path / "mine.onnx")
    assert (tmp_path / "mine.onnx").read_text() == "a month's work"


def test_an_audit_replaces_only_its_own_untouched_files_and_stays_out_of_what_it_reads(lab, tmp_path):
    data, other, out = lab / "scans" / "glioma", lab / "scans" / "notumor", tmp_path / "audit"
    assert [command("audit", data, "--out", out)[0] for _ in range(2)] == [0, 0]
    with (out / "images.csv").open("a") as file:
        file.write("my notes\n")
    with pytest.raises(UserError, match="would be lost"):
        command("audit", data, "--out", out)
    assert (out / "images.csv").read_text().endswith("my notes\n")
    for option in ("--against", "--reference"):
        with pytest.raises(UserError, match="only read"):
            command("audit", data, option, other, "--out", other / "audit")


def test_a_model_trained_on_phantoms_needs_the_demo_flag(lab):
    with pytest.raises(UserError, match="--demo"):
        Predictor(lab / "model")


def test_help_imports_nothing_heavy():
    script = "import sys, tumorbench.cli; print({'torch', 'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
