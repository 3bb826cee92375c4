"""Two ways to make decoding cheaper, both in bounded memory: work ahead, and keep what was done."""

import os
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from tempfile import TemporaryFile
from threading import Lock
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from dicom_node.reading.streams import Span

In = TypeVar("In")
Out = TypeVar("Out")

THREADS = min(os.cpu_count() or 1, 4)
AHEAD_BYTES = 2**24
CACHE_BYTES = 2**30


def ahead(work: Callable[[In], Out], frames: Iterable[In], frame_bytes: int) -> Iterator[Out]:
    """`map`, a few frames ahead of the reader on threads. The codecs release the GIL."""
    depth = max(THREADS, min(AHEAD_BYTES // frame_bytes, 16))
    pending: deque[Future[Out]] = deque()
    pool = ThreadPoolExecutor(THREADS, "decode")
    try:
        for frame in frames:
            pending.append(pool.submit(work, frame))
            if len(pending) > depth:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


class FrameCache:
    """Decoded frames in a nameless temporary file. Once that is full, it takes no more."""

    def __init__(self) -> None:
        self._file = TemporaryFile()  # noqa: SIM115
        self._entries: dict[Hashable, tuple[Span, np.dtype[Any], tuple[int, ...]]] = {}
        self._size = 0
        self._lock = Lock()

    def close(self) -> None:
        with self._lock:  # a thread that decodes ahead may be writing
            self._file.close()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._entries

    def __getitem__(self, key: Hashable) -> NDArray[Any]:
        span, dtype, shape = self._entries[key]
        return read_array(self._file.fileno(), span).view(dtype).reshape(shape)

    def offer(self, key: Hashable, frame: NDArray[Any]) -> None:
        data = np.ascontiguousarray(frame).data
        with self._lock, suppress(OSError):  # a full disk only means decoding again
            span = Span(self._size, frame.nbytes)
            self._size += span.length
            fits = self._size <= CACHE_BYTES
            if fits and os.pwrite(self._file.fileno(), data, span.offset) == span.length:
                self._entries[key] = span, frame.dtype, frame.shape


def read_array(descriptor: int, span: Span) -> NDArray[np.uint8]:
    array = np.empty(span.length, np.uint8)
    if os.preadv(descriptor, [array.data], span.offset) != span.length:
        raise EOFError("the file has shrunk")
    return array
