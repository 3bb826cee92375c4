"""Small DICOM files, for tests in which the picture does not matter."""

import numpy as np
from pydicom import Dataset
from pydicom.uid import UltrasoundImageStorage, UltrasoundMultiFrameImageStorage, generate_uid
from pynetdicom.dsutils import split_dataset


def make_object(path, *, frames=1, size=(32, 48), **attributes):
    """An uncompressed ultrasound still or loop of noise. `attributes` take DICOM keywords."""
    dataset = Dataset()
    dataset.SOPClassUID = UltrasoundMultiFrameImageStorage if frames > 1 else UltrasoundImageStorage
    dataset.StudyInstanceUID = generate_uid()
    dataset.SeriesInstanceUID = generate_uid()
    dataset.Modality = "US"
    dataset.PatientName = "Private^Patient"
    dataset.PatientID = "PRIVATE-4711"
    shape = (frames, *size) if frames > 1 else size
    pixels = np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)
    dataset.set_pixel_data(pixels, "MONOCHROME2", 8)
    dataset.update(attributes)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def data_set_bytes(path):
    """What C-STORE carries of a file: everything after the file meta information."""
    return path.read_bytes()[split_dataset(path)[1] :]
