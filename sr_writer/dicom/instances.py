"""The attributes that every result has, and references from one object to another."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib.metadata import version
from typing import Any

from pydicom import Dataset, uid

from sr_writer.dicom import codes, inherited
from sr_writer.dicom.encoding import Attributes
from sr_writer.identity import PRODUCT, RESULT_CLASSES, RESULT_MODEL_NAME, derived_uid

# Modality, description and the last digit of the series number, which sets the order in a viewer.
SERIES = {
    "exam_page": ("US", "Lung AI exam page", 0),
    "exam_report": ("SR", "Lung AI exam report", 1),
    "overlay": ("US", "Lung AI outlines", 2),
    "summary": ("US", "Lung AI key frames", 3),
    "seg": ("SEG", "Lung AI masks", 4),
    "report": ("SR", "Lung AI report", 5),
}
_MOST_FRAME_NUMBERS = 10_000  # that fit in one attribute
# Scanners also put loops in single-frame and retired classes, where a frame number is invalid.
_CLASSES_WITH_FRAME_NUMBERS = {
    uid.UltrasoundMultiFrameImageStorage,
    uid.EnhancedUSVolumeStorage,
    uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
    uid.MultiFrameTrueColorSecondaryCaptureImageStorage,
}


@dataclass(frozen=True)
class Instance:
    study: str
    series: str
    sop_class: str
    uid: str

    @classmethod
    def of(cls, header: Dataset) -> "Instance":
        return cls(
            inherited.uid(header, "StudyInstanceUID"),
            inherited.uid(header, "SeriesInstanceUID"),
            inherited.text(header, "SOPClassUID") or uid.UltrasoundMultiFrameImageStorage,
            inherited.uid(header, "SOPInstanceUID"),
        )

    def reference(self, frames: Sequence[int] = ()) -> dict[str, Any]:
        """An item that refers to this object, or to some of its frames, numbered from 1."""
        item = {"ReferencedSOPClassUID": self.sop_class, "ReferencedSOPInstanceUID": self.uid}
        if 0 < len(frames) <= _MOST_FRAME_NUMBERS and self.sop_class in _CLASSES_WITH_FRAME_NUMBERS:
            return {**item, "ReferencedFrameNumber": list(frames)}
        return item


@dataclass(frozen=True)
class Family:
    """Results that are made together, of one loop or of one exam. Each has its own series."""

    seed: str
    patient_and_study: Attributes
    model: str
    first_series_number: int
    name: str = ""  # ends each series description

    def instance(self, kind: str) -> Instance:
        return Instance(
            self.patient_and_study["StudyInstanceUID"],
            derived_uid(self.seed, kind, "series"),
            RESULT_CLASSES[kind],
            derived_uid(self.seed, kind),
        )

    @property
    def device_uid(self) -> str:
        return derived_uid("device", self.model)

    def header(self, kind: str) -> dict[str, Any]:
        modality, description, order = SERIES[kind]
        instance = self.instance(kind)
        offset = self.patient_and_study.get("TimezoneOffsetFromUTC")
        now = datetime.now(datetime.strptime(offset, "%z").tzinfo if offset else None)
        equipment = {
            "Manufacturer": PRODUCT,
            "ManufacturerModelName": RESULT_MODEL_NAME,
            "SoftwareVersions": [_version(), self.model[-64:]],
        }
        role = codes.FRAME_EXTRACTING_EQUIPMENT if kind == "summary" else codes.PROCESSING_EQUIPMENT
        return {
            **self.patient_and_study,
            **equipment,
            "DeviceSerialNumber": "0",  # a Segmentation must have one, and software has none
            "ContributingEquipmentSequence": [
                {
                    **equipment,
                    "DeviceUID": self.device_uid,
                    "PurposeOfReferenceCodeSequence": codes.sequence(role),
                }
            ],
            "CodingSchemeIdentificationSequence": [codes.PRIVATE_SCHEME],
            "SOPClassUID": instance.sop_class,
            "SOPInstanceUID": instance.uid,
            "SeriesInstanceUID": instance.series,
            "Modality": modality,
            "SeriesDescription": f"{description}, {self.name}" if self.name else description,
            "SeriesNumber": self.first_series_number + order,
            "InstanceNumber": 1,
            "SeriesDate": f"{now:%Y%m%d}",
            "SeriesTime": f"{now:%H%M%S}",
            "ContentDate": f"{now:%Y%m%d}",
            "ContentTime": f"{now:%H%M%S}",
        }

    def image_header(self, kind: str) -> dict[str, Any]:
        return {
            **self.header(kind),
            "ImageType": ["DERIVED", "SECONDARY"],
            "BodyPartExamined": "CHEST",
            "PatientOrientation": "",
        }


def by_study_and_series(instances: Iterable[Instance]) -> list[Attributes]:
    """References in the nested form that a report's evidence and predecessors take."""
    studies: dict[str, dict[str, list[Attributes]]] = {}
    for instance in dict.fromkeys(instances):
        series = studies.setdefault(instance.study, {}).setdefault(instance.series, [])
        series.append(instance.reference())
    return [
        {
            "StudyInstanceUID": study,
            "ReferencedSeriesSequence": [
                {"SeriesInstanceUID": series_uid, "ReferencedSOPSequence": items}
                for series_uid, items in series.items()
            ],
        }
        for study, series in studies.items()
    ]


@cache
def _version() -> str:
    return version(PRODUCT)
