import struct
import zipfile
import zlib
from pathlib import Path

import cv2
import nibabel
import numpy as np
import pydicom
import pytest
from hospital import slices_of
from PIL import Image

from tumorbench.errors import UserError
from tumorbench.formats.images import is_image, read_header, read_image, read_mask

PYDICOM_SAMPLES = Path(pydicom.__file__).parent / "data" / "test_files"


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [
        *[("png", mode) for mode in ("L", "LA", "P", "RGB", "RGBA")],
        *[("tif", mode) for mode in ("L", "RGB", "CMYK")],
        *[("bmp", "L"), ("bmp", "RGB"), ("webp", "RGB"), ("gif", "L")],
    ],
)
def test_eight_bit_values_stay_as_they_are(tmp_path, picture, suffix, mode):
    dim = picture // 2 + 20
    Image.fromarray(dim).convert(mode).save(tmp_path / f"a.{suffix}", lossless=True)
    np.testing.assert_array_equal(read_image(tmp_path / f"a.{suffix}"), dim, strict=True)


@pytest.mark.parametrize(
    ("suffix", "dtype", "channels"),
    [
        *[("png", "u2", channels) for channels in (1, 3)],
        *[("tif", "u2", channels) for channels in (1, 3)],
        *[("tif", dtype, 1) for dtype in ("i2", "i4", "f4")],
    ],
)
def test_twelve_bits_are_scaled_and_not_clipped(tmp_path, picture, suffix, dtype, channels):
    deep = picture.astype(dtype) * 16 + (7 if dtype == "u2" else -1000)
    cv2.imwrite(str(tmp_path / f"a.{suffix}"), np.dstack([deep] * channels))
    np.testing.assert_array_equal(read_image(tmp_path / f"a.{suffix}"), picture, strict=True)


def test_values_that_are_not_finite_turn_black(tmp_path):
    Image.fromarray(np.array([[np.nan, 1, 2, 6, np.inf]], "f4")).save(tmp_path / "a.tif")
    assert read_image(tmp_path / "a.tif").tolist() == [[0, 0, 51, 255, 0]]


def test_transparent_pixels_are_black(tmp_path):
    Image.fromarray(np.array([[[255, 255, 255, 0], [90, 90, 90, 255]]], "u1")).save(tmp_path / "a.png")
    assert read_image(tmp_path / "a.png").tolist() == [[0, 90]]


def test_a_colour_jpeg_gives_its_brightness(tmp_path):
    Image.new("RGB", (16, 16), (200, 100, 50)).save(tmp_path / "a.jpg", quality=95)
    assert read_image(tmp_path / "a.jpg") == pytest.approx(0.299 * 200 + 0.587 * 100 + 0.114 * 50, abs=1.5)


