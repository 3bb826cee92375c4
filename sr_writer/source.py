"""What the writers need from the loop that was analysed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from pydicom import Dataset
from pydicom.uid import UID

from summarizer.loop import Loop


@dataclass(frozen=True)
class StoredFrames:
    """Frames ready to be the pixel data of a new object, pixel for pixel as in the source."""

    transfer_syntax: UID  # Explicit VR Little Endian, or a syntax with one bitstream a frame
    description: Dataset  # Image Pixel attributes, palette and lossy compression history
    frames: Iterator[bytes]


class Source(Loop, Protocol):
    @property
    def header(self) -> Dataset:
        """The attributes as received, unmended, without the pixel data."""

    @property
    def frame_times(self) -> Sequence[float]:
        """Milliseconds from the first frame to each frame."""

    def stored(self, indices: Sequence[int]) -> StoredFrames: ...
