"""Phantom patients as a hospital delivers them: DICOM series, NIfTI volumes and a sheet of diagnoses.

The geometry is written from the two standards, without the code under test.
"""

import nibabel
import numpy as np
import openpyxl
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, generate_uid

from tumorbench.formats.images import read_header
from tumorbench.formats.stacks import arrange
from tumorbench.formats.volumes import read_slices
from tumorbench.sources.phantoms.cohort import CLASSES
from tumorbench.sources.phantoms.head import Head

# In DICOM's axes (left, back, top): where a radiologist's columns, rows and slices run to.
DIRECTIONS = {
    "axial": np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1]]),
    "coronal": np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "sagittal": np.array([[0, 1, 0], [0, 0, -1], [1, 0, 0]]),
}
ORIGIN = np.array([-90.0, -100.0, -40.0])
SPACING = (1.5, 1.5, 6.0)  # of columns, rows and slices


def patient(number, size=96, count=20, seed=0):
    """The class, the plane, 12-bit slices and their masks."""
    label = CLASSES[number % 4]
    head = Head(label, size, np.random.default_rng([seed, number]))
    slices, masks = head.volume(count)
    return label, head.plane_name, slices.astype(np.uint16) * 16, masks


def dicom_file(values, **tags):
    scan = Dataset()
    scan.file_meta = FileMetaDataset()
    scan.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    scan.SOPClassUID, scan.Modality = MRImageStorage, "MR"
    scan.set_pixel_data(np.ascontiguousarray(values), "MONOCHROME2", 8 * values.itemsize)
    for name, value in tags.items():
        setattr(scan, name, value)
    return scan


def write_series(folder, slices, plane="axial", spacing=SPACING, steps=None, prefix="IM", **tags):
    """The files' names are shuffled, and they have no instance numbers. Returns them in the slices' order."""
    folder.mkdir(parents=True, exist_ok=True)
    directions = DIRECTIONS[plane] if isinstance(plane, str) else plane
    names = np.random.default_rng(0).permutation(len(slices))
    tags = {"SeriesInstanceUID": generate_uid(), "SeriesDescription": "T1 post"} | tags
    files = [folder / f"{prefix}{name:04}" for name in names]
    for file, values, step in zip(files, slices, steps or range(len(slices)), strict=True):
        geometry = {
            "ImageOrientationPatient": directions[:2].ravel().round(6).tolist(),
            "ImagePositionPatient": (ORIGIN + directions[2] * spacing[2] * step).round(4).tolist(),
            "PixelSpacing": [spacing[1], spacing[0]],
        }
        own = {name: value() if callable(value) else value for name, value in (geometry | tags).items()}
        dicom_file(values, **own).save_as(file, enforce_file_format=True)
    return files


def nifti_volume(slices, plane="axial", spacing=SPACING):
    """Stored as most tools store it, towards the right, the front and the top, whatever its plane."""
    directions = DIRECTIONS[plane] if isinstance(plane, str) else plane
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = directions.T * spacing, ORIGIN
    return nibabel.as_closest_canonical(nibabel.Nifti1Image(slices.T, np.diag([-1, -1, 1, 1]) @ affine))


def write_nifti(file, slices, plane="axial", spacing=SPACING):
    file.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nifti_volume(slices.astype(np.int16), plane, spacing), file)
    return file


def write_sheet(file, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return file


def write_hospital(folder, form, patients=60, masks=False, **options):
    """`form` is dicom or nifti. Returns the sheet, which names no file."""
    rows = [["Patient ID", "Diagnosis", "Sex", "Age"]]
    for number in range(patients):
        label, plane, slices, lesion = patient(number, **options)
        name = f"MRN{number:04}"
        if form == "dicom":
            write_series(folder / name / "series1", slices, plane, PatientID=name)
        else:
            write_nifti(folder / f"{name}.nii.gz", slices, plane)
        if masks and lesion.any():
            write_nifti(folder / f"{name}_seg.nii.gz", lesion, plane)
        rows.append([name, label, "FM"[number // 4 % 2], 20 + number % 60])
    return write_sheet(folder / "diagnoses.xlsx", rows)


def stack_of(*files):
    (stack,) = arrange({file.name: read_header(file) for file in files})
    return stack


def slices_of(*files):
    return read_slices(files[0].parent, stack_of(*files))
