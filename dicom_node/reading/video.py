"""The frames of a video stream, in a file of its own or inside a DICOM object.

The stream is decoded once when it is opened, since nothing else gives its true frame count or
shows damage. Frames that fit in the cache are never decoded again.
"""

import io
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, cast

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace
from pydicom.uid import ExplicitVRLittleEndian, JPEGBaseline8Bit

from dicom_node.reading.attributes import ASSUMED_FRAME_RATE, steady_times
from dicom_node.reading.cine import describe_jpeg, encode_jpeg
from dicom_node.reading.container import check_container, open_container
from dicom_node.reading.display import YCbCr, to_grey
from dicom_node.reading.errors import UnreadableError, check_limits
from dicom_node.reading.layout import Layout
from dicom_node.reading.pipeline import FrameCache, ahead
from dicom_node.settings import Limits
from sr_writer.source import StoredFrames
from summarizer.loop import Pixels

PLANAR_YCBCR = {f"yuv{j}{chroma}p" for j in ("", "j") for chroma in (420, 422, 444)}
SUMMARY_QUALITY = 95

Planes = Callable[[int], Pixels]  # of one frame, by number: Y, Cb and Cr, or just RGB


class VideoFrames:
    def __init__(
        self, open_stream: Callable[[], io.RawIOBase], cache: FrameCache, limits: Limits
    ) -> None:
        self._open_stream = open_stream
        self._cache = cache
        self._limits = limits
        with open_container(open_stream(), limits) as container:
            video = container.streams.video[0]
            self._frame_rate = float(video.guessed_rate or ASSUMED_FRAME_RATE)
            self.pixel_width = float(video.sample_aspect_ratio or 1)  # as a share of its height
            check_container(container, open_stream(), limits)
        self.frame_times = self._decode_once()

    def _decoded(self) -> Iterator[av.VideoFrame]:
        with open_container(self._open_stream(), self._limits) as container:
            yield from container.decode(video=0)

    def _decode_once(self) -> list[float]:
        seconds: list[float | None] = []
        for index, frame in enumerate(self._decoded()):
            check_limits(self._limits, frames=index + 1, pixels=frame.height * frame.width)
            if index == 0:
                self._coding = _coding(frame)
                self._turns = round(frame.rotation / 90)
            planes = self._planes(frame)
            if index == 0:
                self.rows, self.columns = planes[0].shape[:2]
            if frame.is_corrupt:
                raise UnreadableError(f"frame {index + 1} of the video is damaged or truncated")
            if planes[0].shape[:2] != (self.rows, self.columns):
                raise UnreadableError(f"the video changes size at frame {index + 1}")
            for number, plane in enumerate(planes):
                self._cache.offer((index, number), plane)
            seconds.append(frame.time)
        if not seconds:
            raise UnreadableError("the video holds no frames")
        if self._turns % 2:
            self.pixel_width = 1 / self.pixel_width
        stated = [time for time in seconds if time is not None]
        if len(stated) < len(seconds) or any(a >= b for a, b in pairwise(stated)):
            return steady_times(len(seconds), self._frame_rate)
        return [(time - stated[0]) * 1000 for time in stated]

    def _planes(self, frame: av.VideoFrame) -> list[Pixels]:
        if self._coding is None:
            planes = [cast(Pixels, frame.to_ndarray(format="rgb24"))]
        else:
            if frame.format.name not in PLANAR_YCBCR:
                frame = frame.reformat(format="yuv444p")
            planes = [
                np.frombuffer(cast(Any, plane), np.uint8).reshape(-1, plane.line_size)[
                    : plane.height, : plane.width
                ]
                for plane in frame.planes
            ]
        return [np.rot90(plane, self._turns) for plane in planes]

    def _frames(self, indices: Sequence[int]) -> Iterator[Planes]:
        count = 3 if self._coding else 1
        stream = enumerate(self._decoded())  # lazy: opened only for frames that the cache lacks
        for index in indices:
            if all((index, number) in self._cache for number in range(count)):
                yield partial(self._cached, index)
            else:
                frame = next(frame for position, frame in stream if position == index)
                yield self._planes(frame).__getitem__

    def _cached(self, index: int, number: int) -> Pixels:
        return self._cache[index, number]

    def _grey(self, planes: Planes) -> Pixels:
        first = np.ascontiguousarray(planes(0))
        return self._coding.grey(first) if self._coding else to_grey(first)

    def _rgb(self, planes: Planes) -> Pixels:
        if self._coding is None:
            return np.ascontiguousarray(planes(0))
        chroma = (cv2.resize(planes(number), (self.columns, self.rows)) for number in (1, 2))
        return self._coding.rgb(cast(Pixels, cv2.merge([planes(0), *chroma])))

    def grey(self, indices: Sequence[int]) -> Iterator[Pixels]:
        return map(self._grey, self._frames(indices))

    def rgb(self, indices: Sequence[int]) -> Iterator[Pixels]:
        return ahead(self._rgb, self._frames(indices), self.rows * self.columns * 3)

    def stored(self, indices: Sequence[int]) -> StoredFrames:
        """Frames of a video depend on each other and cannot be copied, so they become JPEG."""
        frames = ahead(
            lambda planes: encode_jpeg(self._rgb(planes), SUMMARY_QUALITY),
            self._frames(indices),
            self.rows * self.columns * 3,
        )
        return StoredFrames(JPEGBaseline8Bit, describe_jpeg(self.rows, self.columns), frames)

    def uncompressed(self, indices: Sequence[int]) -> StoredFrames:
        description = Layout(1, self.rows, self.columns, "RGB").description()
        description.LossyImageCompression = "01"
        frames = (frame.tobytes() for frame in self.rgb(indices))
        return StoredFrames(ExplicitVRLittleEndian, description, frames)


def _coding(frame: av.VideoFrame) -> YCbCr | None:
    """None for grey, RGB and palette formats, which FFmpeg turns into RGB without loss."""
    if not frame.format.name.startswith("yuv"):
        return None
    limited = frame.color_range != ColorRange.JPEG and "j" not in frame.format.name
    if frame.colorspace == Colorspace.ITU709:
        return YCbCr(limited, red=0.2126, blue=0.0722)
    return YCbCr(limited)
