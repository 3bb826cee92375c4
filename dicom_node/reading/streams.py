"""Views of a file that let parsers and decoders seek in it without it being held in memory."""

import io
import os
import zlib
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import IO, TYPE_CHECKING, NamedTuple

from dicom_node.reading.errors import UnreadableError, check_limits
from dicom_node.settings import Limits

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

CHUNK = 2**20


class Span(NamedTuple):
    offset: int
    length: int

    def read(self, file: IO[bytes]) -> bytes:
        """Leaves the file's position alone, so that threads can share it."""
        return os.pread(file.fileno(), self.length, self.offset)


def size_of(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


class _View(io.RawIOBase):
    """A read-only, seekable stream, given its size and a way to read at an offset."""

    _position = 0

    def _size(self) -> int:
        raise NotImplementedError

    def _read_at(self, offset: int, length: int) -> bytes:
        raise NotImplementedError

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence != os.SEEK_SET:
            offset += self._position if whence == os.SEEK_CUR else self._size()
        self._position = max(offset, 0)
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        target = memoryview(buffer)
        data = self._read_at(self._position, len(target))
        target[: len(data)] = data
        self._position += len(data)
        return len(data)


class Joined(_View):
    """Spans of a file as one stream: a video, out of its DICOM fragments."""

    def __init__(self, file: IO[bytes], spans: Sequence[Span]) -> None:
        self._file = file
        self._spans = spans
        self._ends = list(accumulate(span.length for span in spans))

    def _size(self) -> int:
        return self._ends[-1]

    def _read_at(self, offset: int, length: int) -> bytes:
        number = bisect_right(self._ends, offset)
        if number == len(self._spans):
            return b""
        span, left = self._spans[number], self._ends[number] - offset
        return Span(span.offset + span.length - left, min(length, left)).read(self._file)


class Inflated(_View):
    """A deflated data set, inflated into `scratch` only as far as it has been read.

    So a header can be held to the limits before any pixels are inflated.
    """

    def __init__(self, deflated: IO[bytes], scratch: IO[bytes], limits: Limits) -> None:
        self._limits = limits
        self._deflated = deflated
        self._scratch = scratch
        self._inflater = zlib.decompressobj(-zlib.MAX_WBITS)

    def _inflate_chunk(self) -> None:
        data = self._inflater.unconsumed_tail or self._deflated.read(CHUNK // 16)
        chunk = self._inflater.decompress(data, CHUNK)
        if not (data or chunk or self._inflater.eof):
            raise UnreadableError("the deflated data set is truncated")
        self._scratch.write(chunk)
        self._scratch.flush()
        check_limits(self._limits, size=self._scratch.tell())

    def _size(self) -> int:
        while not self._inflater.eof:
            self._inflate_chunk()
        return self._scratch.tell()

    def _read_at(self, offset: int, length: int) -> bytes:
        while not self._inflater.eof and self._scratch.tell() < offset + length:
            self._inflate_chunk()
        return Span(offset, length).read(self._scratch)
