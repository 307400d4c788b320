import itertools
import shutil

import nibabel
import numpy as np
import pytest
from hospital import (
    DIRECTIONS,
    ORIGIN,
    dicom_file,
    nifti_volume,
    slices_of,
    stack_of,
    write_nifti,
    write_series,
)
from pydicom import Dataset, dcmread
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian
from scipy.spatial.transform import Rotation

from tumorbench.errors import UserError
from tumorbench.formats import pixels
from tumorbench.formats.images import read_header, stored_frames
from tumorbench.formats.stacks import arrange
from tumorbench.formats.volumes import read_slices, shows_head, write_mask

# Every grey level, often enough that the brightest is no outlier.
SLICES = np.random.default_rng(0).integers(256, size=(6, 24, 32)).astype(np.uint16)


def marked_places(volume):
    """In millimetres, by nibabel alone."""
    places = nibabel.affines.apply_affine(volume.affine, np.argwhere(volume.get_fdata()))
    return sorted(map(tuple, places.round(2)))


@pytest.mark.parametrize("plane", DIRECTIONS)
@pytest.mark.parametrize("degrees", [0, 20])
def test_dicom_and_nifti_give_the_radiologists_slices(tmp_path, plane, degrees):
    directions = DIRECTIONS[plane] @ Rotation.from_rotvec([degrees, degrees / 2, 0], degrees=True).as_matrix()
    window = {"WindowCenter": 100, "WindowWidth": 50}
    series = write_series(tmp_path / "series", SLICES * 16, directions, **window)
    for files in (series, [write_nifti(tmp_path / "a.nii.gz", SLICES, directions)]):
        np.testing.assert_array_equal(slices_of(*files), SLICES)
        grid = stack_of(*files).grid
        axis = np.abs(DIRECTIONS[plane][2]).argmax()
        centres = ORIGIN + [[15.5 * 1.5, 11.5 * 1.5, 6 * step] for step in range(6)] @ directions
        assert grid.plane == plane and grid.positions() == pytest.approx(centres[:, axis], abs=0.01)


@pytest.mark.parametrize("plane", DIRECTIONS)
def test_the_order_in_which_voxels_are_stored_changes_nothing_and_a_mask_goes_back_into_it(tmp_path, plane):
    lesion = np.zeros(SLICES.shape, bool)
    lesion[1, 2:5, 20] = lesion[2, 3, 21] = True
    scan, truth = nifti_volume(SLICES, plane), nifti_volume(lesion.astype(np.uint8), plane)
    for axes, signs in itertools.product(
        itertools.permutations(range(3)), itertools.product((1, -1), repeat=3)
    ):
        turn = np.column_stack([axes, signs])
        nibabel.save(scan.as_reoriented(turn), tmp_path / "a.nii")
        np.testing.assert_array_equal(slices_of(tmp_path / "a.nii"), SLICES)
        write_mask(lesion, stack_of(tmp_path / "a.nii").grid, tmp_path / "mask.nii")
        written, due = nibabel.load(tmp_path / "mask.nii"), truth.as_reoriented(turn)
        np.testing.assert_array_equal(written.dataobj, due.dataobj)
        np.testing.assert_allclose(written.affine, due.affine, atol=1e-4)


def test_a_series_that_is_stored_mirrored_and_transposed_is_turned_upright(tmp_path):
    stored = SLICES[:, :, ::-1].swapaxes(1, 2)
    files = write_series(tmp_path, stored, np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]]))
    np.testing.assert_array_equal(slices_of(*files), SLICES)


def test_a_fine_volume_is_cut_axially_whatever_its_plane(tmp_path):
    voxels = np.random.default_rng(0).integers(256, size=(20, 24, 28)).astype(np.uint16)
    series = write_series(tmp_path / "series", voxels, "sagittal", (1, 1, 1))
    axial = voxels[:, ::-1].transpose(1, 2, 0)  # up the rows; then to the back, and to the left
    for files in (series, [write_nifti(tmp_path / "a.nii", voxels, "sagittal", (1, 1, 1))]):
        np.testing.assert_array_equal(slices_of(*files), axial)
    assert stack_of(*series).grid.frames() is None


def test_wide_pixels_become_square_alike_and_a_mask_returns_to_them(tmp_path):
    series = write_series(tmp_path / "series", SLICES, "coronal", (2, 1, 6))
    ours = slices_of(*series)
    assert ours.shape == (6, 24, 64)
    np.testing.assert_array_equal(
        ours, slices_of(write_nifti(tmp_path / "a.nii", SLICES, "coronal", (2, 1, 6)))
    )
    lesion, stored = np.zeros(ours.shape, bool), np.zeros(SLICES.shape, np.uint8)
    lesion[1, 3, 10:14] = stored[1, 3, 5:7] = 1
    write_mask(lesion, stack_of(*series).grid, tmp_path / "mask.nii")
    due = nifti_volume(stored, "coronal", (2, 1, 6))
    assert marked_places(nibabel.load(tmp_path / "mask.nii")) == marked_places(due)


