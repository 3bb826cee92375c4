"""Opening a file as a loop: which reader it needs, and what its header adds."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from pydicom import Dataset
from pydicom.uid import MPEGTransferSyntaxes, UncompressedTransferSyntaxes

from dicom_node.reading import attributes
from dicom_node.reading.cine import cine_header
from dicom_node.reading.codecs import CODECS
from dicom_node.reading.container import NotVideoError
from dicom_node.reading.dicom_file import (
    UNDEFINED_LENGTH,
    DicomFile,
    content_digest,
    is_dicom,
    open_dicom,
)
from dicom_node.reading.errors import (
    DEFAULT_LIMITS,
    UnreadableError,
    check_frame_count,
    check_limits,
)
from dicom_node.reading.fragments import find_fragments
from dicom_node.reading.images import ImageFrames
from dicom_node.reading.layout import Layout
from dicom_node.reading.pipeline import FrameCache
from dicom_node.reading.pixel_data import Compressed, Uncompressed
from dicom_node.reading.streams import Joined, Span, size_of
from dicom_node.reading.video import VideoFrames
from dicom_node.settings import Limits
from sr_writer.source import Source, StoredFrames
from summarizer.loop import Box, Pixels


@dataclass(frozen=True)
class FileSource:
    header: Dataset
    frame_times: Sequence[float]
    frames: ImageFrames | VideoFrames

    @property
    def frame_count(self) -> int:
        return len(self.frame_times)

    @property
    def frame_rate(self) -> float:
        return _mean_rate(self.frame_times)

    @property
    def region(self) -> Box | None:
        return attributes.tissue_region(self.header)

    def grey(self, indices: Sequence[int]) -> Iterator[Pixels]:
        return self.frames.grey(indices)

    def rgb(self, indices: Sequence[int]) -> Iterator[Pixels]:
        return self.frames.rgb(indices)

    def stored(self, indices: Sequence[int]) -> StoredFrames:
        return self.frames.stored(indices)


@contextmanager
def open_source(path: Path, limits: Limits = DEFAULT_LIMITS) -> Iterator[Source]:
    """A DICOM or video file as a loop; a still is a loop of one frame.

    Raises `UnreadableError` here if the file's structure is damaged, and while frames are being
    read if one of them is.
    """
    if is_dicom(path):
        with open_dicom(path, limits) as dicom, dicom_source(dicom, limits) as source:
            yield source
    else:
        with _video_source(path, limits) as source:
            yield source


@contextmanager
def open_uncompressed(path: Path, limits: Limits = DEFAULT_LIMITS) -> Iterator[StoredFrames]:
    """Every frame of a DICOM image as plain samples, for a peer that takes no compression."""
    with open_dicom(path, limits) as dicom, dicom_source(dicom, limits) as source:
        yield source.frames.uncompressed(range(source.frame_count))


@contextmanager
def dicom_source(dicom: DicomFile, limits: Limits) -> Iterator[FileSource]:
    header, syntax, data = dicom.header, dicom.syntax, dicom.pixel_data
    compressed = syntax in CODECS or syntax in MPEGTransferSyntaxes
    if not compressed and syntax not in UncompressedTransferSyntaxes:
        raise UnreadableError(f"the transfer syntax {syntax.name[:80]!r} is unknown or unsupported")
    if data is None:
        raise UnreadableError("there is no pixel data: the file is truncated, or not an image")
    if compressed != (data.length == UNDEFINED_LENGTH):
        raise UnreadableError(f"the pixel data is not encoded as its syntax, {syntax.name}, says")
    count = attributes.stated_frame_count(header)
    rows, columns = (attributes.integer(header, size) for size in ("Rows", "Columns"))
    check_limits(limits, frames=count, pixels=rows * columns)
    with closing(FrameCache()) as cache:
        frames: ImageFrames | VideoFrames
        if syntax in MPEGTransferSyntaxes:
            frames = _embedded_video(dicom, data, cache, limits)
            times = frames.frame_times
        else:
            frames = ImageFrames(header, _find_pixels(dicom, data), cache)
            times = attributes.steady_times(count)
        yield FileSource(header, attributes.frame_times(header, count) or times, frames)


def _find_pixels(dicom: DicomFile, data: Span) -> Compressed | Uncompressed:
    layout = Layout.of(dicom.header)
    if codec := CODECS.get(dicom.syntax):
        return Compressed.find(layout, dicom.pixel_file(), data, codec, dicom.syntax)
    return Uncompressed.find(layout, dicom.pixel_file(), data, dicom.swap_words)


def _embedded_video(dicom: DicomFile, data: Span, cache: FrameCache, limits: Limits) -> VideoFrames:
    file = dicom.pixel_file()
    fragments = find_fragments(file, data.offset)
    video = VideoFrames(lambda: Joined(file, fragments), cache, limits)
    check_frame_count(attributes.stated_frame_count(dicom.header), len(video.frame_times))
    rows, columns = (attributes.integer(dicom.header, size) for size in ("Rows", "Columns"))
    if (rows, columns) != (video.rows, video.columns):
        raise UnreadableError(
            f"the video is {video.columns}×{video.rows}, but the header says {columns}×{rows}"
        )
    return video


@contextmanager
def _video_source(path: Path, limits: Limits) -> Iterator[Source]:
    with path.open("rb") as file, closing(FrameCache()) as cache:
        size = size_of(file)
        check_limits(limits, size=size)
        if size == 0:
            raise UnreadableError("the file is empty")
        try:
            video = VideoFrames(lambda: Joined(file, [Span(0, size)]), cache, limits)
        except NotVideoError as error:
            raise UnreadableError(
                "not a DICOM file, and not a video unless a truncated or damaged one"
            ) from error
        times = video.frame_times
        rate = _mean_rate(times)
        header = cine_header(len(times), video.rows, video.columns, rate, content_digest(path))
        if (aspect := Fraction(video.pixel_width).limit_denominator(1000)) not in (0, 1):
            header.PixelAspectRatio = [aspect.denominator, aspect.numerator]
        yield FileSource(header, times, video)


def _mean_rate(times: Sequence[float]) -> float:
    return 1000 * (len(times) - 1) / times[-1] if times[-1] else attributes.ASSUMED_FRAME_RATE
