"""Groups, findings and saved files."""

import json
from dataclasses import replace

import cv2
import faiss
import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import DisjointSet

from tumorbench.audit.run import Audit, audit, load_masks, overlap
from tumorbench.sources.phantoms.cohort import generate


@pytest.fixture(scope="module")
def phantoms(tmp_path_factory):
    dataset = generate(tmp_path_factory.mktemp("phantoms"), patients_per_class=12)
    planted = pd.read_csv(dataset.root / "planted.csv").set_index("path")["patient"]
    return dataset, dataset.table["path"].map(planted).fillna(dataset.table["patient"])


def joined_by_links(result):
    sets = DisjointSet(range(len(result.images)))
    for a, b in zip(result.links["a"], result.links["b"], strict=True):
        sets.merge(a, b)
    return list(pd.factorize(np.array([sets[row] for row in range(len(result.images))]))[0])


def test_phantom_groups_are_their_patients(phantoms):
    dataset, person = phantoms
    result = audit(dataset)
    assert list(result.images["patient"]) == list(person)
    assert list(result.images["group"]) == list(pd.factorize(person)[0]) == joined_by_links(result)
    split = dataset.table["split"]
    assert result.summary.test_leaked == person[split == "test"].isin(person[split == "train"]).sum()


def test_slices_of_one_scan_are_linked_without_ids(phantoms):
    dataset, person = phantoms
    result = audit(replace(dataset, table=dataset.table.assign(patient="")))
    assert person.groupby(result.images["group"]).nunique().max() == 1
    assert result.summary.groups <= 1.1 * person.nunique()
    assert result.summary.links["patient"] == 0


def test_output_does_not_depend_on_the_thread_count(phantoms, tmp_path):
    dataset = replace(phantoms[0], table=phantoms[0].table.iloc[::2].reset_index(drop=True))
    before = cv2.getNumThreads(), faiss.omp_get_max_threads()
    try:
        for threads in (1, 3):
            cv2.setNumThreads(threads)
            faiss.omp_set_num_threads(threads)
            audit(dataset, phantoms[0]).save(tmp_path / str(threads))
    finally:
        cv2.setNumThreads(before[0])
        faiss.omp_set_num_threads(before[1])
    one, three = ({file.name: file.read_bytes() for file in (tmp_path / n).iterdir()} for n in "13")
    assert one == three
    assert set(one) == {"audit.json", "images.csv", "links.csv", "masks.npy", "matches.csv"}


def test_findings(scan, collect, tmp_path):
    first, mask = scan(0)
    second, third = scan(1)[0], scan(2)[0]
    reference = collect([{"image": first, "mask": mask, "patient": "x"}, {"image": second, "patient": "x"}])
    dataset = collect(
        [
            {"image": first, "split": "val"},
            {"image": second, "split": "test", "label": "meningioma"},
            {"image": third, "split": "test", "label": "notumor"},
            {"image": third[:, ::-1], "split": "test"},
        ]
    )
    audit(dataset, reference).save(tmp_path)
    assert json.loads((tmp_path / "audit.json").read_text()) == {
        "format": 2,
        "images": 4,
        "groups": 2,
        "largest_group": 2,
        "matched_to_reference": 2,
        "test_images": 3,
        "test_leaked": 1,
        "label_conflicts": 1,
        "reference_label_conflicts": 1,
        "patient_known_share": {"glioma": 0.5, "meningioma": 1.0, "notumor": 0.0},
        "links": {"copy": 1, "neighbour": 0, "patient": 1},
        "shortcut": {"accuracy": None, "majority": None},
    }
    assert (tmp_path / "links.csv").read_text() == "a,b,kind,score\n0,1,patient,1.0000\n2,3,copy,1.0000\n"
    masks = load_masks(tmp_path)
    assert list(masks) == [0]
    assert np.array_equal(
        masks[0], cv2.resize(np.float32(mask), (256, 256), interpolation=cv2.INTER_AREA) >= 0.5
    )


def test_like_ids_are_joined_but_never_collide_with_the_references(scan, collect):
    names = ["007", "7", "007", "a", "A", "reference:7", ""]
    dataset = collect([{"image": scan(n)[0], "patient": name} for n, name in enumerate(names)])
    result = audit(dataset, collect([{"image": scan(6)[0], "patient": "7"}]))
    assert list(result.images["group"]) == [0, 0, 0, 1, 1, 2, 3]
    assert list(result.images["patient"]) == [*names[:-1], "_reference:7"]


