"""What a header says about a loop's timing and regions, where it says so credibly."""

import math
from itertools import accumulate

from pydicom import Dataset, Sequence
from pydicom.multival import MultiValue
from pydicom.tag import Tag

from summarizer.loop import Box

ASSUMED_FRAME_RATE = 30.0
CREDIBLE_FRAME_TIMES = (1.0, 2000.0)  # milliseconds
SPATIAL_2D, TISSUE = 1, 1  # RegionSpatialFormat and RegionDataType
SMALLEST_REGION = 32  # pixels a side


def numbers(dataset: Dataset, keyword: str) -> list[float]:
    """An attribute's values; none if it is absent, empty or not all finite numbers."""
    value = dataset.get(keyword)
    if isinstance(value, bytes):  # past 64 KiB, as a long loop's FrameTimeVector is, the VR is UN
        value = value.rstrip(b"\0").split(b"\\")
    values = value if isinstance(value, MultiValue | list) else [value]
    try:
        parsed = [float(each) for each in values]
    except (TypeError, ValueError):
        return []
    return parsed if all(map(math.isfinite, parsed)) else []


def integer(dataset: Dataset, keyword: str, default: int = 0) -> int:
    values = numbers(dataset, keyword)
    return int(values[0]) if values else default


def stated_frame_count(header: Dataset) -> int:
    return integer(header, "NumberOfFrames", 1) or 1  # some stills say 0


def frame_times(header: Dataset, count: int) -> list[float] | None:
    """Milliseconds from the first frame to each, by the first credible timing attribute."""
    gaps = count - 1
    vector = numbers(header, "FrameTimeVector")
    steady = numbers(header, "FrameTime")[:1] + [
        1000 / rate
        for keyword in ("CineRate", "RecommendedDisplayFrameRate")
        for rate in numbers(header, keyword)[:1]
        if rate > 0
    ]
    candidates = [[time] * gaps for time in steady]
    if len(vector) in (gaps, count):  # its first value should be a 0, and is sometimes left out
        preferred = Tag("FrameTimeVector") in numbers(header, "FrameIncrementPointer")
        place = 0 if preferred or "FrameTime" not in header else 1
        candidates.insert(place, vector[len(vector) - gaps :])
    shortest, longest = CREDIBLE_FRAME_TIMES
    for steps in candidates:
        if steps and min(steps) >= 0 and shortest <= sum(steps) / gaps <= longest:
            return list(accumulate(steps, initial=0.0))
    return None


def steady_times(count: int, frame_rate: float = ASSUMED_FRAME_RATE) -> list[float]:
    return [index * 1000 / frame_rate for index in range(count)]


def regions(header: Dataset) -> list[Dataset]:
    value = header.get("SequenceOfUltrasoundRegions")
    return list(value) if isinstance(value, Sequence) else []


def tissue_region(header: Dataset) -> Box | None:
    """The largest 2D tissue region that lies on the image."""
    rows, columns = integer(header, "Rows"), integer(header, "Columns")
    boxes = []
    for region in regions(header):
        kind = integer(region, "RegionSpatialFormat"), integer(region, "RegionDataType")
        left, top, right, bottom = (
            integer(region, f"RegionLocation{edge}", -1)
            for edge in ("MinX0", "MinY0", "MaxX1", "MaxY1")
        )
        # The far edges are inclusive, but some scanners give the image's size there.
        on_image = min(left, top) >= 0 and right <= columns and bottom <= rows
        box = Box(left, top, min(right + 1, columns), min(bottom + 1, rows))
        if kind == (SPATIAL_2D, TISSUE) and on_image:
            boxes.append(box)
    credible = (box for box in boxes if min(box.width, box.height) >= SMALLEST_REGION)
    return max(credible, key=lambda box: box.width * box.height, default=None)
