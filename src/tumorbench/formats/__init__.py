"""File formats: from a picture, DICOM or NIfTI file to 8-bit grey pixels."""
