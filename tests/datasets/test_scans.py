import itertools
import shlex
import shutil

import nibabel
import numpy as np
import pytest
import yaml
from hospital import nifti_volume, patient, write_hospital, write_nifti, write_series, write_sheet
from PIL import Image
from pydicom.uid import generate_uid

from tumorbench.audit.run import audit
from tumorbench.datasets import contents
from tumorbench.datasets.bundle import open_bundle, write_bundle
from tumorbench.datasets.finding import input_files
from tumorbench.datasets.layout import open_dataset
from tumorbench.datasets.reading import Reading
from tumorbench.errors import UserError

SLICES = np.random.default_rng(0).integers(256, size=(4, 16, 16)).astype(np.uint16)
LESION = (SLICES > 200) & (np.arange(4) == 2)[:, None, None]
PEOPLE = {"P001": "glioma", "P002": "notumor", "P003": "glioma"}


def sheet(folder, people=PEOPLE, heading=("Patient", "Diagnosis")):
    return write_sheet(folder / "diagnoses.xlsx", [heading, *people.items()])


def rows(dataset, *columns):
    return [tuple(row) for row in dataset.table[list(columns)].to_numpy()]


def read(dataset):
    return list(dataset.decode(lambda _, slices: slices, ""))


def test_a_hospital_reads_alike_as_dicom_as_nifti_from_a_zip_and_from_the_bundle(tmp_path, zip_folder):
    tables = [write_hospital(tmp_path / form, form, 4, masks=True, size=48) for form in ("dicom", "nifti")]
    datasets = [open_dataset(path) for path in (*tables, tmp_path / "dicom")]
    datasets.append(open_dataset(zip_folder(tmp_path / "dicom", tmp_path / "a.zip", "export/")))
    write_bundle(datasets[0], tmp_path / "bundle.zip")
    truth = [patient(number, 48) for number in range(4)]
    for dataset in (*datasets, open_bundle(tmp_path / "bundle.zip")):
        assert rows(dataset, "patient", "label") == [(f"MRN{n:04}", one[0]) for n, one in enumerate(truth)]
        for ours, first, (*_, masks) in zip(read(dataset), read(datasets[0]), truth, strict=True):
            np.testing.assert_array_equal(ours.images, first.images)
            assert (ours.masks is not None) == masks.any()
            assert not masks.any() or np.array_equal(
                ours.masks[ours.masks.any((1, 2))], masks[masks.any((1, 2))]
            )
    assert Reading.of(datasets[0]).files == Reading.of(datasets[1]).slices == 80


@pytest.mark.parametrize(
    ("scan", "mask"),
    [
        ("{}.nii.gz", "{}_mask.nii.gz"),
        ("{}.nii.gz", "{}_tumor.nii.gz"),
        ("{}/t1.nii", "{}/tumour_mask.nii"),
        ("{0}/{0}_t1ce.nii.gz", "{0}/{0}_seg.nii.gz"),
        ("imagesTr/{}_0000.nii.gz", "labelsTr/{}.nii.gz"),
        ("export/{}_20240131/7/", "export/{}_20240131/roi.nii"),
        ("dicom/{} Smith/", "masks/{}.nii.gz"),
    ],
)
def test_patients_name_their_files_and_masks(tmp_path, scan, mask):
    for name in [*PEOPLE, "P004"]:
        (write_series if scan.endswith("/") else write_nifti)(tmp_path / scan.format(name), SLICES)
    write_nifti(tmp_path / mask.format("P001"), LESION)
    dataset = open_dataset(table := sheet(tmp_path))
    assert rows(dataset, "patient", "path") == [(name, scan.format(name).rstrip("/")) for name in PEOPLE]
    first, *others = read(dataset)
    assert np.array_equal(first.masks, LESION) and all(other.masks is None for other in others)
    assert all("P004" in name for name in dataset.left_out["not listed in the manifest"])
    assert tmp_path / mask.format("P001") in input_files(table)


