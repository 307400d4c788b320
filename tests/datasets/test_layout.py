import time
import zipfile

import pytest
from PIL import Image

from tumorbench.datasets import listing
from tumorbench.datasets.layout import open_dataset
from tumorbench.datasets.names import merge_labels, normalise_label
from tumorbench.errors import UserError
from tumorbench.formats.images import read_image
from tumorbench.predict.inputs import find


def rows(dataset, *columns):
    return list(dataset.table[list(columns)].itertuples(index=False, name=None))


@pytest.mark.parametrize(
    ("text", "label"),
    [
        *[(text, "notumor") for text in ("no_tumor", "No Tumor", "NO-TUMOUR", " notumor ")],
        *[(text, "glioma") for text in ("glioma_tumor", "Glioma.", "Gliomas")],
        ("Pituitary Tumour", "pituitary"),
        ("Low-grade  glioma", "Low-grade glioma"),
        ("Me\u0301tastase", "Métastase"),
        ("tumor", "tumor"),
    ],
)
def test_class_names(text, label):
    assert normalise_label(text) == label


def test_spellings_merge_but_different_classes_do_not():
    assert merge_labels(["high_grade", "High Grade", "high-grade"]) == ["High Grade"] * 3
    distinct = ["IDH+", "IDH-", "IDH", "1-2", "12", "1", "-1", "胶质瘤", "脑膜瘤"]
    assert merge_labels(distinct) == distinct


@pytest.mark.parametrize("form", ["folder", "zip", "wrapped zip", "zip in a zip"])
def test_ordinary_variation_changes_nothing(tmp_path, write_images, zip_folder, form, caplog):
    truth = [
        ("Testing/No Tumor/c.jpeg", "notumor", "test"),
        ("Testing/glioma/é (1).JPG", "glioma", "test"),
        ("Train/glioma_tumor/a b.PNG", "glioma", "train"),
        ("Train/no_tumor/b.png", "notumor", "train"),
        ("val/Glioma/d.png", "glioma", "val"),
        ("val/notumor/e.png", "notumor", "val"),
    ]
    litter = [
        "__MACOSX/Train/x/._a.png",
        "Train/no_tumor/._b.png",
        ".DS_Store",
        "Train/.ipynb_checkpoints/b.png",
    ]
    path = write_images(tmp_path / "set", [row[0] for row in truth] + litter + ["val/Glioma/Thumbs.db"])
    (path / "README.txt").write_text("anything")
    if form != "folder":
        (tmp_path / "outer").mkdir()
        path = zip_folder(path, tmp_path / "outer" / "set.zip", "" if form == "zip" else "My scans/v2/")
    if form == "zip in a zip":
        path = zip_folder(tmp_path / "outer", tmp_path / "outer.zip", "record/")

    dataset = open_dataset(path)
    assert rows(dataset, "path", "label", "split") == truth
    assert list(dataset.decode(lambda row, slices: slices.images[0, 0, 0], "")) == list(range(6))
    assert not caplog.text


@pytest.mark.parametrize(
    "truth",
    [
        [("a/1.png", "a", "", ""), ("b/1.png", "b", "", "")],
        [("a/test/1.png", "a", "", "test"), ("b/train/1.png", "b", "", "train")],
        [("a/007/t1/1.png", "a", "007", ""), ("b/8/1.png", "b", "8", "")],
        [("a/images/1.png", "a", "", ""), ("b/images/1.png", "b", "", "")],
        [("test/1.png", "", "", "test"), ("train/1.png", "", "", "train")],
        [("1.png", "", "", ""), ("2.png", "", "", "")],
    ],
)
def test_folder_layouts(tmp_path, write_images, truth):
    write_images(tmp_path, [row[0] for row in truth])
    assert rows(open_dataset(tmp_path), "path", "label", "patient", "split") == truth


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a/1.png", "b/2.png", "3.png", "4.png"], "no class folder.*\n  3.png\n  4.png"),
        (
            ["train/a/1.png", "test/a/2.png", "extra/a/3.png"],
            "no train, val or test folder.*\n  extra/a/3.png",
        ),
        (["images/1.png", "masks/2.png"], "look like masks.*\n  masks/2.png"),
        (["a/1.png", "a/1_mask.png", "a/1_mask_1.png", "b/1.png"], "look like masks.*\n  a/1_mask_1.png$"),
        ([], "holds no JPEG"),
    ],
)
def test_unclear_layouts_are_refused(tmp_path, write_images, names, message):
    with pytest.raises(UserError, match=message):
        open_dataset(write_images(tmp_path, names))


@pytest.mark.parametrize("emptied", [False, True])
def test_a_class_missing_from_one_split_moves_no_label(tmp_path, write_images, emptied, caplog):
    write_images(
        tmp_path, ["train/a/1.png", "train/b/1.png", "train/c/1.png", "test/a/1.png", "test/c/1.png"]
    )
    if emptied:
        (tmp_path / "test" / "b").mkdir()
    dataset = open_dataset(tmp_path)
    assert dataset.classes == ["a", "b", "c"]
    assert list(dataset.table["label"]) == ["a", "c", "a", "b", "c"]
    assert "b in test" in caplog.text


