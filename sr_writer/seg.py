"""The Segmentation: a binary plane for each finding in each frame of the summary that shows it."""

from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np
from pydicom import Dataset
from pydicom.tag import Tag

from sr_writer.dicom import codes
from sr_writer.dicom.calibration import pixel_spacing
from sr_writer.dicom.encoding import Attributes
from sr_writer.dicom.files import DeflatedPixels, write_deflated
from sr_writer.dicom.instances import Family, Instance
from sr_writer.drawing import COLOURS
from sr_writer.identity import PRODUCT, derived_uid
from summarizer.loop import Mask
from summarizer.results import Finding, Summary


class SegWriter:
    """Takes the masks frame by frame and keeps them deflated: plain, they can take gigabytes."""

    def __init__(self, family: Family, header: Dataset, summary: Summary) -> None:
        self._family, self._header, self._summary = family, header, summary
        self._planes: list[tuple[int, int]] = []  # segment number, summary frame number
        self._pixels = DeflatedPixels()
        self._spare_bits: Mask = np.zeros(0, bool)

    def add(self, frame_number: int, masks: Mapping[Finding, Mask]) -> None:
        for finding, mask in masks.items():
            self._add_plane(self._summary.findings.index(finding) + 1, frame_number, mask)

    def write(self, path: Path, summary_pixels: Dataset) -> None:
        if not self._planes:  # an image must have a frame
            self._add_plane(1, 1, np.zeros_like(self._summary.scan_mask))
        self._pixels.add(np.packbits(self._spare_bits, bitorder="little").tobytes())
        lossy = summary_pixels.get("LossyImageCompression") == "01"
        write_deflated(path, self._attributes(lossy), self._pixels)

    def _add_plane(self, segment: int, frame_number: int, mask: Mask) -> None:
        # Planes follow each other bit by bit, so one may start in the middle of a byte.
        rows, columns, spare = self._header.Rows, self._header.Columns, len(self._spare_bits)
        bits = np.zeros(spare + rows * columns, bool)
        bits[:spare] = self._spare_bits
        bits[spare:].reshape(rows, columns)[self._summary.scan_box.slices] = mask
        whole = len(bits) // 8 * 8
        self._pixels.add(np.packbits(bits[:whole], bitorder="little").tobytes())
        self._spare_bits = bits[whole:].copy()
        self._planes.append((segment, frame_number))

    def _attributes(self, lossy: bool) -> Attributes:
        family, header = self._family, self._header
        summary = family.instance("summary")
        return {
            **family.image_header("seg"),
            **_dimensions(derived_uid(family.seed, "dimensions")),
            "ImageType": ["DERIVED", "PRIMARY"],
            "ContentLabel": "LUNG_FINDINGS",
            "ContentDescription": "Lung ultrasound findings outlined by a model",
            "ContentCreatorName": "",
            "SegmentationType": "BINARY",
            "SegmentsOverlap": "UNDEFINED",
            "SegmentSequence": [
                _segment(number, finding, family.model)
                for number, finding in enumerate(self._summary.findings, 1)
            ],
            "ReferencedSeriesSequence": [
                {
                    "SeriesInstanceUID": summary.series,
                    "ReferencedInstanceSequence": [summary.reference()],
                }
            ],
            "SourceImageSequence": [summary.reference()],
            **_geometry(header),
            "PerFrameFunctionalGroupsSequence": [_plane(summary, *at) for at in self._planes],
            "NumberOfFrames": len(self._planes),
            "Rows": header.Rows,
            "Columns": header.Columns,
            "SamplesPerPixel": 1,
            "PhotometricInterpretation": "MONOCHROME2",
            "BitsAllocated": 1,
            "BitsStored": 1,
            "HighBit": 0,
            "PixelRepresentation": 0,
            "LossyImageCompression": "01" if lossy else "00",
        }


def _segment(number: int, finding: Finding, model: str) -> Attributes:
    colour = np.array([[COLOURS[finding]]], np.float32) / 255
    lightness, a, b = cv2.cvtColor(colour, cv2.COLOR_BGR2Lab)[0, 0].tolist()
    lab = lightness / 100, (a + 128) / 255, (b + 128) / 255
    return {
        "SegmentNumber": number,
        "SegmentLabel": finding.value,
        "SegmentAlgorithmType": "AUTOMATIC",
        "SegmentAlgorithmName": PRODUCT,
        "SegmentationAlgorithmIdentificationSequence": [
            {
                "AlgorithmFamilyCodeSequence": codes.sequence(codes.ARTIFICIAL_INTELLIGENCE),
                "AlgorithmName": PRODUCT,
                "AlgorithmVersion": model[-64:],
            }
        ],
        "SegmentedPropertyCategoryCodeSequence": codes.sequence(codes.IMAGING_FINDING),
        "SegmentedPropertyTypeCodeSequence": codes.sequence(codes.SEGMENTS[finding]),
        "RecommendedDisplayCIELabValue": [round(share * 0xFFFF) for share in lab],
    }


def _dimensions(uid: str) -> Attributes:
    pointers = {
        "ReferencedSegmentNumber": "SegmentIdentificationSequence",
        "TemporalPositionIndex": "FrameContentSequence",
    }
    return {
        "DimensionOrganizationSequence": [{"DimensionOrganizationUID": uid}],
        "DimensionIndexSequence": [
            {
                "DimensionOrganizationUID": uid,
                "DimensionIndexPointer": Tag(index),
                "FunctionalGroupPointer": Tag(group),
            }
            for index, group in pointers.items()
        ],
    }


def _geometry(header: Dataset) -> Attributes:
    """A loop has no patient geometry, but OHIF and highdicom cannot read a SEG without these."""
    spacing = pixel_spacing(header)
    measures = {"PixelSpacing": [f"{x:.9g}" for x in spacing or (1, 1)], "SliceThickness": 1}
    placeholders = "Orientation and slice thickness" if spacing else "All geometry and spacing"
    return {
        "ImageComments": f"{placeholders}: placeholders, not a calibration",
        "SharedFunctionalGroupsSequence": [
            {
                "PlaneOrientationSequence": [{"ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}],
                "PixelMeasuresSequence": [measures],
            }
        ],
    }


def _plane(summary: Instance, segment: int, frame_number: int) -> Attributes:
    source = {
        **summary.reference([frame_number]),
        "PurposeOfReferenceCodeSequence": codes.sequence(codes.SOURCE_IMAGE),
        "SpatialLocationsPreserved": "YES",
    }
    return {
        "DerivationImageSequence": [
            {
                "SourceImageSequence": [source],
                "DerivationCodeSequence": codes.sequence(codes.SEGMENTATION),
            }
        ],
        "FrameContentSequence": [
            {"TemporalPositionIndex": frame_number, "DimensionIndexValues": [segment, frame_number]}
        ],
        "SegmentIdentificationSequence": [{"ReferencedSegmentNumber": segment}],
    }
