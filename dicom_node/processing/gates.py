"""What a header alone rules out. Whether the picture is of a lung is for the model to say."""

import re
from dataclasses import dataclass
from datetime import date

from pydicom import Dataset, uid

from dicom_node.reading.attributes import SMALLEST_REGION, integer, regions, stated_frame_count
from sr_writer.identity import is_own
from summarizer.results import Status

ADULT_AGE = 18
UNITS_A_YEAR = {"D": 365.25, "W": 365.25 / 7, "M": 12, "Y": 1}

ULTRASOUND_CLASSES = (
    uid.UltrasoundImageStorage,
    uid.UltrasoundMultiFrameImageStorage,
    "1.2.840.10008.5.1.4.1.1.3",  # the retired forms of the two
    "1.2.840.10008.5.1.4.1.1.6",
)
# By RegionSpatialFormat and by RegionDataType. An ECG trace beside the picture is no other mode.
OTHER_FORMATS = {2: "M-mode", 3: "spectral Doppler"}
OTHER_DATA_TYPES = {2: "colour Doppler", 3: "spectral Doppler", 4: "spectral Doppler"}


@dataclass(frozen=True)
class Refusal:
    status: Status
    reason: str


def refusal_of_object(header: Dataset) -> Refusal | None:
    """Why this object's pixel data, if it has any, need not even be opened."""
    if is_own(header):
        return Refusal(Status.NOT_A_LOOP, "it is one of lusnode's own results")
    # Either will do, so that a header that is cut or damaged is reported and not passed over.
    classes = header.get("SOPClassUID"), header.file_meta.get("MediaStorageSOPClassUID")
    stated = [uid.UID(str(each)) for each in classes if each]
    modality = str(header.get("Modality") or "")
    if not stated or any(_is_ultrasound(each, modality) for each in stated):
        return None
    if "Rows" in header and stated_frame_count(header) > 1:
        return Refusal(Status.NOT_LUNG, "it is not an ultrasound loop")
    return Refusal(Status.NOT_A_LOOP, "it is not an ultrasound image")


def _is_ultrasound(sop_class: uid.UID, modality: str) -> bool:
    if sop_class in ULTRASOUND_CLASSES:
        return True
    if sop_class.startswith(uid.SecondaryCaptureImageStorage):  # a frame grabber's recording
        return modality in ("US", "OT", "SC", "")
    return modality == "US" and "Image" in sop_class.name  # not a report, nor a volume


def refusal_of_loop(header: Dataset, frames: int) -> Refusal | None:
    if frames == 1:
        return Refusal(Status.NOT_A_LOOP, "it is a single frame")
    if min(integer(header, "Rows"), integer(header, "Columns")) < SMALLEST_REGION:
        return Refusal(Status.NOT_LUNG, "its frames are too small to show a scan")
    for region in regions(header):
        mode = OTHER_FORMATS.get(integer(region, "RegionSpatialFormat"))
        if mode := mode or OTHER_DATA_TYPES.get(integer(region, "RegionDataType")):
            return Refusal(Status.NOT_LUNG, f"it is {mode}, and only plain B-mode is scored")
    return None


def is_child(header: Dataset) -> bool:
    """Whether either the stated age or the birth date makes the patient under 18 when scanned."""
    stated = str(header.get("PatientAge", "")).strip().upper()
    age = re.fullmatch(r"(\d{1,3}(?:\.\d+)?) ?([DWMY]?)[A-Z]*", stated)
    if age and float(age[1]) / UNITS_A_YEAR[age[2] or "Y"] < ADULT_AGE:
        return True
    born = _date(header, "PatientBirthDate")
    if born is None or born.year > date.today().year + 1:  # a placeholder, or a two-digit year
        return False
    dates = (_date(header, f"{event}Date") for event in ("Study", "Content", "Acquisition"))
    # A date before the birth is that of a scanner whose clock was never set.
    scanned = next((day for day in dates if day and day >= born), date.today())
    return (scanned.year - ADULT_AGE, scanned.month, scanned.day) < (
        born.year,
        born.month,
        born.day,
    )


def _date(header: Dataset, keyword: str) -> date | None:
    """A date that was cut down to its year or month, as anonymisers do, is the first day of it."""
    digits = re.sub(r"\D", "", str(header.get(keyword, ""))).ljust(8, "0")
    try:
        return date(int(digits[:4]), int(digits[4:6]) or 1, int(digits[6:8]) or 1)
    except ValueError:
        return None
