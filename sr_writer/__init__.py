"""A source header and an Analysis in, DICOM objects out."""