def test_numbers_that_excel_has_shortened_still_name_folders_and_never_slices(tmp_path):
    for name in ("001", "002", "003"):
        write_series(tmp_path / name, SLICES, prefix="")
    dataset = open_dataset(sheet(tmp_path, {2: "a", 1: "b"}, ("ID", "Class")))
    assert rows(dataset, "path", "label") == [("002", "a"), ("001", "b")]


def test_patients_are_found_by_their_headers_where_folders_have_other_names(tmp_path):
    for folder, name in zip("cab", PEOPLE, strict=True):
        write_series(tmp_path / folder, SLICES, PatientID=name)
    assert rows(open_dataset(sheet(tmp_path)), "path") == [("c",), ("a",), ("b",)]


def test_a_sheets_faults_are_named_by_line(tmp_path):
    for name in PEOPLE:
        write_series(tmp_path / name, SLICES)
    lines = [("Patient", "Label"), ("P001", "a"), ("P002", None), ("P009", "a"), ("P003", "a"), ("p3", "b")]
    shutil.move(tmp_path / "P003", tmp_path / "P-03")
    with pytest.raises(UserError) as error:
        open_dataset(write_sheet(tmp_path / "list.xlsx", lines))
    blank, absent, twice = str(error.value).splitlines()[1:]
    assert "line 3: P002 has no label" in blank and "line 4" in absent and "patient P009" in absent
    assert "more than one label" in twice


def test_class_folders_of_series_and_volumes_need_no_table(tmp_path):
    write_series(tmp_path / "glioma/P001", SLICES)
    write_series(tmp_path / "glioma/P002", SLICES, SeriesInstanceUID=generate_uid)  # a new one for each file
    write_nifti(tmp_path / "notumor/P003/t1.nii", SLICES)
    shutil.copy(tmp_path / "glioma/P001/IM0001", tmp_path / "glioma/P001/IM0001 copy")
    Image.new("L", (8, 8)).save(tmp_path / "glioma/P001/preview.png")
    dataset = open_dataset(tmp_path)
    assert rows(dataset, "path") == [("glioma/P001",), ("glioma/P002",), ("notumor/P003/t1.nii",)]
    np.testing.assert_array_equal([one.images for one in read(dataset)], [SLICES] * 3)
    assert Reading.of(dataset).left_out == {"a repeated file": 1, "a single picture beside a scan": 1}


def test_a_volumes_name_keeps_a_patients_sequences_together(tmp_path):
    for name, label in PEOPLE.items():
        for sequence in ("t1", "flair"):
            write_nifti(tmp_path / label / f"{name}_{sequence}.nii", SLICES)
    with pytest.raises(UserError, match="several series for 3"):
        open_dataset(tmp_path)
    assert sorted(open_dataset(tmp_path, series=["t1"]).table["patient"]) == list(PEOPLE)


def test_slices_that_the_user_has_labelled_one_by_one_stay_pictures(tmp_path):
    files = write_series(tmp_path / "glioma/P001", np.tile(SLICES, (5, 1, 1)))
    names = [file.relative_to(tmp_path).as_posix() for file in files]
    for count, scans in ((3, 0), (20, 1)):  # a whole series with one label is a scan, however it is listed
        (tmp_path / "list.csv").write_text(
            "path,label\n" + "".join(f"{name},glioma\n" for name in names[:count])
        )
        assert len(open_dataset(tmp_path / "list.csv").scans) == scans
    (tmp_path / "list.csv").unlink()
    (tmp_path / "notumor/P001").mkdir(parents=True)
    for file in files[:9]:
        shutil.move(file, tmp_path / "notumor/P001")
    assert (len(open_dataset(tmp_path)), open_dataset(tmp_path).scans) == (20, {})


@pytest.mark.parametrize("kind", ["tif", "png"])
def test_a_folder_of_pictures_that_a_manifest_names_is_a_scan_in_their_numbers_order(tmp_path, kind):
    (tmp_path / "P1_19960909").mkdir()
    for number, image, mask in zip((8, 9, 10, 11), SLICES, LESION, strict=True):
        Image.fromarray(image).save(tmp_path / f"P1_19960909/s_{number}.{kind}")
        Image.fromarray(mask).save(tmp_path / f"P1_19960909/s_{number}_mask.tif")
    (tmp_path / "list.csv").write_text("path,label\nP1_19960909,2\n")
    (found,) = read(open_dataset(tmp_path / "list.csv"))
    assert np.array_equal(found.images, SLICES) and np.array_equal(found.masks, LESION)
    (tmp_path / "P1_19960909/s_8_mask.tif").unlink()
    with pytest.raises(UserError, match="Only some slices"):
        open_dataset(tmp_path / "list.csv")


