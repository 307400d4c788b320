"""`tumorbench split`, and its manifest given back."""

from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
from hospital import write_hospital

from tumorbench import paths
from tumorbench.audit.run import audit
from tumorbench.datasets.bundle import open_bundle, write_bundle
from tumorbench.datasets.layout import open_dataset
from tumorbench.datasets.locations import Locations
from tumorbench.datasets.subgroups import Subgroups
from tumorbench.errors import UserError
from tumorbench.sources.phantoms.cohort import generate
from tumorbench.split_table import SplitTable
from tumorbench.splitting.assign import make_split
from tumorbench.splitting.settings import Splitting
from tumorbench.store.corrections import Corrections


def split_of(source, study, **settings):
    """What the stages up to `split` do."""
    study.mkdir()
    with chdir(study):
        dataset = open_dataset(source)
        write_bundle(dataset, paths.BUNDLE)
        Locations.of(dataset, is_download=False).save(paths.LOCATIONS)
        Subgroups.of(dataset, []).save(paths.SUBGROUPS)
        Corrections().save(paths.CORRECTIONS)
        (found := audit(bundle := open_bundle(paths.BUNDLE))).save(paths.AUDIT)
        split = make_split(bundle, found, Splitting(**{"kind": "grouped"} | settings), False)
        split.save(paths.SPLIT)
    return split


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    generate(folder := tmp_path_factory.mktemp("pinned") / "scans", patients_per_class=6, size=64)
    rows = pd.read_csv(folder / "manifest.csv", dtype=str)
    rows.replace({"glioma": "+", "meningioma": "=1"}).to_csv(folder / "manifest.csv", index=False)
    return folder


@pytest.mark.parametrize("folds", [1, 3])
def test_it_pins_every_role_whatever_the_seed_the_order_and_the_other_rows(
    scans, tmp_path, zip_folder, folds
):
    source = zip_folder(scans, tmp_path / "scans.zip") if folds == 1 else scans / "manifest.csv"
    first = split_of(source, tmp_path / "first", folds=folds)
    SplitTable(tmp_path / "first").write(tmp_path / "split.csv", tmp_path / "unpacked")
    rows = pd.read_csv(tmp_path / "split.csv", dtype=str, keep_default_na=False).sample(
        frac=1, random_state=0
    )
    assert set(rows["label"]) == {"'+", "'=1", "notumor", "pituitary"}
    rows.to_csv(tmp_path / "shuffled.csv", index=False)
    again = split_of(tmp_path / "shuffled.csv", tmp_path / "again", seed=7, validation=0.4)
    np.testing.assert_array_equal(again.roles, first.roles[:, rows.index])
    assert again.summary.fingerprint == first.summary.fingerprint

    rows[1:].to_csv(tmp_path / "fewer.csv", index=False)
    fewer = split_of(tmp_path / "fewer.csv", tmp_path / "fewer")
    np.testing.assert_array_equal(fewer.roles, again.roles[:, 1:])
    assert fewer.summary.fingerprint != first.summary.fingerprint

    column, value, other = ("split", "test", "train") if folds == 1 else ("fold", "0", "1")
    rows.loc[rows.index[(rows[column] == value) & (rows["patient"] != "")][0], [column, "group"]] = other, ""
    rows.to_csv(tmp_path / "leaky.csv", index=False)
    with pytest.raises(UserError, match="leak"):
        split_of(tmp_path / "leaky.csv", tmp_path / "leaky")


def test_whole_scans_are_pinned_by_their_folders(tmp_path):
    first = split_of(write_hospital(tmp_path / "hospital", "dicom", 12, masks=True), tmp_path / "first")
    found = SplitTable(tmp_path / "first")
    found.write(tmp_path / "split.csv", tmp_path / "unpacked")
    assert found.fault_as_source(tmp_path / "split.csv", []) is None
    assert split_of(tmp_path / "split.csv", tmp_path / "again", seed=7).summary == first.summary
