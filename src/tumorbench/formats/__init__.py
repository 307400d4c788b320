"""File formats: from pictures, DICOM series and NIfTI volumes to 8-bit grey pixels."""
