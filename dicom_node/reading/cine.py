"""Loops that did not come from a scanner, dressed as a scanner would send them."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

import cv2
from pydicom import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate
from pydicom.tag import Tag
from pydicom.uid import JPEGBaseline8Bit, UltrasoundMultiFrameImageStorage, generate_uid
from pydicom.valuerep import DSfloat

from dicom_node.reading.attributes import SPATIAL_2D, TISSUE
from dicom_node.reading.layout import Layout
from dicom_node.reading.pipeline import ahead
from summarizer.loop import Box, Loop, Pixels

REQUIRED_BUT_UNKNOWN = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "PatientOrientation"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
    *("Manufacturer", "Laterality"),
)


def encode_jpeg(rgb: Pixels, quality: int) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, quality]
    options += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_422]
    return cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), options)[1].tobytes()


def describe_jpeg(rows: int, columns: int) -> Dataset:
    """The attributes of frames from `encode_jpeg`."""
    description = Layout(1, rows, columns, "YBR_FULL_422").description()
    description.LossyImageCompression = "01"
    description.LossyImageCompressionMethod = "ISO_10918_1"
    return description


def cine_header(
    frames: int, rows: int, columns: int, frame_rate: float, seed: str | None = None
) -> Dataset:
    """A US Multi-frame header of no patient, in a study of its own. A seed fixes its UIDs."""
    header = describe_jpeg(rows, columns)
    for keyword in REQUIRED_BUT_UNKNOWN:
        setattr(header, keyword, "")
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
        setattr(header, keyword, generate_uid(entropy_srcs=[seed, keyword] if seed else None))
    header.SpecificCharacterSet = "ISO_IR 192"
    header.SOPClassUID = UltrasoundMultiFrameImageStorage
    header.ImageType = ["ORIGINAL", "PRIMARY"]
    header.Modality = "US"
    header.SeriesNumber = header.InstanceNumber = 1
    header.NumberOfFrames = frames
    header.FrameIncrementPointer = Tag("FrameTime")
    header.FrameTime = DSfloat(round(1000 / frame_rate, 6))
    header.file_meta = FileMetaDataset()
    header.file_meta.TransferSyntaxUID = JPEGBaseline8Bit
    return header


def write_cine(
    loop: Loop, path: Path, *, quality: int = 90, attributes: Mapping[str, object] | None = None
) -> Dataset:
    """Write `loop` as a JPEG US Multi-frame file of today, and return its header.

    `attributes`, by keyword, are added to the header or replace what is in it.
    """
    [first] = loop.grey([0])
    rows, columns = first.shape
    header = cine_header(loop.frame_count, rows, columns, loop.frame_rate)
    now = datetime.now()
    header.StudyDate = header.ContentDate = f"{now:%Y%m%d}"
    header.StudyTime = header.ContentTime = f"{now:%H%M%S}"
    if loop.region:
        header.SequenceOfUltrasoundRegions = [_uncalibrated_region(loop.region)]
    for keyword, value in (attributes or {}).items():
        setattr(header, keyword, value)
    frames = loop.rgb(range(loop.frame_count))
    encoded = ahead(lambda frame: encode_jpeg(frame, quality), frames, 3 * first.size)
    header.PixelData = encapsulate(list(encoded))
    header.save_as(path, enforce_file_format=True)
    del header.PixelData
    return header


def _uncalibrated_region(box: Box) -> Dataset:
    region = Dataset()
    region.RegionSpatialFormat, region.RegionDataType, region.RegionFlags = SPATIAL_2D, TISSUE, 0
    region.RegionLocationMinX0, region.RegionLocationMaxX1 = box.left, box.right - 1
    region.RegionLocationMinY0, region.RegionLocationMaxY1 = box.top, box.bottom - 1
    region.PhysicalUnitsXDirection = region.PhysicalUnitsYDirection = 0  # none
    region.PhysicalDeltaX = region.PhysicalDeltaY = 1.0
    return region
