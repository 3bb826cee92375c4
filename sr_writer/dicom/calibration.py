"""A scanner's calibration, copied so that distances on a result equal those on the source."""

import math
from typing import Any

from pydicom import DataElement, Dataset
from pydicom.datadict import dictionary_VR

from sr_writer.dicom.encoding import NUMBER_FORMATS, Attributes
from sr_writer.dicom.inherited import values

_CENTIMETRES = 3
_TWO_DIMENSIONAL = 1


def calibration(header: Dataset) -> dict[str, Any]:
    """What a viewer needs to show true shapes and measure true distances."""
    aspect = [round(side) for side in _lengths(header, "PixelAspectRatio") if 1 <= side < 2**31]
    attributes = {
        "SequenceOfUltrasoundRegions": _regions(header),
        "PixelSpacing": [f"{length:.9g}" for length in _lengths(header, "PixelSpacing")],
        "PixelAspectRatio": aspect if len(set(aspect)) == 2 else [],
    }
    return {keyword: value for keyword, value in attributes.items() if value}


def _regions(header: Dataset) -> list[Attributes]:
    return [
        {"RegionFlags": [0]}  # required, often left out, and no part of the scale
        | {element.keyword: value for element in region if (value := _numbers(element))}
        for region in values(header, "SequenceOfUltrasoundRegions")
        if _parses(region)
    ]


def pixel_spacing(header: Dataset) -> list[float]:
    """Millimetres between rows and between columns, if the scanner gave one such calibration."""
    spacings = {
        (abs(region["PhysicalDeltaY"][0]) * 10, abs(region["PhysicalDeltaX"][0]) * 10)
        for region in _regions(header)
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
    except Exception:  # pydicom parses on first access, and fails in many ways
        return False


def _numbers(element: DataElement) -> list[Any]:
    """The values of a standard binary number. That leaves out group lengths and private data."""
    if element.keyword and element.VR in NUMBER_FORMATS.keys() & {dictionary_VR(element.tag)}:
        return list(element.value) if element.VM > 1 else [element.value] * element.VM
    return []


def _lengths(header: Dataset, keyword: str) -> list[float]:
    pair = [float(x) for x in values(header, keyword) if isinstance(x, int | float)]
    return pair if _are_lengths(pair) else []


def _are_lengths(pair: list[float]) -> bool:
    return len(pair) == 2 and all(0 < x < math.inf for x in pair)
