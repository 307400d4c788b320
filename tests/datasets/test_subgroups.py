import pandas as pd
import pytest

from tumorbench.datasets.dataset import Dataset
from tumorbench.datasets.subgroups import Subgroups
from tumorbench.errors import UserError


def subgroups(heading, cells, name=None, patients=""):
    dataset = Dataset(
        None,
        pd.DataFrame({"patient": patients}, range(len(cells))),
        other_columns=pd.DataFrame({heading: cells}),
    )
    return Subgroups.of(dataset, [name or heading]).columns[name or heading]


@pytest.mark.parametrize("heading", ["age", "Age (years)", "PatientAge", "age_at_diagnosis", "Patient's Age"])
def test_ages_go_into_bands(heading):
    bands = subgroups(heading, ["17.9", "18", "045Y", "59,5", "60 years", "90+", "", "N/A"])
    assert bands == [
        "under 18",
        "18 to 39",
        "40 to 59",
        "40 to 59",
        "60 to 79",
        "80 and over",
        *["not stated"] * 2,
    ]


def test_the_users_own_bands_and_other_numbers_stay():
    assert subgroups("age", ["20-49", "50+", ""]) == ["20-49", "50+", "not stated"]
    for heading in ("stage", "age_months", "age_group"):
        assert subgroups(heading, ["1", "96"]) == ["1", "96"]
    assert subgroups("MGMT", ["+", "-", "?"]) == ["+", "-", "not stated"]


@pytest.mark.parametrize("wrong", ["1961", "old", "-3", "6M"])
def test_what_is_no_age_in_years_is_refused(wrong):
    with pytest.raises(UserError, match=f"ages in years:\n  {wrong}"):
        subgroups("age", ["45", wrong])


def test_spellings_merge_and_a_missing_column_lists_the_choices():
    assert subgroups("Scanner Model", ["GE", "ge", "unknown"], "scanner_model") == ["GE", "GE", "not stated"]
    with pytest.raises(UserError, match=r"names gender.*: Sex"):
        subgroups("Sex", ["F"], "gender")


def test_a_value_on_one_of_a_patients_rows_holds_for_the_blank_ones():
    found = subgroups("site", ["x", "", "x", "y", "", "z", ""], patients=["a", "a", "b", "b", "b", "", ""])
    assert found == ["x", "x", "x", "y", "not stated", "z", "not stated"]