def test_a_list_of_patients_beside_class_folders_of_pictures_changes_nothing(tmp_path, write_images):
    write_images(tmp_path, [f"{label}/{name}/{n}.png" for name, label in PEOPLE.items() for n in range(2)])
    sheet(tmp_path)
    assert (len(open_dataset(tmp_path)), open_dataset(tmp_path).scans) == (6, {})


@pytest.fixture
def several(tmp_path):
    names = {"P001": ["AX T1", "AX T1 +C", "FLAIR"], "P002": ["AX T1", "t1_mprage_post"], "P003": [""]}
    for name, descriptions in names.items():
        for number, description in enumerate(descriptions):
            write_series(tmp_path / name, SLICES, prefix=f"S{number}_", SeriesDescription=description)
    write_series(tmp_path / "P001/scout", SLICES, SeriesDescription="localizer")
    return sheet(tmp_path)


def test_several_series_stop_the_run_with_a_line_for_each(several):
    with pytest.raises(UserError) as error:
        open_dataset(several)
    lines = [line.split("'")[1] for line in str(error.value).splitlines() if "dvc exp run" in line]
    assert sorted(lines) == [f'series="{name}"' for name in ("ax_t1", "ax_t1_+_c", "flair", "t1_mprage_post")]


@pytest.mark.parametrize(
    ("series", "due"),
    [(["ax t1"], ["AX T1", "AX T1", ""]), (["T1+C", "post"], ["AX T1 +C", "t1_mprage_post", ""])],
)
def test_series_picks_the_best_fit(several, series, due):
    assert [scan.description for scan in open_dataset(several, series=series).scans.values()] == due


@pytest.mark.parametrize("series", ["t1", "flair"])
def test_series_that_fits_several_or_none_is_refused(several, series):
    with pytest.raises(UserError, match="does not pick one series"):
        open_dataset(several, series=[series])


def test_a_patients_only_series_is_not_taken_for_another_sequence(tmp_path):
    write_series(tmp_path / "P001", SLICES, SeriesDescription="AX T2")
    with pytest.raises(UserError, match="ax_t2"):
        open_dataset(sheet(tmp_path, {"P001": "a"}), series=["t1"])


def test_follow_up_scans_are_all_kept_as_one_patients(tmp_path):
    for session in (1, 2):
        write_nifti(tmp_path / f"sub-01/ses-{session}/sub-01_ses-{session}_T1w.nii", SLICES)
    assert rows(open_dataset(sheet(tmp_path, {"sub-01": "a"})), "patient") == [("sub-01",)] * 2


def test_a_volume_is_picked_from_a_4d_file_and_shares_a_3d_mask(tmp_path):
    scan = nifti_volume(SLICES)
    voxels = np.stack([255 - scan.get_fdata(), scan.get_fdata()], -1)
    nibabel.save(nibabel.Nifti1Image(voxels, scan.affine), tmp_path / "1.nii")
    write_nifti(tmp_path / "outline.nii", LESION)
    (tmp_path / "list.csv").write_text("path,label,mask\n1.nii,a,outline.nii\n")
    with pytest.raises(UserError, match=r"(?s)volume_0.*volume_1"):
        open_dataset(tmp_path / "list.csv")
    for series in ("1", "volume_1"):
        (found,) = read(open_dataset(tmp_path / "list.csv", series=[series]))
        assert np.array_equal(found.images, SLICES) and np.array_equal(found.masks, LESION)


