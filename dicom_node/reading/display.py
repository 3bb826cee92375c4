"""Stored samples to what a screen shows, so that every encoding gives the same grey levels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, FileMetaDataset
from pydicom.pixels.processing import apply_color_lut
from pydicom.uid import ExplicitVRLittleEndian

from dicom_node.reading.attributes import numbers
from dicom_node.reading.errors import reading
from dicom_node.reading.layout import Layout, describe
from summarizer.loop import Pixels

Samples = NDArray[Any]  # unsigned, 8 or 16 bits; (rows, columns) or (rows, columns, 3)


def to_grey(rgb: Pixels) -> Pixels:
    return cast(Pixels, cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))


def to_rgb(grey: Pixels) -> Pixels:
    return cast(Pixels, cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB))


@dataclass(frozen=True)
class YCbCr:
    """One of the ways to code colour as luma and two colour differences."""

    limited: bool = False  # black is 16 and white 235, as in most video
    red: float = 0.299  # shares of the luma, by default those of BT.601 and JPEG
    blue: float = 0.114

    def grey(self, luma: Pixels) -> Pixels:
        return _look_up(_LIMITED_TO_FULL, luma) if self.limited else luma

    def rgb(self, ycbcr: Pixels) -> Pixels:
        red, blue = self.red, self.blue
        to_ycbcr = np.array([[red, 1 - red - blue, blue], [0, 0, 1], [1, 0, 0]])
        to_ycbcr[1:] = (to_ycbcr[1:] - to_ycbcr[0]) / [[2 - 2 * blue], [2 - 2 * red]]
        if self.limited:
            to_ycbcr *= np.array([[219], [224], [224]]) / 255
        matrix = np.linalg.inv(to_ycbcr)
        offset = -matrix @ [16 * self.limited, 128, 128]
        return cast(Pixels, cv2.transform(ycbcr, np.column_stack([matrix, offset])))


@dataclass(frozen=True)
class Display:
    grey: Callable[[Samples], Pixels]
    rgb: Callable[[Samples], Pixels]


def display_for(layout: Layout, header: Dataset, examples: Callable[[], list[Samples]]) -> Display:
    """`examples` gives a few frames, and is called only if the header leaves white in doubt."""
    if layout.photometric == "PALETTE COLOR":
        colours = _palette(layout, header)
        greys = to_grey(colours[None])[0]
        return Display(lambda frame: _look_up(greys, frame), lambda frame: colours.take(frame, 0))

    table = _levels(layout, header, examples)
    unchanged = np.array_equal(table, np.arange(256))

    def level(frame: Samples) -> Pixels:
        return frame if unchanged else _look_up(table, frame)

    if layout.samples == 1:
        return Display(level, lambda frame: to_rgb(level(frame)))
    if layout.photometric == "RGB":
        return Display(lambda frame: to_grey(level(frame)), level)
    coding = YCbCr(limited="PARTIAL" in layout.photometric)
    return Display(
        lambda frame: coding.grey(level(cv2.extractChannel(frame, 0))),
        lambda frame: coding.rgb(level(frame)),
    )


def _look_up(table: Pixels, frame: Samples) -> Pixels:
    return cast(Pixels, cv2.LUT(frame, table)) if len(table) == 256 else table.take(frame)


def _ramp(values: Samples, black: float, white: float) -> Pixels:
    ramp: Pixels = np.rint(np.interp(values, (black, white), (0, 255))).astype(np.uint8)
    return ramp


_LIMITED_TO_FULL = _ramp(np.arange(256), 16, 235)


def _stored_values(layout: Layout) -> NDArray[np.int64]:
    """The value that each bit pattern stands for: bits above BitsStored mean nothing."""
    span = 2**layout.bits_stored
    values: NDArray[np.int64] = np.arange(2**layout.bits_allocated) % span
    return np.where(values >= span // 2, values - span, values) if layout.signed else values


def _levels(layout: Layout, header: Dataset, examples: Callable[[], list[Samples]]) -> Pixels:
    values = _stored_values(layout)
    black, white = float(values.min()), float(values.max())
    # A scanner has already windowed 8-bit samples for its own screen.
    if layout.bits_stored > 8 and layout.samples == 1:
        black, white = _window(header) or _used_range(values, examples())
    table = _ramp(values, black, white)
    return 255 - table if layout.photometric == "MONOCHROME1" else table


def _window(header: Dataset) -> tuple[float, float] | None:
    """The stored values shown as black and as white (PS3.3 C.11.2.1.2), if the header says."""
    centre, width = numbers(header, "WindowCenter"), numbers(header, "WindowWidth")
    slope = next(iter(numbers(header, "RescaleSlope")), 1.0)
    intercept = next(iter(numbers(header, "RescaleIntercept")), 0.0)
    if not (centre and width and width[0] > 1 and slope > 0):
        return None
    black = centre[0] - width[0] / 2 - intercept
    return black / slope, (black + width[0] - 1) / slope


def _used_range(values: NDArray[np.int64], examples: list[Samples]) -> tuple[float, float]:
    """All that BitsStored allows, unless the samples plainly have fewer bits than it claims."""
    used = [values.take(frame) for frame in examples]
    darkest, brightest = min(map(np.min, used)), max(map(np.max, used))
    black = 0 if darkest >= 0 else values.min()
    white = values.max()
    if black == 0 and brightest <= white // 16:
        white = max(255, 2 ** int(brightest).bit_length() - 1)
    return float(black), float(white)


def _palette(layout: Layout, header: Dataset) -> Pixels:
    """The colour of each bit pattern, (patterns, 3)."""
    with reading("the colour palette"):
        palette = describe(layout, header)
        palette.file_meta = FileMetaDataset()
        palette.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        colours = apply_color_lut(_stored_values(layout), palette)
    # Entries declared as 16-bit sometimes hold 8-bit values.
    return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