def test_nothing_is_left_out_silently(tmp_path, write_images, caplog):
    write_images(tmp_path, ["a/1.png", "b/1.png", "c/1.heic"])
    assert open_dataset(tmp_path).classes == ["a", "b"]
    assert "no image of a known format: c/1.heic" in caplog.text
    assert f"Folders without images in {tmp_path}: c/" in caplog.text


def test_linked_folders_are_followed_once(tmp_path, write_images):
    write_images(tmp_path, ["set/a/1.png", "elsewhere/1.png"])
    (tmp_path / "set/b").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "set/a/loop").symlink_to(tmp_path / "set")
    assert list(open_dataset(tmp_path / "set").table["path"]) == ["a/1.png", "b/1.png"]


def test_dicom_is_found_without_an_extension_and_gives_the_patient(
    tmp_path, picture, write_dicom, zip_folder
):
    write_dicom(tmp_path / "set/a/series1/IM0001", picture, PatientID="0042")
    write_dicom(tmp_path / "set/b/series2/1.2.840.5", picture, PatientID="43")
    write_dicom(tmp_path / "set/DICOMDIR", picture)
    for path in (tmp_path / "set", zip_folder(tmp_path / "set", tmp_path / "set.zip")):
        dataset = open_dataset(path)
        assert rows(dataset, "label", "patient") == [("a", "0042"), ("b", "43")]
        assert (dataset.image(1) == picture).all()


def test_a_zip_with_backslashes(tmp_path, write_images):
    write_images(tmp_path, ["0.png", "1.png"])
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr("set\\a\\0.png", (tmp_path / "0.png").read_bytes())
        archive.writestr("set\\b\\1.png", (tmp_path / "1.png").read_bytes())
    dataset = open_dataset(tmp_path / "set.zip")
    assert rows(dataset, "path", "label") == [("a/0.png", "a"), ("b/1.png", "b")]
    assert dataset.image(1).max() == 1


def test_bad_archives(tmp_path, monkeypatch):
    path = tmp_path / "set.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("../a.png", bytes(5000))
    with pytest.raises(UserError, match=r"point outside it.*\n  \.\./a\.png"):
        open_dataset(path)
    monkeypatch.setattr(listing, "MAX_UNPACKED_BYTES", 4999)
    with pytest.raises(UserError, match="the limit is"):
        open_dataset(path)
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(UserError, match="cannot be opened as a zip"):
        open_dataset(path)
    with pytest.raises(UserError, match="does not exist"):
        open_dataset(tmp_path / "absent")
    assert list(tmp_path.iterdir()) == [path]


def test_decoding_names_every_fault_at_once(tmp_path, write_images):
    write_images(tmp_path, ["0.png", "1.png", "2.png", "3.png", "4.png", "m.png"])
    for name in ("1.png", "4.png"):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:45])
    Image.new("L", (6, 8)).save(tmp_path / "turned.png")
    lines = ["path,label,mask", "0.png,a,m.png", "1.png,a,", "2.png,b,", "3.png,b,turned.png", "4.png,b,"]
    (tmp_path / "list.csv").write_text("\n".join(lines))
    done = []
    with pytest.raises(UserError) as error:
        done.extend(open_dataset(tmp_path / "list.csv").decode(lambda row, _: row, ""))
    first, second, third = str(error.value).splitlines()[1:]
    assert "1.png" in first and "4.png" in third
    assert "turned.png: this mask is 6 x 8, but its image 3.png is 8 x 6" in second
    assert done == [0]


def test_decoding_is_ordered_and_runs_only_a_little_ahead(tmp_path, write_images):
    dataset = open_dataset(write_images(tmp_path, [f"{number:03d}.png" for number in range(100)]))
    started = []

    def work(row, slices):
        started.append(row)
        time.sleep(0.1 if row == 0 else 0)
        return row, slices.images[0, 0, 0]

    results = dataset.decode(work, "")
    assert next(results) == (0, 0)
    assert len(started) <= 32
    assert list(results) == [(row, row) for row in range(1, 100)]


def test_finding_images_to_predict(tmp_path, write_images, zip_folder):
    names = ["one.png", "set/a.png", "set/sub/b.png", "listed/c.png", "listed/mask.png", "set/._a.png"]
    write_images(tmp_path, names)
    (tmp_path / "listed/manifest.csv").write_text("path,mask\nc.png,mask.png\n")
    paths = [
        "one.png",
        "set",
        zip_folder(tmp_path / "set", tmp_path / "s.zip"),
        "listed",
        "listed/manifest.csv",
    ]
    everything = find([tmp_path / path for path in [*paths, "absent.png"]], series=[])
    *found, absent = (root / item.file for root, item in everything)
    assert [read_image(file).max() for file in found] == [0, 1, 2, 1, 2, 3, 3]
    with pytest.raises(UserError, match=r"absent\.png: there is no such file"):
        read_image(absent)
