"""The JPEG family: baseline, extended, lossless and JPEG-LS."""

import re
import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import imagecodecs
import numpy as np

from dicom_node.reading.display import Samples, to_grey
from dicom_node.reading.layout import Layout

START, END = b"\xff\xd8\xff", b"\xff\xd9"
FRAME_MARKERS = (0xC0, 0xC1, 0xC2, 0xC3, 0xF7)
START_OF_SCAN, JFIF, ADOBE = 0xDA, 0xE0, 0xEE
MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # other than stuffing, restarts and fill
AFTER_A_SCAN = (END, b"\xff\xc4", b"\xff\xda", b"\xff\xdd")


@dataclass(frozen=True)
class _Preamble:
    """The marker segments before the first scan."""

    segments: dict[int, bytes]
    frame: bytes  # the frame header: precision, size, then an ID and sampling for each component
    length: int

    @classmethod
    def of(cls, data: bytes, layout: Layout) -> "_Preamble":
        segments: dict[int, bytes] = {}
        offset = 2
        while START_OF_SCAN not in segments:
            offset = data.index(0xFF, offset) + 1
            if data[offset] != 0xFF:
                marker, length = struct.unpack_from(">BH", data, offset)
                segments[marker] = data[offset + 3 : offset + 1 + length]
                offset += 1 + length
        [frame] = (segments[marker] for marker in FRAME_MARKERS if marker in segments)
        layout.check_bitstream(*struct.unpack_from(">HHB", frame, 1))
        return cls(segments, frame, offset)

    @property
    def bits(self) -> int:
        return self.frame[0]

    def is_ycbcr(self, layout: Layout) -> bool:
        """Go by the bitstream where it tells: headers often say RGB of what is not."""
        if self.segments.get(ADOBE, b"").startswith(b"Adobe"):
            return self.segments[ADOBE][11] != 0
        if self.frame[6::3] == b"RGB":
            return False
        subsampled = len(set(self.frame[7::3])) > 1
        return JFIF in self.segments or subsampled or layout.photometric != "RGB"


def decode_lossy(data: bytes, layout: Layout, *, grey: bool = False) -> Samples:
    """Colour comes as RGB, whatever the header says; or as luma, which is four times as fast."""
    preamble = _Preamble.of(data, layout)
    colour = layout.samples == 3
    stored_as_rgb = colour and not preamble.is_ycbcr(layout)
    if preamble.bits == 8 and not stored_as_rgb:
        mode = cv2.IMREAD_COLOR_RGB if colour and not grey else cv2.IMREAD_GRAYSCALE
        return _decode_whole(partial(_opencv, mode), data, preamble)
    space = ("RGB" if stored_as_rgb else "YCBCR") if colour else None
    frame = _decode_whole(partial(_libjpeg, space), data, preamble)
    return to_grey(frame) if colour and grey else frame


def decode_lossless(data: bytes, layout: Layout) -> Samples:
    unconverted = "RGB" if layout.samples == 3 else None
    return _decode_whole(partial(_libjpeg, unconverted), data, _Preamble.of(data, layout))


def decode_ls(data: bytes, layout: Layout) -> Samples:
    _Preamble.of(data, layout)
    return imagecodecs.jpegls_decode(data)


def _opencv(mode: int, data: bytes) -> Samples:
    frame = cv2.imdecode(np.frombuffer(data, np.uint8), mode | cv2.IMREAD_IGNORE_ORIENTATION)
    if frame is None:
        raise ValueError("not a JPEG image")
    return frame


def _libjpeg(space: str | None, data: bytes) -> Samples:
    return imagecodecs.jpeg8_decode(data, colorspace=space, outcolorspace=space and "RGB")


def _decode_whole(decode: Callable[[bytes], Samples], data: bytes, preamble: _Preamble) -> Samples:
    """Where a scan breaks off, libjpeg paints the rest mid-grey and reports success."""
    end = MARKER.search(data, preamble.length)
    if end is None or end[0] not in AFTER_A_SCAN:
        raise ValueError("stray marker in the scan")
    frame = decode(data)
    if np.all(frame[-1, -1] == 1 << (preamble.bits - 1)):
        # Perhaps it really is grey there. If so, a longer scan changes nothing.
        longer = data[: end.start()] + bytes(range(64)) + data[end.start() :]
        if not np.array_equal(frame, decode(longer)):
            raise ValueError("the scan breaks off")
    return frame
