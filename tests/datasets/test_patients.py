"""Who the patient is, and what is a scan, in folders as hospitals and dataset sites lay them out."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import Dataset
from pydicom.uid import BasicTextSRStorage, GrayscaleSoftcopyPresentationStateStorage, SegmentationStorage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tumorbench.datasets.finding import find_images
from tumorbench.datasets.identity import id_key, join_ids
from tumorbench.datasets.layout import open_dataset
from tumorbench.datasets.names import check_healthy_class
from tumorbench.datasets.reading import Reading
from tumorbench.errors import UserError
from tumorbench.sources.catalog import load, locate_second

COHORT = [
    (label, f"MRN{index}0{number}")
    for index, label in enumerate(["glioma", "notumor"])
    for number in range(4)
]
PLANES = ("axial", "coronal", "sagittal")
SURNAMES = ("Abara", "Berg", "Chen", "Diaz", "Eze", "Faure", "Gill", "Haas")


def names(pattern):
    """Three pictures of each of eight patients, and who each one is."""
    return {
        pattern.format(label=label, id=patient, view=view, plane=PLANES[view], name=SURNAMES[number]): (
            label,
            patient,
        )
        for number, (label, patient) in enumerate(COHORT)
        for view in range(3)
    }


def truth_of(dataset):
    return {
        path: (label, patient)
        for path, label, patient in dataset.table[["path", "label", "patient"]].to_numpy()
    }


@pytest.mark.parametrize(
    "pattern",
    [
        "{label}/{id}/{view}.png",
        "{label}/images/{id}/{view}.png",
        "{label}/{id}/series{view}/1.png",
        "{label}/{plane}/{id}/1.png",
        "{label}/{id}/2024-03-0{view}/1.png",
        "{id}/{label}/{view}.png",
        "{id}/T1 {plane}/{label}/1.png",
        "{id}/2024-03-0{view}/{label}/1.png",
        "{plane}/{label}/{id}/1.png",
        "site{view}/{label}/{id}/1.png",
        "202{view}/{label}/{id}/1.png",
        "{label}/2020-01-1{view}/{id}/1.png",
        "{label}/IDH{view}_mut/{id}/1.png",
    ],
)
def test_clear_layouts_give_the_true_patients(tmp_path, write_images, pattern):
    assert truth_of(open_dataset(write_images(tmp_path, names(pattern)))) == names(pattern)


@pytest.mark.parametrize("level", ["{plane}", "T1_{plane}", "batch{view}", "grade{view}", "10{view}_COR_T2"])
def test_planes_and_batches_are_not_patients(tmp_path, write_images, level):
    reading = Reading.of(open_dataset(write_images(tmp_path, names(f"{{label}}/{level}/{{id}}.png"))))
    assert (reading.classes, reading.patients, reading.without_id) == ({"glioma": 12, "notumor": 12}, 0, 24)


@pytest.mark.parametrize(
    ("pattern", "right", "patients"),
    [
        ("{label}/{name}/{view}.png", "class/patient", 8),
        ("{label}/202{view}/{id}.png", "class", 0),
        ("{name}/{label}/{view}.png", "patient/class", 8),
        ("202{view}/{label}/{id}.png", "any/class", 0),
    ],
)
def test_an_unclear_layout_prints_each_reading_and_the_right_one_works(
    tmp_path, write_images, pattern, right, patients
):
    write_images(tmp_path, names(pattern))
    with pytest.raises(UserError) as error:
        open_dataset(tmp_path)
    offered = re.findall(r"-S layout=(\S+)", str(error.value))
    assert right in offered and len(offered) == 2
    for dataset in (open_dataset(tmp_path, right), locate_second(str(tmp_path), right)):
        assert (dataset.classes, Reading.of(dataset).patients) == (["glioma", "notumor"], patients)


@pytest.mark.parametrize("layout", ["patient/patient", "klass", "class/any/any/any/patient"])
def test_a_wrong_layout_is_refused(tmp_path, write_images, layout):
    with pytest.raises(UserError, match=f"layout={layout} "):
        open_dataset(write_images(tmp_path, names("{label}/{id}/{view}.png")), layout)


def test_patient_ids_never_become_classes(tmp_path, write_images):
    write_images(tmp_path, names("{id}/T1 {plane}/1.png"))
    assert open_dataset(tmp_path).classes == [""]
    with pytest.raises(UserError, match=r"(?s)Nothing in .* gives a class.*-S source="):
        load("own", tmp_path)


def test_folders_named_after_people_are_known_by_their_headers(tmp_path, write_dicom, picture):
    for name, (_, patient) in names("{name}/{view}.dcm").items():
        write_dicom(tmp_path / name, picture, PatientID=patient)
    reading = Reading.of(open_dataset(tmp_path))
    assert (reading.classes, reading.patients) == ({"": 24}, 8)


@pytest.mark.parametrize(
    "header", ["{id}", "SERIES{id}{view}", "ANONYMOUS", "", "STUDY-X", "n/a", "MRN10{view}0"]
)
def test_headers_add_to_the_folders_and_never_outrank_them(tmp_path, write_dicom, picture, header):
    truth = names("{label}/{id}/{view}.dcm")
    for number, (name, (_, patient)) in enumerate(truth.items()):
        write_dicom(tmp_path / name, picture, PatientID=header.format(id=patient, view=number))
    assert truth_of(open_dataset(tmp_path)) == truth


def test_the_manifest_the_folder_and_the_header_are_joined(tmp_path, write_dicom, picture):
    files = {
        "A1/0": ("A1", "H1"),
        "A1/1": ("", ""),
        "B2/0": ("B2", "H1"),
        "C3/0": ("C3", "H3"),
        "C3/1": ("c-03", ""),
    }
    for name, (_, header) in files.items():
        write_dicom(tmp_path / f"{name}.dcm", picture, PatientID=header)
    lines = [f"{name}.dcm,x,{typed}" for name, (typed, _) in files.items()]
    (tmp_path / "manifest.csv").write_text("\n".join(["path,label,patient", *lines]))
    dataset = open_dataset(tmp_path)
    assert list(dataset.table["patient"]) == ["A1", "A1", "A1", "C3", "C3"]
    assert dataset.identities.sources == {"the manifest": 4, "folders": 5, "DICOM headers": 3}


def test_ids_that_may_be_one_person():
    for spellings in (
        ["007", "7", "7.0", " 7"],
        ["MRN-001", "mrn1", "MRN 01"],
        ["1-12", "01_12"],
        ["sub-01_ses-1", "sub-01_ses-2", "sub-1_T1"],
        ["UPENN-00001_11", "UPENN-00001_21"],
    ):
        assert len(set(map(id_key, spellings))) == 1
    distinct = [
        "1-12",
        "11-2",
        "112",
        "A1",
        "B1",
        "10",
        "1",
        "0",
        "张三",
        "李四",
        "TCGA-02-0003",
        "TCGA-02-0006",
    ]
    assert len(set(map(id_key, distinct))) == len(distinct)


@pytest.mark.parametrize(
    "placeholder",
    [
        "unknown",
        "N/A",
        "NA",
        "#N/A",
        "-",
        "?",
        "Anonymized",
        "None",
        "nan",
        "#REF!",
        "not recorded",
        "-1",
        "Anonymous Patient",
    ],
)
def test_a_placeholder_is_no_id(placeholder):
    patients, _ = join_ids({"the manifest": ["0", placeholder, "1", placeholder]}, ["a"] * 4)
    assert patients == ["0", "", "1", ""]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(10, 19)), max_size=12))
def test_joined_ids_are_the_connected_components(pairs):
    folders, headers = zip((0, 10), (1, 11), *pairs, strict=True)
    _, truth = connected_components(
        coo_array(([1] * len(folders), (folders, headers)), (20, 20)), directed=False
    )
    evidence = {"folders": [f"P{n}" for n in folders], "DICOM headers": [f"P{n}" for n in headers]}
    patients, _ = join_ids(evidence, ["a"] * len(folders))
    people = [truth[folder] for folder in folders]
    assert len(set(zip(patients, people, strict=True))) == len(set(patients)) == len(set(people))


def test_what_is_not_a_scan_is_left_out_and_counted(tmp_path, write_dicom, picture, caplog):
    for label in "ab":
        write_dicom(tmp_path / label / "IM1", picture, SeriesDescription="T1 local shim")
    write_dicom(tmp_path / "a/IM2", picture, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    write_dicom(tmp_path / "a/IM3", picture, SeriesDescription="AAHead_Scout")
    write_dicom(tmp_path / "a/SEG", picture, SOPClassUID=SegmentationStorage)
    for name, kind in (("SR", BasicTextSRStorage), ("PR.dcm", GrayscaleSoftcopyPresentationStateStorage)):
        other = Dataset()
        other.SOPClassUID, other.SOPInstanceUID = kind, "1.2"
        other.save_as(tmp_path / "b" / name, implicit_vr=True, enforce_file_format=True)
    write_dicom(tmp_path / "pred/IM1", picture)
    (tmp_path / "billing.csv").write_text("a,b\n")
    dataset = open_dataset(tmp_path)
    assert list(dataset.table["path"]) == ["a/IM1", "b/IM1"]
    assert Reading.of(dataset).left_out == {
        "a table that was not read": 1,
        "a localiser": 2,
        "a DICOM segmentation": 1,
        "a DICOM object that is no scan": 2,
        "unlabelled": 1,
    }
    assert all(name in caplog.text for name in ("billing.csv", "a/IM3", "b/SR", "pred/IM1"))
    assert [item.file for item in find_images(tmp_path)[1]] == ["a/IM1", "b/IM1", "pred/IM1"]


def test_a_patient_folder_named_unknown_keeps_its_images(tmp_path, write_images):
    write_images(tmp_path, [*names("{label}/{id}/{view}.png"), "glioma/unknown/1.png"])
    reading = Reading.of(open_dataset(tmp_path))
    assert (reading.classes["glioma"], reading.patients, reading.without_id) == (13, 8, 1)


@pytest.mark.parametrize(
    ("scan", "mask"),
    [
        ("a/1.png", "a/1_seg.png"),
        ("a/1.png", "a/1_mask_1.png"),
        ("a/1.jpg", "a/1Mask.png"),
        ("a/1.png", "a/mask_1.png"),
        ("a/1.png", "a_mask/1.png"),
        ("a/image.png", "a/mask.png"),
        ("a/1.png", "a/GT/1.png"),
        ("a/1.png", "a/masks/1.png"),
        ("a/images/1.png", "a/masks/1_mask.png"),
    ],
)
def test_a_mask_is_paired_with_its_scan(tmp_path, write_images, scan, mask):
    other = scan.replace("a/", "b/", 1)
    dataset = open_dataset(write_images(tmp_path, [scan, mask, other]))
    assert dataset.table[["path", "label", "mask"]].to_numpy().tolist() == [
        [scan, "a", mask],
        [other, "b", ""],
    ]
    assert [item.file for item in find_images(tmp_path)[1]] == [scan, other]


def test_a_mask_may_have_the_stored_shape_of_wide_pixels(tmp_path, write_dicom, write_images, picture):
    write_dicom(tmp_path / "1.dcm", picture[:6, :8].copy(), PixelSpacing=[1, 2])
    dataset = open_dataset(write_images(tmp_path, ["1_mask.png"]))
    assert list(dataset.decode(lambda _, pair: [one.shape for one in pair], "")) == [[(1, 6, 16), (1, 6, 8)]]


def test_detection_labels_are_named_as_such(tmp_path, write_images):
    write_images(tmp_path, ["train/images/1.jpg", "test/images/2.jpg"])
    (tmp_path / "test/labels").mkdir()
    (tmp_path / "test/labels/2.txt").write_text("0 .5 .5 .1 .1")
    with pytest.raises(UserError, match="detection labels"):
        load("own", tmp_path)


def test_a_table_beside_the_images_is_used_if_complete_and_else_refused(tmp_path, write_images):
    truth = names("{label}/{name}{view}.png")
    write_images(tmp_path, truth)
    lines = [
        "filename,class,Patient No",
        *(f"{name},{label},{patient}" for name, (label, patient) in truth.items()),
    ]
    (tmp_path / "metadata.csv").write_text("\n".join(lines))
    assert truth_of(open_dataset(tmp_path)) == truth
    (tmp_path / "metadata.csv").write_text("\n".join(lines[:-1]))
    with pytest.raises(UserError, match=r"(?s)metadata\.csv.*-S layout=class"):
        open_dataset(tmp_path)
    assert Reading.of(open_dataset(tmp_path, "class")).left_out == {"a table that was not read": 1}


def test_a_stray_picture_does_not_hide_the_manifest(tmp_path, write_images):
    write_images(tmp_path, ["scans/1.png", "scans/2.png", "figures/example.png"])
    (tmp_path / "scans/manifest.csv").write_text("path,label\n1.png,a\n2.png,b\n")
    reading = Reading.of(open_dataset(tmp_path))
    assert (reading.classes, reading.left_out) == ({"a": 1, "b": 1}, {"not listed in the manifest": 1})


def test_a_class_that_may_be_the_healthy_one_has_to_be_settled():
    with pytest.raises(UserError, match=r'(?s)healthy_class="No".*healthy_class=none'):
        check_healthy_class("notumor", ["No", "Yes"])
    for name, classes in (("no", ["No", "Yes"]), ("none", ["No", "Yes"]), ("notumor", ["LGG", "HGG"])):
        assert check_healthy_class(name, classes) is None


@pytest.mark.parametrize(
    ("pattern", "right"),
    [
        ("{name}/T1 {plane}/1.png", "patient"),
        ("Hospital{plane}/{label}X/{id}/1.png", "any/class/patient"),
        ("{plane}ville/{label}X/{name}.png", "any/class"),
        ("BT{id[3]}{id[5]}/{view}.png", "patient"),
    ],
)
def test_unfamiliar_names_are_not_taken_for_classes_without_asking(tmp_path, write_images, pattern, right):
    with pytest.raises(UserError, match=f"-S layout={right} "):
        open_dataset(write_images(tmp_path, names(pattern)))


def test_a_plane_or_a_grade_is_never_a_patient_however_uneven_the_folders(tmp_path, write_images):
    write_images(
        tmp_path, [*names("{label}/{id}/{view}.png"), "notumor/axial/1.png", "glioma/grade2/MRN9/1.png"]
    )
    with pytest.raises(UserError, match=r"would be patients.*\n  axial\n  grade2"):
        open_dataset(tmp_path)


@pytest.mark.parametrize(("folder", "layout"), [("MRN00", "auto"), ("BT0", "class/patient")])
def test_a_set_with_one_class_keeps_its_label_and_ids(tmp_path, write_images, folder, layout):
    write_images(tmp_path, [f"glioma/{folder}{number}/1.png" for number in range(3)])
    table = locate_second(str(tmp_path), layout).table
    assert set(table["label"]) == {"glioma"} and list(table["patient"]) == [f"{folder}{n}" for n in range(3)]


def test_two_numberings_do_not_chain_everyone_together():
    folders, headers = [f"{n:03}" for n in range(8)], [str(n + 1) for n in range(8)]
    assert join_ids({"folders": folders, "DICOM headers": headers}, ["a"] * 8)[0] == folders


def test_an_examination_joins_ids_but_is_none(tmp_path, write_dicom, picture):
    for number, (patient, study) in enumerate(
        [("A1", "1.1"), ("A2", "1.1"), ("", "1.1"), ("B1", "1.2"), ("", "1.3")]
    ):
        write_dicom(tmp_path / f"{number}.dcm", picture, PatientID=patient, StudyInstanceUID=study)
    assert list(open_dataset(tmp_path).table["patient"]) == ["A1", "A1", "A1", "B1", ""]


def test_every_column_of_ids_is_joined_and_a_likely_one_is_not_passed_over(tmp_path, write_images):
    write_images(tmp_path, ["0.png", "1.png", "2.png"])
    rows = "0.png,a,S0,M1\n1.png,a,S1,M1\n2.png,a,S2,M2\n"
    (tmp_path / "manifest.csv").write_text(f"path,label,patient,MRN\n{rows}")
    assert list(open_dataset(tmp_path).table["patient"]) == ["S0", "S0", "S2"]
    (tmp_path / "manifest.csv").write_text(f"path,label,image_id,BraTS21ID\n{rows}")
    with pytest.raises(UserError, match=r"may hold ids.*\n  BraTS21ID$"):
        open_dataset(tmp_path)


@pytest.mark.parametrize("heading", ["file,category", "path,class"])
def test_a_table_without_ids_does_not_displace_the_folders(tmp_path, write_images, heading):
    truth = names("{label}/{id}/{view}.png")
    (tmp_path / "qc.csv").write_text("\n".join([heading, *(f"{name},good" for name in truth)]))
    assert truth_of(open_dataset(write_images(tmp_path, truth))) == truth


def test_a_table_that_contradicts_the_folders_or_loses_their_split_is_refused(tmp_path, write_images):
    for pattern, label in (("{label}/{id}{view}.png", "good"), ("{plane}/{label}/{id}.png", "")):
        truth = {
            name.replace("axial", "test").replace("coronal", "val").replace("sagittal", "train"): who
            for name, who in names(pattern).items()
        }
        folder = write_images(tmp_path / f"set{label}", truth)
        lines = [f"{name},{label or own},{patient}" for name, (own, patient) in truth.items()]
        (folder / "list.csv").write_text("\n".join(["path,label,patient", *lines]))
        with pytest.raises(UserError, match=r"list\.csv, with labels or patient ids"):
            open_dataset(folder)


@pytest.mark.parametrize(
    ("tags", "kept"),
    [
        ({"SeriesDescription": "3PlaneLoc SSFSE"}, False),
        ({"SeriesDescription": "Localizador"}, False),
        ({"SeriesDescription": "T1 tumor mask"}, False),
        ({"ImageType": ["DERIVED", "SECONDARY", "SCREEN SAVE"]}, False),
        ({"Modality": "DOC"}, False),
        ({"SOPClassUID": "1.2.840.10008.5.1.4.1.1.481.2"}, False),  # RT Dose
        ({"SeriesDescription": "AX T1 stereotactic localizer post gad"}, True),
        ({"SeriesDescription": "T1 block segmented"}, True),
    ],
)
def test_which_dicom_images_are_scans(tmp_path, write_dicom, picture, tags, kept):
    write_dicom(tmp_path / "1.dcm", picture)
    write_dicom(tmp_path / "2.dcm", picture, **tags)
    assert len(open_dataset(tmp_path)) == 1 + kept


def test_a_manifest_without_ids_takes_them_from_clear_patient_folders(tmp_path, write_images):
    truth = names("images/{id}/{view}.png")
    lines = [f"{name},{label}" for name, (label, _) in truth.items()]
    (tmp_path / "manifest.csv").write_text("\n".join(["path,label", *lines]))
    write_images(tmp_path, truth)
    assert truth_of(open_dataset(tmp_path)) == truth == truth_of(open_dataset(tmp_path, "any/patient"))
