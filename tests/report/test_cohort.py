from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.proportion import proportion_confint
from toys import SPLIT

from tumorbench.datasets.subgroups import Subgroups
from tumorbench.evaluation.scores import Scores
from tumorbench.report.cohort import Cohort


def cohort_of(patients, labels, chances, **columns):
    """Every image is tested. `chances` are those of class 1."""
    groups, chances = pd.factorize(np.array(patients))[0], np.array(chances)
    split = replace(SPLIT, labels=np.array(labels), groups=groups, roles=np.array([["test"] * len(labels)]))
    table = pd.DataFrame({"row": range(len(labels)), "label": labels, "group": groups})
    table = table.assign(
        p_0=1 - chances, p_1=chances, q_0=1 - chances, q_1=chances, unfamiliar=False, close_call=False
    )
    return Cohort(split, pd.Series(patients), Subgroups(columns=columns)), [Scores(table, [])]


def test_each_known_patient_has_one_answer_however_many_images():
    # a: right by the mean, though most images are wrong. b: wrong. c: right for one of two labels.
    patients, labels = ["a", "a", "a", "b", "c", "c", ""], [1, 1, 1, 1, 0, 1, 1]
    cohort, scores = cohort_of(patients, labels, [0.99, 0.4, 0.4, 0.1, 0.2, 0.2, 0.9])
    found = cohort.score(scores, cohort.split.tested)
    assert (found.patients, found.patient_accuracy.value, found.accuracy.value) == (3, 0.5, 3 / 7)


def test_the_interval_by_patient_is_wilsons_for_the_number_of_patients():
    right = (np.arange(300) < 240).repeat(4)
    cohort, scores = cohort_of([f"P{n // 4}" for n in range(1200)], [1] * 1200, right * 0.8 + 0.1)
    found = cohort.score(scores, cohort.split.tested).patient_accuracy
    assert (found.low, found.high) == pytest.approx(proportion_confint(240, 300, method="wilson"), abs=0.002)


def test_without_ids_there_is_no_score_by_patient():
    cohort, scores = cohort_of([""] * 3, [1] * 3, [0.9] * 3)
    found = cohort.score(scores, cohort.split.tested)
    assert (found.patients, found.patient_accuracy.value) == (0, None)


def test_a_subgroup_under_five_patients_is_named_nowhere():
    sites = ["big"] * 5 + ["SECRET"] * 4
    patients = [f"P{n // 10}" for n in range(90)]
    cohort, scores = cohort_of(
        patients, [1] * 90, [0.9] * 40 + [0.1] * 50, site=np.repeat(sites, 10).tolist()
    )
    found = cohort.by_subgroup(scores)
    assert (found["site"]["big"].patients, found["site"]["big"].accuracy.value) == (5, 0.8)
    assert "SECRET" not in repr((found, cohort.parts(["a", "b"])))


def test_the_table_counts_patients_by_role_and_hides_small_cells():
    split = replace(SPLIT, groups=np.arange(96) // 3)
    sexes = Subgroups(columns={"sex": ["F", "F", "F", "M", "M", "M"] * 16})
    parts = Cohort(split, pd.Series([f"P{n // 3}" for n in range(96)]), sexes).parts(["a", "b", "c"])
    assert {name: part.all.patients for name, part in parts.items()} == {
        "All": 32,
        "Training": 20,
        "Validation": 6,
        "Test": 6,
    }
    assert (
        parts["Training"].subgroups["sex"]["F"].patients == 10 and parts["Test"].subgroups["sex"]["F"] is None
    )
