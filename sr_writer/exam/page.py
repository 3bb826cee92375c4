"""The exam's picture page: each loop's worst frame, with the patient's right on the left."""

import math
import textwrap
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from pydicom import dcmread
from pydicom.pixels.utils import pixel_array
from pydicom.uid import JPEGBaseline8Bit

from sr_writer import drawing, wording
from sr_writer.dicom.files import write_image
from sr_writer.dicom.instances import Family
from sr_writer.drawing import DARK, GREY, LIGHT, WHITE, canvas, write
from sr_writer.exam.loops import Exam, ExamLoop, WorstFrame
from sr_writer.zones import SIDES, side_of
from summarizer.loop import Pixels
from summarizer.results import Finding, Verdict

MAX_LOOPS = 48  # more would be too small to read; the report lists them all
_WIDTH, _HEIGHT = 380, 370  # of a tile
_PICTURE_TOP, _PICTURE_BOTTOM = 36, 316
_GAP = 5

Row = Sequence[ExamLoop | None]


def write_page(path: Path, family: Family, exam: Exam) -> None:
    page = _draw(exam)
    attributes = {
        **family.image_header("exam_page"),
        **drawing.JPEG_PIXELS,
        "ConversionType": "WSD",
        "Rows": page.shape[0],
        "Columns": page.shape[1],
    }
    write_image(path, attributes, JPEGBaseline8Bit, [drawing.jpeg(page)])


def by_side(loops: Sequence[ExamLoop]) -> list[Row]:
    """Rows of two mirrored halves: zones run downwards in pairs, and outwards from the middle."""
    repeats: Counter[str] = Counter()
    places: dict[tuple[int, str], dict[str, ExamLoop]] = {}
    for loop in loops:
        if loop.zone and (side := side_of(loop.zone)):
            places.setdefault((repeats[loop.zone], loop.zone[len(side) :]), {})[side] = loop
            repeats[loop.zone] += 1
    pairs = [places[place] for place in sorted(places, key=lambda place: place[0])]
    height = max(min(2, len(pairs)), math.ceil(len(pairs) / 4))
    half = max(2, math.ceil(len(pairs) / max(height, 1)))
    pairs += [{}] * (half * height - len(pairs))
    right, left = SIDES
    return [
        [*(pair.get(right) for pair in row[::-1]), *(pair.get(left) for pair in row)]
        for row in (pairs[top::height] for top in range(height))
    ]


def _draw(exam: Exam) -> Pixels:
    worst_first = sorted(exam.loops, key=lambda loop: -loop.scores.severity if loop.scores else 1)
    kept = {loop.report for loop in worst_first[:MAX_LOOPS]}
    shown = [loop for loop in exam.loops if loop.report in kept]
    placed = by_side(shown)
    others: list[ExamLoop | None] = [loop for loop in shown if not side_of(loop.zone or "")]
    columns = len(placed[0]) if placed else max(4, math.isqrt(2 * len(others)))
    width = columns * _WIDTH
    parts = [_head(exam, width, len(exam.loops) - len(shown))]
    if placed:
        parts += _heading(width, "Patient's right", "Patient's left"), *map(_row, placed)
    if others:
        others += [None] * (-len(others) % columns)
        parts.append(_heading(width, "Side not known"))
        parts += (_row(others[at : at + columns]) for at in range(0, len(others), columns))
    return np.vstack(parts)


def _head(exam: Exam, width: int, left_off: int) -> Pixels:
    head = canvas(176, width, DARK)
    omission = f" The {left_off} lowest loops are in the report only." if left_off else ""
    write(head, exam.conclusion, 16, 42, 1.1)
    write(head, exam.total + omission, 16, 80, 0.9)
    drawn = {finding for loop in exam.loops if loop.worst for finding in loop.worst.findings}
    drawing.legend(head, [finding for finding in Finding if finding in drawn], 16, 122, 0.7)
    write(head, f"{wording.NOT_ASSESSED_LINE} {wording.DISCLAIMER}", 16, 158, 0.7, LIGHT)
    return head


def _heading(width: int, *titles: str) -> Pixels:
    heading = canvas(52, width, drawing.BLACK)
    for part, title in zip(np.hsplit(heading, len(titles)), titles, strict=True):
        write(part, title, 16, 34, 0.9)
        part[44:46, _GAP:-_GAP] = GREY
    return heading


def _row(loops: Row) -> Pixels:
    return np.hstack([_tile(loop) for loop in loops])


def _tile(loop: ExamLoop | None) -> Pixels:
    tile = canvas(_HEIGHT, _WIDTH, drawing.BLACK)
    if loop is None:
        return tile
    abnormal = loop.scores and loop.scores.verdict is Verdict.ABNORMAL
    corners = (_GAP, _GAP), (_WIDTH - _GAP, _HEIGHT - _GAP)
    cv2.rectangle(tile, *corners, WHITE if abnormal else (70, 70, 70), 3 if abnormal else 1)
    write(tile, loop.title, 16, 29, 0.7)
    if loop.scores and loop.worst:
        _paste(_worst_frame(loop.worst), tile[_PICTURE_TOP:_PICTURE_BOTTOM, 12:-12])
        probability = wording.percent(loop.scores.abnormal)
        write(tile, wording.VERDICTS[loop.scores.verdict], 16, 336, 0.6)
        write(tile, f"Score {loop.scores.severity:.1f}, abnormality {probability}", 16, 357, 0.6)
    else:
        lines = textwrap.wrap(f"Could not be assessed: {loop.reason}", 34, max_lines=9)
        for number, line in enumerate(lines):
            write(tile, line, 16, 100 + 26 * number, 0.6, LIGHT)
    return tile


def _worst_frame(worst: WorstFrame) -> Pixels:
    """The scan area of an overlay frame, with square pixels."""
    frame = pixel_array(worst.overlay, index=worst.number - 1)[worst.scan_box.slices]
    tall, wide = dcmread(worst.overlay, stop_before_pixels=True).get("PixelAspectRatio", (1, 1))
    height, width = worst.scan_box.height * tall, worst.scan_box.width * wide
    scale = min((_PICTURE_BOTTOM - _PICTURE_TOP) / height, (_WIDTH - 24) / width)
    size = max(1, int(width * scale)), max(1, int(height * scale))
    return np.asarray(cv2.resize(frame, size, interpolation=cv2.INTER_AREA), np.uint8)[..., ::-1]


def _paste(picture: Pixels, space: Pixels) -> None:
    left = (space.shape[1] - picture.shape[1]) // 2
    space[: picture.shape[0], left : left + picture.shape[1]] = picture