@pytest.mark.parametrize("suffix", ["png", "tif", "jpg"])
def test_the_orientation_tag_is_obeyed(tmp_path, picture, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6  # turn a quarter clockwise to view
    options = {"quality": 100} if suffix == "jpg" else {}
    Image.fromarray(np.rot90(picture)).save(tmp_path / f"a.{suffix}", exif=exif, **options)
    np.testing.assert_allclose(read_image(tmp_path / f"a.{suffix}"), picture, atol=2 * (suffix == "jpg"))


def test_content_counts_and_not_the_extension(tmp_path, picture):
    Image.fromarray(picture).save(tmp_path / "a.jpg", "PNG")
    np.testing.assert_array_equal(read_image(tmp_path / "a.jpg"), picture)


@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp"])
@pytest.mark.parametrize("kept", [0, 0.8])
def test_a_truncated_file_is_named(tmp_path, picture, suffix, kept):
    file = tmp_path / f"cut.{suffix}"
    Image.fromarray(picture).save(file)
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    with pytest.raises(UserError, match=file.name):
        read_image(file)


@pytest.mark.parametrize("side", [8_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    Image.new("L", (1, 1)).save(tmp_path / "a.png")
    content = (tmp_path / "a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    (tmp_path / "a.png").write_bytes(
        content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]
    )
    with pytest.raises(UserError, match="limit of 50,000,000 pixels"):
        read_image(tmp_path / "a.png")


@pytest.fixture
def lesion():
    rows, columns = np.mgrid[:40, :56]
    return np.hypot(rows - 15, columns - 30) < 9


@pytest.mark.parametrize("levels", [(1,), (255,), (1, 2, 4), (85, 170, 255), (1000,)])
def test_masks_of_any_numbering(tmp_path, lesion, levels):
    values = lesion * np.resize(levels, lesion.shape)
    Image.fromarray(values.astype("u2" if max(levels) > 255 else "u1")).save(tmp_path / "m.png")
    np.testing.assert_array_equal(read_mask(tmp_path / "m.png"), lesion, strict=True)


@pytest.mark.parametrize("palette", [[0, 0, 0, 0, 0, 128], [68, 1, 84, 253, 231, 37], [0, 0, 0, 1, 1, 1]])
def test_palette_masks(tmp_path, lesion, palette):
    mask = Image.fromarray(lesion.astype("u1"))
    mask.putpalette(palette)
    mask.save(tmp_path / "m.png")
    np.testing.assert_array_equal(read_mask(tmp_path / "m.png"), lesion)


@pytest.mark.parametrize("quality", [75, 95])
def test_masks_with_jpeg_noise_even_when_saved_again_as_png(tmp_path, lesion, quality):
    Image.fromarray(lesion).convert("L").save(tmp_path / "m.jpg", quality=quality)
    with Image.open(tmp_path / "m.jpg") as noisy:
        noisy.save(tmp_path / "m.png")
    for name in ("m.jpg", "m.png"):
        np.testing.assert_array_equal(read_mask(tmp_path / name), lesion)


def test_one_bit_empty_and_full_masks(tmp_path, lesion):
    for truth in (lesion, np.zeros_like(lesion), np.ones_like(lesion)):
        Image.fromarray(truth).save(tmp_path / "m.png")
        np.testing.assert_array_equal(read_mask(tmp_path / "m.png"), truth)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_monochrome1_and_monochrome2_load_alike(tmp_path, picture, write_dicom, dtype):
    values = picture.astype(dtype) * (1 if dtype == "u1" else 16)
    positive = write_dicom(tmp_path / "IM1", values)
    negative = write_dicom(tmp_path / "IM2", values.max() - values, "MONOCHROME1")
    np.testing.assert_array_equal(read_image(positive), picture)
    np.testing.assert_array_equal(read_image(negative), picture)


def test_the_dicom_window_applies_after_the_rescale(tmp_path, write_dicom):
    stored = np.array([[0, 550, 560, 600, 4000, 4000]], "u2")  # rescaled: -1000, 100, 120, 200, 7000
    tags = {"RescaleSlope": 2, "RescaleIntercept": -1000, "WindowCenter": [150.5, 9], "WindowWidth": [101, 9]}
    assert read_image(write_dicom(tmp_path / "a.dcm", stored, **tags)).tolist() == [[0, 0, 51, 255, 255, 255]]


def test_a_dicom_window_of_no_width_is_ignored(tmp_path, picture, write_dicom):
    file = write_dicom(tmp_path / "a.dcm", picture, WindowCenter=0, WindowWidth=0, PatientID="007")
    np.testing.assert_array_equal(read_image(file), picture)
    assert read_header(file).patient == "007"


@pytest.mark.parametrize("syntax", ["RLE", "bigendian", "implicit", "jp2klossless", "jpeg_ls_lossless"])
def test_dicom_transfer_syntaxes(syntax):
    plain = read_image(PYDICOM_SAMPLES / "MR_small.dcm")
    assert len(np.unique(plain)) > 100
    np.testing.assert_array_equal(read_image(PYDICOM_SAMPLES / f"MR_small_{syntax}.dcm"), plain)


def test_lossless_jpeg_dicom_in_colour():
    expected = Image.fromarray(pydicom.dcmread(PYDICOM_SAMPLES / "SC_rgb_rle.dcm").pixel_array).convert("L")
    np.testing.assert_allclose(read_image(PYDICOM_SAMPLES / "SC_rgb_jpeg_gdcm.dcm"), expected, atol=1)


@pytest.mark.parametrize(
    ("name", "fault"), [("MR_truncated.dcm", "cannot be read"), ("rtplan.dcm", "no image")]
)
def test_unusable_dicom_is_named(name, fault):
    with pytest.raises(UserError, match=f"{name}.*{fault}"):
        read_image(PYDICOM_SAMPLES / name)


def test_frames_without_geometry_stay_as_they_are(tmp_path, picture, write_dicom):
    frames = np.stack([picture, picture[::-1], 255 - picture])
    first, *rest = (Image.fromarray(frame) for frame in frames)
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest)
    for file in (tmp_path / "a.tif", write_dicom(tmp_path / "a.dcm", frames)):
        np.testing.assert_array_equal(slices_of(file), frames)
        with pytest.raises(UserError, match="3 slices"):
            read_image(file)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize(("axes", "name"), [("RAS", "a.nii"), ("LPS", "a.nii.gz"), ("PIR", "a.nii.gz")])
def test_nifti_slices_are_axial_and_radiological(tmp_path, kind, axes, name):
    voxels = np.zeros((6, 8, 4), "i2")
    voxels[5, 6, 3] = 900  # at the patient's far right, next to the front, at the top
    turn = nibabel.orientations.axcodes2ornt(axes)
    stored = nibabel.orientations.ornt_transform(nibabel.orientations.axcodes2ornt("RAS"), turn)
    nibabel.save(kind(voxels, np.eye(4)).as_reoriented(stored), tmp_path / name)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(tmp_path / name, name)

    expected = np.zeros((4, 8, 6), "u1")
    expected[3, 1, 0] = 255
    for file in (tmp_path / name, zipfile.Path(tmp_path / "a.zip") / name):
        np.testing.assert_array_equal(slices_of(file), expected, strict=True)


def test_nifti_pixels_are_made_square(tmp_path):
    nibabel.save(nibabel.Nifti1Image(np.ones((5, 20, 2, 1), "f4"), np.diag([4, 1, 1, 1])), tmp_path / "a.nii")
    assert slices_of(tmp_path / "a.nii").shape == (2, 20, 20)


@pytest.mark.parametrize(
    "tags",
    [
        {"RescaleSlope": None, "RescaleIntercept": None},
        {"VOILUTFunction": ""},
        {"PixelSpacing": [0, 0]},
        {"PixelSpacing": None},
        {"RescaleSlope": 4, "RescaleIntercept": 0, "Modality": "MR"},  # and the window is in stored values
        {
            "RescaleSlope": 4,
            "RescaleIntercept": 0,
            "Modality": "MR",
            "WindowCenter": 8160,
            "WindowWidth": 16320,
        },
    ],
)
def test_vendors_quirks_give_the_plain_picture(tmp_path, picture, write_dicom, tags):
    values, window = picture.astype("u2") * 16, {"WindowCenter": 2040, "WindowWidth": 4080}
    found = read_image(write_dicom(tmp_path / "a.dcm", values, **window | tags))
    np.testing.assert_allclose(found, picture, atol=1)


@pytest.mark.parametrize("implicit", [True, False])
def test_dicom_without_a_preamble_or_an_extension(tmp_path, picture, write_dicom, implicit):
    scan = pydicom.dcmread(write_dicom(tmp_path / "a.dcm", picture, PatientID="7"))
    scan.preamble = None
    del scan.file_meta
    pydicom.dcmwrite(tmp_path / "IM1", scan, implicit_vr=implicit, little_endian=True)
    assert b"DICM" not in (tmp_path / "IM1").read_bytes() and is_image(tmp_path, "IM1")
    np.testing.assert_array_equal(read_image(tmp_path / "IM1"), picture)
    assert read_header(tmp_path / "IM1").patient == "7"


@pytest.mark.parametrize(
    ("tags", "shape"),
    [
        ({"PixelSpacing": [1, 2]}, (24, 64)),
        ({"PixelSpacing": [1.5, 0.5]}, (72, 32)),
        ({"PixelAspectRatio": [2, 1]}, (48, 32)),
    ],
)
def test_dicom_pixels_become_square(tmp_path, picture, write_dicom, tags, shape):
    assert read_image(write_dicom(tmp_path / "a.dcm", picture, **tags)).shape == shape


def test_a_file_that_aborts_its_decoder_fails_alone(tmp_path):
    intact = PYDICOM_SAMPLES / "MR_small_jpeg_ls_lossless.dcm"
    scan = pydicom.dcmread(intact)
    scan.Rows += 2
    scan.save_as(tmp_path / "taller.dcm")
    before = read_image(intact)
    with pytest.raises(UserError, match=r"taller\.dcm: cannot be read"):
        read_image(tmp_path / "taller.dcm")
    np.testing.assert_array_equal(read_image(intact), before)


def test_compressed_frames_come_in_order(tmp_path, picture, write_dicom):
    frames = np.stack([picture, picture[::-1], 255 - picture])
    scan = pydicom.dcmread(write_dicom(tmp_path / "a.dcm", frames))
    scan.compress(pydicom.uid.RLELossless, encoding_plugin="pydicom")
    scan.save_as(tmp_path / "a.dcm")
    np.testing.assert_array_equal(slices_of(tmp_path / "a.dcm"), frames)
