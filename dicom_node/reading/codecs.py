"""The syntaxes with one bitstream a frame: how each begins and ends, and how it is decoded.

A bitstream states its own size, so it is held to the header's before a decoder allocates for it.
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import imagecodecs
import numpy as np
from pydicom import uid

from dicom_node.reading import jpeg
from dicom_node.reading.display import Samples
from dicom_node.reading.layout import Layout

JPEG_2000_START = b"\xff\x4f\xff\x51"
JP2_START = b"\0\0\0\x0cjP  "


@dataclass(frozen=True)
class Codec:
    starts: tuple[bytes, ...]  # of a frame's first fragment
    end: bytes
    decode: Callable[[bytes, Layout], Samples]  # to the header's photometric interpretation
    slow: bool = False  # enough for decoded frames to be worth keeping on disk


def _decode_jpeg_2000(data: bytes, layout: Layout) -> Samples:
    data = data[data.index(JPEG_2000_START) :]  # a JP2 wrapper's colour boxes would be obeyed
    right, bottom, left, top, samples = struct.unpack_from(">4L16xH", data, 8)
    layout.check_bitstream(bottom - top, right - left, samples)
    return imagecodecs.jpeg2k_decode(data)


def _decode_rle(data: bytes, layout: Layout) -> Samples:
    """One PackBits segment for each byte of each sample, high byte first (PS3.5 G.2)."""
    count, *offsets = struct.unpack_from("<16L", data)
    pixels = layout.rows * layout.columns
    if count * pixels != layout.frame_bytes:
        raise ValueError("wrong number of segments")
    planes = []
    for start, end in zip(offsets[:count], [*offsets[1:count], len(data)], strict=True):
        room = np.empty(pixels + 1, np.uint8).data  # some encoders pad a segment to an even length
        plane = np.frombuffer(imagecodecs.packbits_decode(data[start:end], out=room), np.uint8)
        planes.append(plane[:pixels].reshape(layout.rows, layout.columns))
    frame = cv2.merge(planes)
    return frame if layout.bits_allocated == 8 else frame.view(">u2")


LOSSY_JPEG = Codec((jpeg.START,), jpeg.END, jpeg.decode_lossy)
_LOSSLESS_JPEG = Codec((jpeg.START,), jpeg.END, jpeg.decode_lossless, slow=True)
_JPEG_LS = Codec((jpeg.START,), jpeg.END, jpeg.decode_ls, slow=True)
_JPEG_2000 = Codec((JPEG_2000_START, JP2_START), jpeg.END, _decode_jpeg_2000, slow=True)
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
