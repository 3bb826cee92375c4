"""Frames in, an Analysis out. Knows no DICOM."""
