from importlib import reload
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from tumorbench.datasets.layout import open_dataset
from tumorbench.sources.catalog import load
from tumorbench.sources.named import phantom
from tumorbench.sources.phantoms import cohort as phantoms
from tumorbench.sources.phantoms import head


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return phantoms.generate(tmp_path_factory.mktemp("phantoms"), patients_per_class=6)


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*.*")}


def test_the_seed_fixes_every_byte(tmp_path):
    first, again, other = (
        contents(phantoms.generate(tmp_path / name, 2, 48, seed).root)
        for name, seed in (("first", 0), ("again", 0), ("other", 1))
    )
    assert first == again
    assert first[Path("images/0001.png")] != other[Path("images/0001.png")]


def test_the_manifest_leaks_some_patients_and_holds_out_others(dataset):
    table = dataset.table
    assert open_dataset(dataset.root).table.equals(table)
    assert table["label"].value_counts().to_dict() == dict.fromkeys(phantoms.CLASSES, 6 * 4 + 4)
    sides = (
        table[table["patient"] != ""]
        .groupby("patient")["split"]
        .agg(lambda side: "+".join(sorted(set(side))))
    )
    assert sides.value_counts().to_dict() == {"train": 16, "test": 4, "test+train": 4}


def test_masks_cover_bright_lesions(dataset):
    for row in dataset.table.index[dataset.table["patient"] != ""]:
        image, mask = dataset.image(row), dataset.mask(row)
        assert (mask is None) == (dataset.table["label"].iat[row] == "notumor")
        if mask is not None:
            assert 0.01 < mask.mean() < 0.15
            assert np.percentile(image[mask], 80) > 1.4 * np.median(image[image > 40])


def test_planted_copies_are_what_the_record_says(dataset):
    row_of = {path: row for row, path in enumerate(dataset.table["path"])}
    planted = pd.read_csv(dataset.root / "planted.csv")
    assert planted["edit"].value_counts().to_dict() == dict.fromkeys(phantoms.EDITS, 4)
    for copy in planted.itertuples():
        expected = ndimage.rotate(
            dataset.image(row_of[copy.original]).astype(float), copy.angle, reshape=False
        )
        expected = expected[:, ::-1] if copy.edit == "mirrored" else expected
        assert np.abs(dataset.image(row_of[copy.path]) - expected).mean() < 3
        assert dataset.table.iloc[row_of[copy.path]].tolist() == [copy.path, copy.label, "", "", "test"]
        assert set(dataset.table.loc[dataset.table["patient"] == copy.patient, "split"]) == {"train"}


def test_a_slice_is_closest_to_its_own_patient(dataset):
    patients = dataset.table["patient"].to_numpy()[:96]
    similarity = np.corrcoef([dataset.image(row).ravel() for row in range(96)]) - np.eye(96)
    assert (patients[similarity.argmax(axis=1)] == patients).all()
    assert similarity[patients[:, None] != patients].max() < 0.93


def test_cached_phantoms_are_remade_when_their_code_changes(tmp_path, monkeypatch, cache):
    made, generate = [], phantoms.generate
    with monkeypatch.context() as patch:
        patch.setattr(phantoms, "generate", lambda folder: made.append(generate(folder, 1, 32)))
        reload(phantom)
        assert load("phantom", None).root == load("phantom", None).root
        assert len(made) == 1
        (tmp_path / "head.py").write_text("# edited")
        patch.setattr(head, "__file__", str(tmp_path / "head.py"))
        reload(phantom)
        load("phantom", None)
    reload(phantom)
    assert len(made) == 2