def test_a_neighbour_of_a_reference_slice_joins_its_patient(scan, collect):
    reference = collect([{"image": scan(n)[0], "patient": "x"} for n in (0, 1)])
    result = audit(collect([{"image": scan(0, 0.8)[0]}, {"image": scan(1)[0]}]), reference)
    assert list(result.images["group"]) == [0, 0] == joined_by_links(result)
    assert list(result.matches["row"]) == [1]


def test_a_likeness_does_not_overrule_the_references_ids(scan, collect):
    slices = [{"image": scan(0, depth)[0]} for depth in (0, 0.8)]
    reference = collect([row | {"patient": name} for row, name in zip(slices, "xy", strict=True)])
    assert audit(collect(slices)).summary.groups == 1
    assert audit(collect(slices), reference).summary.groups == 2


def test_overlap_follows_pixels_reference_patients_and_ids_unless_they_are_separate(scan, collect):
    images = [scan(n)[0] for n in range(6)]
    reference = collect([{"image": images[n], "patient": "x"} for n in (1, 4)])
    dataset = collect([{"image": images[n], "patient": str(n)} for n in range(3)])
    other = collect(
        [
            {"image": np.rot90(images[0]), "patient": "shared"},
            {"image": images[3], "patient": "shared"},
            {"image": images[4]},
            {"image": images[5], "patient": "02"},
        ]
    )
    assert list(overlap(dataset, other, reference)[1]) == [0, 0, 1, 2]
    ours, theirs = overlap(dataset, other, reference, shared_ids=False)
    assert (list(ours), list(theirs)) == ([0, 1, 2], [0, 0, 1, 3])


@pytest.mark.parametrize(
    ("telling", "accuracy"), [("size", 1), ("format", 1), ("colour", 1), ("nothing", 0.5)]
)
def test_shortcut(collect, telling, accuracy):
    rng, rows = np.random.default_rng(0), []
    for number in range(20):
        odd = telling if number % 2 else ""
        image = rng.integers(0, 256, (40 if odd == "size" else 32, 32, 3 if odd == "colour" else 1), np.uint8)
        path = f"{number}.{'bmp' if odd == 'format' else 'png'}"
        rows.append({"image": image, "path": path, "label": "ab"[number % 2], "patient": str(number // 2)})
    assert audit(collect(rows)).summary.shortcut == {"accuracy": accuracy, "majority": 0.5}


def test_formulas_stay_text(scan, collect, tmp_path):
    audit(collect([{"image": scan(0)[0], "path": "=1.png", "label": "@a", "patient": "-2"}])).save(tmp_path)
    assert (tmp_path / "images.csv").read_text() == (
        "path,label,published_split,group,patient,reference_label\n'=1.png,'@a,,0,'-2,\n"
    )
    assert list(Audit.load(tmp_path).images.iloc[0, [0, 1, 4]]) == ["=1.png", "@a", "-2"]
    assert len(load_masks(tmp_path)) == 0


@pytest.mark.parametrize("count", [1, 2, 6])
def test_blank_images_tie_nobody_together(collect, count):
    shapes = [(64, 64), (64, 64), (1, 1), (3, 500), (300, 200), (64, 64)][:count]
    rows = [
        {"image": np.full(shape, 255 * (n > 3), np.uint8), "patient": str(n)}
        for n, shape in enumerate(shapes)
    ]
    result = audit(collect(rows), collect(rows))
    assert list(result.images["group"]) == list(range(count))
    assert result.matches.empty


def test_a_test_images_own_mask_does_not_reach_training_through_a_copy(scan, collect):
    (first, first_mask), (second, second_mask) = scan(0), scan(1)
    rows = [
        {"image": first, "mask": first_mask, "split": "test"},
        {"image": first[:, ::-1], "split": "train"},
        {"image": second, "mask": second_mask, "split": "train"},
        {"image": second[:, ::-1], "split": "test"},
    ]
    assert set(audit(collect(rows)).masks) == {3}


def test_patients_who_share_a_group_are_counted(scan, collect):
    first, second = scan(0)[0], scan(1)[0]
    people = [(first, "a"), (first[:, ::-1], "b"), (second, "c"), (second, "c")]
    assert audit(collect([{"image": image, "patient": name} for image, name in people])).tied_patients == 2
