import os
import zipfile

import pytest

from tumorbench.datasets.bundle import open_bundle, write_bundle
from tumorbench.datasets.layout import open_dataset
from tumorbench.errors import UserError


def test_equal_content_gives_equal_bytes(tmp_path, write_images, zip_folder):
    folder = write_images(tmp_path / "set", ["Test/No Tumor/é.png", "Train/Glioma/1.png"])
    write_bundle(open_dataset(folder), tmp_path / "from folder.zip")
    os.utime(folder / "Train/Glioma/1.png", (1e9, 1e9))
    write_bundle(
        open_dataset(zip_folder(folder, tmp_path / "set.zip", "wrapper/")), tmp_path / "from zip.zip"
    )

    assert (tmp_path / "from folder.zip").read_bytes() == (tmp_path / "from zip.zip").read_bytes()
    assert open_bundle(tmp_path / "from zip.zip").table.to_numpy().tolist() == [
        ["Test/No Tumor/é.png", "notumor", "", "", "test"],
        ["Train/Glioma/1.png", "glioma", "", "", "train"],
    ]
    with zipfile.ZipFile(tmp_path / "from zip.zip") as bundle:
        assert {(entry.compress_type, entry.date_time[0]) for entry in bundle.infolist()} == {(0, 1980)}


def test_paths_outside_the_manifests_folder(tmp_path, write_images):
    write_images(tmp_path, ["up/x.png", "far/x.png", "lists/outside/0/x.png", "up/mask.png"])
    lines = ["../up/x.png,b,007,../up/mask.png", f'{tmp_path}/far/x.png,"a, b",8,', "outside/0/x.png,b,,"]
    (tmp_path / "lists/all.csv").write_text("\n".join(["path,label,patient,mask", *lines]))
    write_bundle(open_dataset(tmp_path / "lists/all.csv"), tmp_path / "bundle.zip")

    bundle = open_bundle(tmp_path / "bundle.zip")
    assert [bundle.image(row).max() for row in range(3)] == [0, 1, 2]
    assert bundle.mask(0).all()
    assert bundle.table[["label", "patient"]].to_numpy().tolist() == [["b", "007"], ["a, b", "8"], ["b", ""]]
    assert bundle.table["path"].iat[2] == "outside/0/x.png"


def test_unlabelled_images_survive(tmp_path, write_images):
    write_bundle(open_dataset(write_images(tmp_path / "set", [" a.png", "b.png"])), tmp_path / "bundle.zip")
    bundle = open_bundle(tmp_path / "bundle.zip")
    assert bundle.classes == [""]
    assert [bundle.image(row).max() for row in range(2)] == [0, 1]


def test_a_failure_leaves_nothing(tmp_path, write_images):
    dataset = open_dataset(write_images(tmp_path / "set", ["a/1.png", "b/2.png", "b/3.png"]))
    for row in (0, 2):
        dataset.file(row).unlink()
    with pytest.raises(UserError, match=r"(?s)1\.png.*3\.png"):
        write_bundle(dataset, tmp_path / "out/bundle.zip")
    assert not list((tmp_path / "out").iterdir())


def test_a_patients_other_ids_survive(tmp_path, write_dicom, picture):
    write_dicom(tmp_path / "set/a/P1/1.dcm", picture, PatientID="H1")
    write_dicom(tmp_path / "set/b/P2/1.dcm", picture, PatientID="H2")
    write_bundle(open_dataset(tmp_path / "set"), tmp_path / "bundle.zip")
    assert open_bundle(tmp_path / "bundle.zip").identities.aliases == {"P1": ["H1"], "P2": ["H2"]}
