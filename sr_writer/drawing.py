"""Colours, text and JPEG encoding for the overlay and the exam page. Pictures are BGR."""

from collections.abc import Collection

import cv2
import numpy as np

from sr_writer import wording
from summarizer.loop import Pixels
from summarizer.results import Finding

Colour = tuple[int, int, int]

# From Okabe and Ito's palette, whose colours colour-blind readers can tell apart.
COLOURS: dict[Finding, Colour] = {
    Finding.PLEURAL_LINE: (233, 180, 86),  # sky blue
    Finding.A_LINES: (115, 158, 0),  # bluish green
    Finding.B_LINES: (66, 228, 240),  # yellow
    Finding.CONSOLIDATION: (0, 94, 213),  # vermilion
}
WHITE, LIGHT, GREY = (255, 255, 255), (200, 200, 200), (130, 130, 130)
DARK, BLACK = (32, 32, 32), (0, 0, 0)

JPEG_PIXELS = {
    "SamplesPerPixel": 3,
    "PhotometricInterpretation": "YBR_FULL_422",
    "PlanarConfiguration": 0,
    "BitsAllocated": 8,
    "BitsStored": 8,
    "HighBit": 7,
    "PixelRepresentation": 0,
    "LossyImageCompression": "01",
    "BurnedInAnnotation": "YES",
}
_JPEG_OPTIONS = [
    *(cv2.IMWRITE_JPEG_QUALITY, 85),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_422),
]
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def jpeg(picture: Pixels) -> bytes:
    return cv2.imencode(".jpg", picture, _JPEG_OPTIONS)[1].tobytes()


def canvas(height: int, width: int, grey: Colour) -> Pixels:
    return np.full((height, width, 3), grey[0], np.uint8)


def write(picture: Pixels, text: str, x: int, y: int, size: float, colour: Colour = WHITE) -> int:
    """Write on the baseline `y`, smaller if the picture is too narrow. Returns where it ends."""
    width = cv2.getTextSize(text, _FONT, size, 1)[0][0]
    shrink = min(1, max(picture.shape[1] - x - 8, 1) / max(width, 1))
    cv2.putText(picture, text, (x, y), _FONT, size * shrink, colour, 1, cv2.LINE_AA)
    return x + round(width * shrink)


def legend(picture: Pixels, findings: Collection[Finding], x: int, y: int, size: float) -> None:
    for finding in findings:
        cv2.rectangle(picture, (x + 1, y - 11), (x + 16, y - 1), COLOURS[finding], 2)
        x = write(picture, finding.value, x + 24, y, size, LIGHT) + 18
    if undrawn := wording.not_outlined(findings):
        write(picture, f"Not outlined: {undrawn}", x, y, size, LIGHT)
