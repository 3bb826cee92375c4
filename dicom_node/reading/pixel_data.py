"""A DICOM file's frames as they are stored, after a check that they are all there."""

from dataclasses import dataclass, replace
from typing import IO

import numpy as np
from pydicom.uid import UID, ExplicitVRLittleEndian

from dicom_node.reading.codecs import Codec
from dicom_node.reading.display import Samples
from dicom_node.reading.errors import UnreadableError, check_frame_count
from dicom_node.reading.fragments import find_fragments
from dicom_node.reading.layout import Layout
from dicom_node.reading.pipeline import read_array
from dicom_node.reading.streams import Span, size_of
from summarizer.loop import Pixels

TAIL = 64  # bytes at a frame's end, in which padding and the end marker lie


@dataclass(frozen=True)
class Uncompressed:
    layout: Layout
    file: IO[bytes]
    offset: int
    swap_words: bool
    syntax: UID = ExplicitVRLittleEndian

    @classmethod
    def find(cls, layout: Layout, file: IO[bytes], data: Span, swap_words: bool) -> "Uncompressed":
        if (
            layout.photometric.endswith("422")
            and data.length // layout.frames == layout.frame_bytes
        ):
            # Decompressed by a program that left the JPEG's photometric interpretation in place.
            layout = replace(layout, photometric="YBR_FULL")
        pixels = cls(layout, file, data.offset, swap_words)
        needed = layout.frames * pixels._frame_length
        present = min(data.length, size_of(file) - data.offset)
        if present < min(data.length, needed):
            raise UnreadableError(
                f"the pixel data is truncated: {present} of {data.length} bytes are there"
            )
        if not 0 <= present - needed < max(layout.columns, 2):
            if present % pixels._frame_length <= 1:
                check_frame_count(layout.frames, present // pixels._frame_length)
            raise UnreadableError(
                f"the pixel data is truncated or of the wrong size: {layout.frames} frames of "
                f"{layout.columns}×{layout.rows} need {needed} bytes, and it has {present}"
            )
        return pixels

    @property
    def _frame_length(self) -> int:
        subsampled = self.layout.photometric.endswith("422")
        return self.layout.frame_bytes * 2 // 3 if subsampled else self.layout.frame_bytes

    def _read(self, index: int) -> Pixels:
        length = self._frame_length
        start = index * length
        if not self.swap_words:
            return read_array(self.file.fileno(), Span(self.offset + start, length))
        odd = start % 2  # a frame of an odd length shares a word with its neighbour
        span = Span(self.offset + start - odd, (odd + length + 1) // 2 * 2)
        words = read_array(self.file.fileno(), span).view(np.uint16)
        return words.byteswap().view(np.uint8)[odd : odd + length]

    def stored(self, index: int) -> bytes:
        return self._read(index).tobytes()

    def samples(self, index: int) -> Samples:
        layout = self.layout
        values = self._read(index).view(layout.dtype)
        if layout.photometric.endswith("422"):  # Y, Y, Cb, Cr for each pair of pixels
            values = values.reshape(-1, 4).take([0, 2, 3, 1, 2, 3], axis=1)
        elif layout.samples == 3 and layout.planar:
            values = np.stack(list(values.reshape(3, -1)), axis=-1)
        return values.reshape(layout.shape)


@dataclass(frozen=True)
class Compressed:
    layout: Layout
    file: IO[bytes]
    frames: list[list[Span]]
    codec: Codec
    syntax: UID

    @classmethod
    def find(
        cls, layout: Layout, file: IO[bytes], data: Span, codec: Codec, syntax: UID
    ) -> "Compressed":
        frames: list[list[Span]] = []
        fragments = find_fragments(file, data.offset)
        for fragment in fragments:
            if Span(fragment.offset, min(fragment.length, 8)).read(file).startswith(codec.starts):
                frames.append([fragment])
            elif frames and len(fragments) != layout.frames:
                frames[-1].append(fragment)
            else:
                raise UnreadableError(
                    f"frame {len(frames) + 1} is damaged: it does not start as {syntax.name} does"
                )
        check_frame_count(layout.frames, len(frames))
        pixels = cls(layout, file, frames, codec, syntax)
        for index in range(layout.frames if codec.end else 0):
            pixels._check_end(index)
        return pixels

    def _check_end(self, index: int) -> None:
        offset, length = self.frames[index][-1]
        tail = Span(offset + max(length - TAIL, 0), min(length, TAIL)).read(self.file)
        if self.codec.end in tail:
            return
        if not self.stored(index).rstrip(b"\0\xff").endswith(self.codec.end):
            raise UnreadableError(f"frame {index + 1} is truncated: it has no end marker")

    def stored(self, index: int) -> bytes:
        spans = self.frames[index]
        # No codec takes this much, so more than this is not worth the memory.
        if sum(span.length for span in spans) > 4 * self.layout.frame_bytes + 2**20:
            raise UnreadableError(f"frame {index + 1} is damaged: it is far too long")
        return b"".join(span.read(self.file) for span in spans)

    def samples(self, index: int) -> Samples:
        decoded = self.codec.decode(self.stored(index), self.layout)
        return decoded.astype(self.layout.dtype, copy=False).reshape(self.layout.shape)
