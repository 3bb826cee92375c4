"""The syntaxes with one bitstream a frame: how each begins and ends, and how it is decoded.

A bitstream states its own size, so it is held to the header's before a decoder allocates for it.
"""

import re
import struct
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import imagecodecs
import numpy as np
from pydicom import uid

from dicom_node.reading.display import Samples
from dicom_node.reading.errors import UnreadableError
from dicom_node.reading.layout import Layout

END_OF_IMAGE = b"\xff\xd9"
JPEG_START = b"\xff\xd8\xff"
JPEG_2000_START = b"\xff\x4f\xff\x51"
JP2_START = b"\0\0\0\x0cjP  "
FRAME_MARKERS = (0xC0, 0xC1, 0xC2, 0xC3, 0xF7)
START_OF_SCAN, JFIF, ADOBE = 0xDA, 0xE0, 0xEE
MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # other than stuffing, restarts and fill


@dataclass(frozen=True)
class Codec:
    starts: tuple[bytes, ...]  # of a frame's first fragment
    end: bytes
    decode: Callable[[bytes, Layout], Samples]  # to the header's photometric interpretation
    slow: bool = False  # enough for decoded frames to be worth keeping on disk


def _check_size(layout: Layout, rows: int, columns: int, samples: int) -> None:
    if (rows, columns, samples) != (layout.rows, layout.columns, layout.samples):
        raise UnreadableError(
            f"a compressed frame is {columns}×{rows} with {samples} samples a pixel, but the "
            f"header says {layout.columns}×{layout.rows} with {layout.samples}"
        )


def _jpeg_segments(data: bytes, layout: Layout) -> tuple[dict[int, bytes], bytes, int]:
    """The segments before the first scan, the frame header among them, and where they end."""
    segments: dict[int, bytes] = {}
    offset = 2
    while START_OF_SCAN not in segments:
        offset = data.index(0xFF, offset) + 1
        if data[offset] != 0xFF:
            marker, length = struct.unpack_from(">BH", data, offset)
            segments[marker] = data[offset + 3 : offset + 1 + length]
            offset += 1 + length
    [frame] = (segments[marker] for marker in FRAME_MARKERS if marker in segments)
    _check_size(layout, *struct.unpack_from(">HHB", frame, 1))
    return segments, frame, offset


def _check_scan(data: bytes, offset: int) -> None:
    """libjpeg paints grey over a scan that breaks off, so look for a marker that has no place."""
    marker = MARKER.search(data, offset)
    next_scan = (b"\xff\xc4", b"\xff\xda", b"\xff\xdd")
    if marker is None or marker[0] not in (END_OF_IMAGE, *next_scan):
        raise ValueError("stray marker in the scan")


def _is_ycbcr(segments: dict[int, bytes], frame: bytes, layout: Layout) -> bool:
    """Go by the bitstream where it tells: headers often say RGB of what is not."""
    if segments.get(ADOBE, b"").startswith(b"Adobe"):
        return segments[ADOBE][11] != 0
    if frame[6::3] == b"RGB":
        return False
    subsampled = len(set(frame[7::3])) > 1
    return JFIF in segments or subsampled or layout.photometric != "RGB"


def decode_lossy_jpeg(data: bytes, layout: Layout, *, grey: bool = False) -> Samples:
    """To RGB, whatever the header says; or only the luma, which is four times as fast."""
    segments, frame, scan = _jpeg_segments(data, layout)
    _check_scan(data, scan)
    colour = layout.samples == 3
    if frame[0] == 8 and (not colour or _is_ycbcr(segments, frame, layout)):
        mode = cv2.IMREAD_COLOR_RGB if colour and not grey else cv2.IMREAD_GRAYSCALE
        image = cv2.imdecode(np.frombuffer(data, np.uint8), mode | cv2.IMREAD_IGNORE_ORIENTATION)
        if image is None:
            raise ValueError("not a JPEG image")
        return image
    if not colour:
        return imagecodecs.jpeg8_decode(data)
    space = "YCBCR" if _is_ycbcr(segments, frame, layout) else "RGB"
    rgb = imagecodecs.jpeg8_decode(data, colorspace=space, outcolorspace="RGB")
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) if grey else rgb


def _decode_lossless_jpeg(data: bytes, layout: Layout) -> Samples:
    *_, scan = _jpeg_segments(data, layout)
    _check_scan(data, scan)
    unconverted = "RGB" if layout.samples == 3 else None
    return imagecodecs.jpeg8_decode(data, colorspace=unconverted, outcolorspace=unconverted)


def _decode_jpeg_ls(data: bytes, layout: Layout) -> Samples:
    _jpeg_segments(data, layout)
    return imagecodecs.jpegls_decode(data)


def _decode_jpeg_2000(data: bytes, layout: Layout) -> Samples:
    data = data[data.index(JPEG_2000_START) :]  # a JP2 wrapper's colour boxes would be obeyed
    right, bottom, left, top, samples = struct.unpack_from(">4L16xH", data, 8)
    _check_size(layout, bottom - top, right - left, samples)
    return imagecodecs.jpeg2k_decode(data)


def _decode_rle(data: bytes, layout: Layout) -> Samples:
    """One PackBits segment for each byte of each sample, high byte first (PS3.5 G.2)."""
    count, *offsets = struct.unpack_from("<16L", data)
    pixels = layout.rows * layout.columns
    if count * pixels != layout.frame_bytes:
        raise ValueError("wrong number of segments")
    planes = []
    for start, end in zip(offsets[:count], [*offsets[1:count], len(data)], strict=True):
        room = np.empty(pixels + 1, np.uint8)  # some encoders pad a segment to an even length
        plane = np.frombuffer(imagecodecs.packbits_decode(data[start:end], out=room), np.uint8)
        planes.append(plane[:pixels].reshape(layout.rows, layout.columns))
    frame = cv2.merge(planes)
    return frame if layout.bits_allocated == 8 else frame.view(">u2")


LOSSY_JPEG = Codec((JPEG_START,), END_OF_IMAGE, decode_lossy_jpeg)
_LOSSLESS_JPEG = Codec((JPEG_START,), END_OF_IMAGE, _decode_lossless_jpeg, slow=True)
_JPEG_LS = Codec((JPEG_START,), END_OF_IMAGE, _decode_jpeg_ls, slow=True)
_JPEG_2000 = Codec((JPEG_2000_START, JP2_START), END_OF_IMAGE, _decode_jpeg_2000, slow=True)
_RLE = Codec(tuple(struct.pack("<2L", count, 64) for count in (1, 2, 3, 6)), b"", _decode_rle)

CODECS = {
    uid.JPEGBaseline8Bit: LOSSY_JPEG,
    uid.JPEGExtended12Bit: LOSSY_JPEG,
    uid.JPEGLossless: _LOSSLESS_JPEG,
    uid.JPEGLosslessSV1: _LOSSLESS_JPEG,
    uid.JPEGLSLossless: _JPEG_LS,
    uid.JPEGLSNearLossless: _JPEG_LS,
    uid.JPEG2000Lossless: _JPEG_2000,
    uid.JPEG2000: _JPEG_2000,
    uid.HTJ2KLossless: _JPEG_2000,
    uid.HTJ2KLosslessRPCL: _JPEG_2000,
    uid.HTJ2K: _JPEG_2000,
    uid.RLELossless: _RLE,
}