def test_every_broken_slice_and_misplaced_mask_is_named_at_once(tmp_path):
    files = {name: write_series(tmp_path / name, SLICES) for name in PEOPLE}
    for name, length in (("P001", 140), ("P002", -9)):  # cut in its header, and in its pixels
        files[name][1].write_bytes(files[name][1].read_bytes()[:length])
    nibabel.save(nibabel.Nifti1Image(LESION.T.astype(np.uint8), np.eye(4)), tmp_path / "P003_mask.nii")
    with pytest.raises(UserError) as error:
        write_bundle(open_dataset(sheet(tmp_path)), tmp_path / "bundle.zip")
        read(open_bundle(tmp_path / "bundle.zip"))
    assert str(files["P002"][1]) in str(error.value) and "does not lie on the voxels" in str(error.value)
    assert str(files["P001"][1]) in str(error.value)


def test_the_audit_ties_a_scan_to_its_copy_and_to_a_picture_of_one_slice(tmp_path):
    write_hospital(tmp_path, "dicom", 24).unlink()
    _, plane, slices, _ = patient(0)
    write_nifti(tmp_path / "copy.nii", slices[3:], plane)
    Image.fromarray((patient(1)[2][7] // 16).astype(np.uint8)).save(tmp_path / "slice.png")
    lines = [f"{name},a\n" for name in [*(f"MRN{n:04}" for n in range(24)), "copy.nii", "slice.png"]]
    (tmp_path / "list.csv").write_text("path,label\n" + "".join(lines))
    found = audit(open_dataset(tmp_path / "list.csv"))
    assert found.images["group"].tolist() == [*range(24), 0, 1]
    assert found.links[["a", "b", "kind"]].to_numpy().tolist() == [[0, 24, "copy"], [1, 25, "neighbour"]]


def test_headers_that_are_read_in_processes_give_the_same_dataset(several, monkeypatch):
    due = open_dataset(several, series=["ax_t1"])
    monkeypatch.setattr(contents, "MANY_HEADERS", 1)
    monkeypatch.setattr(contents, "AT_ONCE", 3)
    found = open_dataset(several, series=["ax_t1"])
    assert found.table.equals(due.table) and found.left_out == due.left_out


def test_a_date_may_follow_any_id_and_a_missing_label_lists_the_columns(tmp_path):
    write_series(tmp_path / "TCGA_DU_A5TP_19970614", SLICES)
    with pytest.raises(UserError, match="Rename one of grade"):
        open_dataset(sheet(tmp_path, {"TCGA_DU_A5TP": 2}, ("Patient", "grade")))
    assert rows(open_dataset(sheet(tmp_path, {"TCGA_DU_A5TP": 2})), "patient") == [("TCGA_DU_A5TP",)]


@pytest.mark.parametrize("lacking", ["a slice", "geometry"])
def test_files_that_share_no_uid_are_still_one_scan(tmp_path, lacking):
    for name, label in PEOPLE.items():
        tags = {"SeriesInstanceUID": generate_uid, "InstanceNumber": itertools.count(1).__next__}
        tags |= {"ImagePositionPatient": None} if lacking == "geometry" else {}
        write_series(tmp_path / label / name, np.tile(SLICES, (3, 1, 1)), **tags)[5].unlink()
    dataset = open_dataset(tmp_path)
    assert len(dataset) == len(dataset.scans) == 3


def test_a_series_in_two_folders_with_a_slice_sent_twice_is_one_scan(tmp_path):
    uid = generate_uid()
    write_series(tmp_path / "P001/cd1", SLICES[:2], SeriesInstanceUID=uid)
    write_series(tmp_path / "P001/cd2", SLICES[2:], steps=[2, 3], SeriesInstanceUID=uid)
    write_series(tmp_path / "P002", SLICES, SeriesInstanceUID="1.2.3")
    write_series(tmp_path / "P002", SLICES[:1], prefix="again", SeriesInstanceUID="1.2.3")
    dataset = open_dataset(sheet(tmp_path, {"P001": "a", "P002": "b"}))
    np.testing.assert_array_equal([one.images for one in read(dataset)], [SLICES] * 2)
    assert rows(dataset, "path") == [("P001",), ("P002",)] and len(dataset.left_out["a repeated file"]) == 1


def test_folders_and_headers_that_name_different_listed_patients_stop_the_run(tmp_path):
    for folder, stated in ((1, "2"), (2, "1"), (3, "3")):
        write_series(tmp_path / f"{folder:08}", SLICES, PatientID=stated)
    with pytest.raises(UserError, match=r"(?s)by their headers another's.*line 2.*line 3"):
        open_dataset(sheet(tmp_path, {1: "a", 2: "b", 3: "a"}))


def test_a_longer_name_is_another_person(tmp_path):
    for name in ("Li", "Li Na"):
        write_series(tmp_path / name, SLICES)
    assert rows(open_dataset(sheet(tmp_path, {"Li": "a"})), "path") == [("Li",)]


def follow_the_first_line(path):
    """Paste the first `series` line of each error, as a user would."""
    series = []
    for _ in range(4):
        try:
            return open_dataset(path, series=series)
        except UserError as error:
            value = yaml.safe_load(shlex.split(str(error).splitlines()[1])[4].removeprefix("series="))
            series = value if isinstance(value, list) else [value]
    pytest.fail("The lines go round in circles.")


def test_series_of_one_name_or_only_a_protocol_are_choices_and_pasted_lines_settle_them(tmp_path):
    for number in (7, 5):
        write_series(tmp_path / f"P001/{9 - number}", SLICES, SeriesDescription="T1 SE", SeriesNumber=number)
    for name in ("T1 SE", "T2"):
        write_series(tmp_path / "P002", SLICES, prefix=name, SeriesDescription="", ProtocolName=name)
    write_series(tmp_path / "P003", SLICES, SeriesDescription="Head CT")
    table = sheet(tmp_path)
    assert len(follow_the_first_line(table)) == 3
    found = open_dataset(table, series=["t1_se_take_2", "t2", "ct"])
    assert [scan.description for scan in found.scans.values()] == ["T1 SE", "T2", "Head CT"]
    assert found.table["path"][0] == "P001/2"
    with pytest.raises(UserError, match="head_ct"):
        open_dataset(table, series=["t1_se_take_2", "t2"])


def test_series_does_not_settle_for_what_it_passed_over(tmp_path):
    for name in ("smith_t1", "smith_t1ce", "jones_t1ce", "jones_flair"):
        write_nifti(tmp_path / f"glioma/{name}.nii", SLICES)
    with pytest.raises(UserError, match="for 1 of the patients, as at jones"):
        open_dataset(tmp_path, series=["t1"])
    assert Reading.of(open_dataset(tmp_path, series=["t1ce"])).series == {"t1ce": 2}


def test_t1c_is_with_contrast_and_not_coronal(tmp_path):
    for number, name in enumerate(["T1 COR", "AX T1 -C", "AX T1+C"]):
        write_series(tmp_path / f"P001/{number}", SLICES, SeriesDescription=name)
    assert rows(open_dataset(sheet(tmp_path, {"P001": "a"}), series=["t1c"]), "path") == [("P001/2",)]


def test_a_mask_is_never_a_scan_a_brain_or_another_visits(tmp_path):
    table = sheet(tmp_path, {"P001": "a"})
    write_nifti(tmp_path / "P001.nii", SLICES)
    other = write_nifti(tmp_path / "P001_drawn.nii", LESION & (SLICES > 230))
    with pytest.raises(UserError, match="this is a mask, not a scan"):
        read(open_dataset(table, series=["drawn"]))
    assert rows(open_dataset(table, series=["plain"]), "path") == [("P001.nii",)]
    other.unlink()
    write_nifti(tmp_path / "P001_mask.nii", SLICES > 100)
    with pytest.raises(UserError, match="not the brain"):
        read(open_dataset(table))
    write_nifti(tmp_path / "P001_visit2.nii", SLICES)
    with pytest.raises(UserError, match="several scans"):
        open_dataset(table)
    write_nifti(tmp_path / "P001_visit2_mask.nii", LESION)
    assert rows(open_dataset(table), "mask") == [("P001_mask.nii",), ("P001_visit2_mask.nii",)]
