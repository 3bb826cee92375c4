"""What the summarizer needs from a cine loop, wherever its frames come from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Box:
    """A rectangle of pixels; `right` and `bottom` lie just outside it."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)


class Loop(Protocol):
    """Frames on demand, so that a loop is never held whole. Indices start at 0 and ascend."""

    @property
    def frame_count(self) -> int: ...

    @property
    def frame_rate(self) -> float:
        """Mean frames a second; an assumed rate where the source states none."""

    @property
    def region(self) -> Box | None:
        """Where the scanner says that the B-mode image is, if it says so credibly."""

    def grey(self, indices: Sequence[int]) -> Iterator[Pixels]:
        """Brightness as displayed, (rows, columns) each."""

    def rgb(self, indices: Sequence[int]) -> Iterator[Pixels]:
        """Colour as displayed, (rows, columns, 3) each."""


@dataclass(frozen=True)
class ArrayLoop:
    """A grey loop that is already in memory, as (frames, rows, columns)."""

    frames: Pixels
    frame_rate: float
    region: Box | None = None

    @property
    def frame_count(self) -> int:
        return len(self.frames)

    def grey(self, indices: Sequence[int]) -> Iterator[Pixels]:
        return (self.frames[index] for index in indices)

    def rgb(self, indices: Sequence[int]) -> Iterator[Pixels]:
        return (np.dstack([frame] * 3) for frame in self.grey(indices))
