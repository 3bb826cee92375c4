"""What a result takes over from a scanner's header: chosen attributes, mended where that is safe.

What identifies the patient or the study is never altered, however invalid it is.
"""

import hashlib
import re
import unicodedata
from datetime import date
from typing import Any

from pydicom import Dataset
from pydicom.charset import default_encoding, python_encoding
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.multival import ConstrainedList

from sr_writer.identity import derived_uid

_REQUIRED_AS_THEY_ARE = (
    "PatientName",
    "PatientID",
    "AccessionNumber",
    "StudyID",
    "ReferringPhysicianName",
)
_OPTIONAL_AS_THEY_ARE = ("IssuerOfPatientID", "StudyDescription", "InstitutionName")
_IDENTIFYING = (
    "StudyInstanceUID",
    "PatientID",
    "IssuerOfPatientID",
    "PatientName",
    "PatientBirthDate",
    "PatientSex",
)
LABEL_KEYWORDS = ("ViewName", "ImageComments", "SeriesDescription", "StageName", "ProtocolName")
_LONGEST_LABEL = 10240  # the most that any of them may hold
_TIME = r"([01][0-9]|2[0-3])([0-5][0-9]([0-5][0-9](\.[0-9]+)?)?)?"
_UTC_OFFSET = "[+-][01][0-9][0-5][0-9]"


def values(header: Dataset, keyword: str) -> list[Any]:
    """An attribute's values; none if it is absent, empty or too damaged to parse."""
    try:
        element = header.get_item(keyword)
        if isinstance(element, RawDataElement):  # parsed on the side: see `_as_it_is`
            element = convert_raw_data_element(element, encoding=header._character_set, ds=header)
        value = None if element is None else element.value
    except Exception:  # pydicom parses on first access, and fails in many ways
        return []
    if isinstance(value, ConstrainedList | list):
        return list(value)
    return [] if value is None or value == "" else [value]


def text(header: Dataset, keyword: str) -> str:
    return "\\".join(map(str, values(header, keyword)))


def whole_number(header: Dataset, keyword: str) -> int:
    digits = text(header, keyword)
    return int(digits) if re.fullmatch("[0-9]{1,9}", digits) else 0


def uid(header: Dataset, keyword: str) -> str:
    """A UID of the source's; in place of a missing one, one that belongs to this object alone."""
    if stated := text(header, keyword):
        return stated
    meta = getattr(header, "file_meta", Dataset())
    instance = text(header, "SOPInstanceUID") or text(meta, "MediaStorageSOPInstanceUID")
    if instance and keyword == "SOPInstanceUID":
        return instance
    # With the patient, because the instance's UID may be missing too, or be a constant.
    return derived_uid(keyword, instance, text(header, "PatientID"), text(header, "PatientName"))


def patient_and_study(header: Dataset) -> dict[str, Any]:
    sex = text(header, "PatientSex").upper()
    character_sets = values(header, "SpecificCharacterSet")
    known = all(isinstance(name, str) and name in python_encoding for name in character_sets)
    optional = {
        "SpecificCharacterSet": character_sets if known else "ISO_IR 192",
        "TimezoneOffsetFromUTC": _matching(header, "TimezoneOffsetFromUTC", _UTC_OFFSET),
        "PatientAge": _matching(header, "PatientAge", "[0-9]{3}[DWMY]"),
        **{keyword: _as_it_is(header, keyword) for keyword in _OPTIONAL_AS_THEY_ARE},
    }
    return {
        **{keyword: _as_it_is(header, keyword) for keyword in _REQUIRED_AS_THEY_ARE},
        **{keyword: value for keyword, value in optional.items() if value},
        "PatientSex": sex if sex in {"M", "F", "O"} else "",
        "PatientBirthDate": _date(text(header, "PatientBirthDate")),
        "StudyInstanceUID": uid(header, "StudyInstanceUID"),
        "StudyDate": _date(text(header, "StudyDate")),
        "StudyTime": _time(text(header, "StudyTime")),
    }


def exam_key(header: Dataset) -> str:
    """A hash that the loops of one exam share, and that a loop shares with its results.

    The study's UID is not enough, because some scanners reuse it for the next patient.
    """
    attributes = patient_and_study(header)
    identity = [str(attributes.get(keyword, "")).rstrip("^= ") for keyword in _IDENTIFYING]
    return hashlib.sha256(repr(identity).encode()).hexdigest()


def labels(header: Dataset) -> list[str]:
    """The free text in which an operator may have named the lung zone, each as one line."""
    texts = [text(header, keyword) for keyword in LABEL_KEYWORDS]
    if python_encoding.get(text(header, "SpecificCharacterSet")) == default_encoding:
        # The report inherits "ASCII only", and DCMTK refuses one whose text defies that.
        texts = [
            unicodedata.normalize("NFKD", label).encode("ascii", "ignore").decode()
            for label in texts
        ]
    printable = (
        "".join(character if character.isprintable() else " " for character in label)
        for label in texts
        if len(label) <= _LONGEST_LABEL
    )
    return list(dict.fromkeys(" ".join(label.split()) for label in printable if label.strip()))


def _as_it_is(header: Dataset, keyword: str) -> Any:
    """Text; or the bytes, where they defy the character set and decoding would change them."""
    value = text(header, keyword)
    return header.get_item(keyword).value if "\N{REPLACEMENT CHARACTER}" in value else value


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
    digits = "".join(part.zfill(2) for part in value.split(":") if part)[: len("HHMMSS.FFFFFF")]
    return digits if re.fullmatch(_TIME, digits) else ""
