"""The DICOM parts that several objects share."""