def test_a_missing_slice_moves_no_other(tmp_path):
    stack = stack_of(*write_series(tmp_path, SLICES, steps=[0, 1, 2, 5, 6, 7]))
    assert stack.grid.positions() == pytest.approx(ORIGIN[2] + 6 * np.array([0, 1, 2, 5, 6, 7]))
    lesion = np.zeros(SLICES.shape, bool)
    lesion[4, 0, 0] = True
    write_mask(lesion, stack.grid, tmp_path / "mask.nii")
    assert marked_places(nibabel.load(tmp_path / "mask.nii")) == [(90, 100, ORIGIN[2] + 36)]


def test_each_slices_own_rescaling_is_applied(tmp_path):
    slopes = iter([1, 2, 4] * 2)
    stored = SLICES * np.array([4, 2, 1] * 2, np.uint16)[:, None, None]
    files = write_series(tmp_path, stored, RescaleSlope=lambda: next(slopes), RescaleIntercept=0)
    np.testing.assert_array_equal(slices_of(*files), SLICES)


@pytest.mark.parametrize(
    "blanked", [{"ImagePositionPatient": [0, 0, 0]}, {"ImageOrientationPatient": [0] * 6}]
)
def test_without_geometry_the_instance_numbers_give_the_order(tmp_path, blanked):
    numbers = itertools.count(8)
    files = write_series(tmp_path, SLICES, InstanceNumber=lambda: next(numbers), **blanked)
    np.testing.assert_array_equal(slices_of(*files), SLICES)
    assert not stack_of(*files).grid.placed


def test_an_enhanced_file_is_sorted_by_its_frames_positions(tmp_path):
    def item(**tags):
        found = Dataset()
        found.update(tags)
        return [found]

    order = [3, 0, 5, 1, 4, 2]
    shared = item(
        PlaneOrientationSequence=item(ImageOrientationPatient=[1, 0, 0, 0, 0, -1]),
        PixelMeasuresSequence=item(PixelSpacing=[1, 1]),
    )
    each = [item(PlanePositionSequence=item(ImagePositionPatient=[0, 6 * step, 0]))[0] for step in order]
    scan = dicom_file(
        SLICES[order], SharedFunctionalGroupsSequence=shared, PerFrameFunctionalGroupsSequence=each
    )
    scan.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    np.testing.assert_array_equal(slices_of(tmp_path / "a.dcm"), SLICES)


def test_echoes_and_a_fourth_axis_are_volumes(tmp_path):
    both = [SLICES, 255 - SLICES]
    for echo in (1, 0):
        write_series(tmp_path / "series", both[echo], prefix="ba"[echo], EchoNumbers=echo + 1)
    first = nifti_volume(SLICES)
    voxels = np.stack([first.dataobj, nifti_volume(both[1]).dataobj], -1)
    nibabel.save(nibabel.Nifti1Image(voxels, first.affine), tmp_path / "a.nii.gz")
    for folder, pattern in ((tmp_path / "series", "*"), (tmp_path, "*.gz")):
        stacks = arrange({file.name: read_header(file) for file in folder.glob(pattern)})
        assert [stack.volume for stack in stacks] == [0, 1]
        np.testing.assert_array_equal([read_slices(folder, stack) for stack in stacks], both)


def test_a_hot_voxel_or_one_that_is_no_number_does_not_darken_the_scan(tmp_path):
    voxels = np.tile(SLICES, (4, 2, 2)).astype(np.float32)
    voxels[0, 0, :2] = 1e6, np.nan
    nibabel.save(nifti_volume(voxels), tmp_path / "a.nii")
    found = slices_of(tmp_path / "a.nii")
    np.testing.assert_array_equal(found[1:], voxels[1:])
    assert found[0, 0, :2].tolist() == [255, 0]


def test_slices_beyond_the_head_are_told_apart():
    z, y, x = np.ogrid[-12:13, -48:48, -48:48]
    head = np.where((z / 10) ** 2 + (y / 40) ** 2 + (x / 40) ** 2 < 1, 150, 4).astype(np.uint8)
    assert np.flatnonzero(shows_head(head)).tolist() == list(range(4, 21))


def test_a_series_past_the_limit_is_refused_before_it_is_read(tmp_path, monkeypatch):
    stack = stack_of(*write_series(tmp_path / "series", SLICES))
    shutil.rmtree(tmp_path / "series")
    monkeypatch.setattr(pixels, "MAX_VOXELS", SLICES.size - 1)
    with pytest.raises(UserError, match="larger than the limit"):
        read_slices(tmp_path / "series", stack)


@pytest.mark.parametrize("syntax", [ExplicitVRLittleEndian, ImplicitVRLittleEndian])
@pytest.mark.parametrize(("kind", "bits"), [("u2", 12), ("i2", 12), ("i2", 16)])
def test_plain_pixels_are_read_as_pydicom_reads_them(tmp_path, syntax, kind, bits):
    junk = np.random.default_rng(0).integers(2**16, size=(24, 32)).astype(kind)  # in the unused bits too
    scan = dicom_file(junk, BitsStored=bits, HighBit=bits - 1)
    scan.file_meta.TransferSyntaxUID = syntax
    scan.save_as(file := tmp_path / "a.dcm", enforce_file_format=True)
    raw = read_header(file).raw
    assert raw is not None
    np.testing.assert_array_equal(next(stored_frames(file, [0], False, raw)), dcmread(file).pixel_array)
