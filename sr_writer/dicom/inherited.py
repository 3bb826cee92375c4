"""What a result takes over from a scanner's header: chosen attributes, mended where that is safe.

What identifies the patient or the study is never altered, however invalid it is.
"""

import math
import re
from datetime import date
from typing import Any

from pydicom import DataElement, Dataset
from pydicom.charset import python_encoding
from pydicom.datadict import dictionary_VR
from pydicom.multival import MultiValue

from sr_writer.dicom.encoding import NUMBER_FORMATS, Attributes
from sr_writer.identity import derived_uid

_REQUIRED_AS_THEY_ARE = (
    "PatientName",
    "PatientID",
    "AccessionNumber",
    "StudyID",
    "ReferringPhysicianName",
)
_OPTIONAL_AS_THEY_ARE = ("IssuerOfPatientID", "StudyDescription", "InstitutionName")
LABEL_KEYWORDS = ("ViewName", "ImageComments", "SeriesDescription", "StageName", "ProtocolName")
_LONGEST_LABEL = 10240  # the most that any of them may hold
_UTC_OFFSET = "[+-][01][0-9][0-5][0-9]"
_CENTIMETRES = 3
_TWO_DIMENSIONAL = 1


def values(header: Dataset, keyword: str) -> list[Any]:
    """An attribute's values; none if it is absent, empty or too damaged to parse."""
    try:
        value = header.get(keyword)
    except Exception:  # pydicom parses on first access, and fails in many ways
        return []
    if isinstance(value, MultiValue | list):
        return list(value)
    return [] if value is None or value == "" else [value]


def text(header: Dataset, keyword: str) -> str:
    return "\\".join(map(str, values(header, keyword)))


def whole_number(header: Dataset, keyword: str) -> int:
    digits = text(header, keyword)
    return int(digits) if re.fullmatch("[0-9]{1,9}", digits) else 0


def uid(header: Dataset, keyword: str) -> str:
    """A UID of the source's; in place of a missing one, one that belongs to this object alone."""
    return text(header, keyword) or derived_uid(keyword, text(header, "SOPInstanceUID"))


def patient_and_study(header: Dataset) -> dict[str, Any]:
    sex = text(header, "PatientSex").upper()
    character_sets = values(header, "SpecificCharacterSet")
    known = all(isinstance(name, str) and name in python_encoding for name in character_sets)
    optional = {
        "SpecificCharacterSet": character_sets if known else "ISO_IR 192",
        "TimezoneOffsetFromUTC": _matching(header, "TimezoneOffsetFromUTC", _UTC_OFFSET),
        "PatientAge": _matching(header, "PatientAge", "[0-9]{3}[DWMY]"),
        **{keyword: text(header, keyword) for keyword in _OPTIONAL_AS_THEY_ARE},
    }
    return {
        **{keyword: text(header, keyword) for keyword in _REQUIRED_AS_THEY_ARE},
        **{keyword: value for keyword, value in optional.items() if value},
        "PatientSex": sex if sex in {"M", "F", "O"} else "",
        "PatientBirthDate": _date(text(header, "PatientBirthDate")),
        "StudyInstanceUID": uid(header, "StudyInstanceUID"),
        "StudyDate": _date(text(header, "StudyDate")),
        "StudyTime": _time(text(header, "StudyTime")),
    }


def labels(header: Dataset) -> list[str]:
    """The free text in which an operator may have named the lung zone, each as one line."""
    texts = (text(header, keyword) for keyword in LABEL_KEYWORDS)
    printable = (
        "".join(character if character.isprintable() else " " for character in label)
        for label in texts
        if len(label) <= _LONGEST_LABEL
    )
    return list(dict.fromkeys(" ".join(label.split()) for label in printable if label.strip()))


def calibration(header: Dataset) -> dict[str, Any]:
    """What a viewer needs to show true shapes and measure true distances."""
    aspect = _lengths(header, "PixelAspectRatio")
    attributes = {
        "SequenceOfUltrasoundRegions": regions(header),
        "PixelSpacing": [f"{length:.9g}" for length in _lengths(header, "PixelSpacing")],
        "PixelAspectRatio": aspect if len(set(aspect)) == 2 else [],
    }
    return {keyword: value for keyword, value in attributes.items() if value}


def regions(header: Dataset) -> list[Attributes]:
    return [
        {element.keyword: value for element in region if (value := _numbers(element))}
        for region in values(header, "SequenceOfUltrasoundRegions")
        if _parses(region)
    ]


def pixel_spacing(header: Dataset) -> list[float]:
    """Millimetres between rows and between columns, if the scanner gave one such calibration."""
    spacings = {
        (abs(region["PhysicalDeltaY"][0]) * 10, abs(region["PhysicalDeltaX"][0]) * 10)
        for region in regions(header)
        if region.get("RegionSpatialFormat") == [_TWO_DIMENSIONAL]
        and region.get("PhysicalUnitsXDirection") == [_CENTIMETRES]
        and region.get("PhysicalUnitsYDirection") == [_CENTIMETRES]
        and region.keys() >= {"PhysicalDeltaX", "PhysicalDeltaY"}
    }
    if len(spacings) == 1 and _are_lengths(spacing := list(spacings.pop())):
        return spacing
    return _lengths(header, "PixelSpacing")


def _parses(region: object) -> bool:
    try:
        return isinstance(region, Dataset) and bool(list(region))
    except Exception:  # as in `values`
        return False


def _numbers(element: DataElement) -> list[Any]:
    """The values of a standard binary number. That leaves out group lengths and private data."""
    if element.keyword and element.VR in NUMBER_FORMATS.keys() & {dictionary_VR(element.tag)}:
        return list(element.value) if element.VM > 1 else [element.value] * element.VM
    return []


def _lengths(header: Dataset, keyword: str) -> list[Any]:
    pair = values(header, keyword)
    return pair if _are_lengths(pair) else []


def _are_lengths(pair: list[Any]) -> bool:
    return len(pair) == 2 and all(isinstance(x, int | float) and 0 < x < math.inf for x in pair)


def _matching(header: Dataset, keyword: str, pattern: str) -> str:
    value = text(header, keyword)
    return value if re.fullmatch(pattern, value) else ""


def _date(value: str) -> str:
    digits = re.sub("[./-]", "", value)
    try:
        return date.fromisoformat(digits).isoformat().replace("-", "")
    except ValueError:
        return ""


def _time(value: str) -> str:
    valid = r"([01][0-9]|2[0-3])([0-5][0-9]([0-5][0-9](\.[0-9]{1,6})?)?)?"
    match = re.match(valid, value.replace(":", ""))
    return match[0] if match else ""
