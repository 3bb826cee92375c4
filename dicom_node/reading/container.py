"""Opening a video container safely, and checking it before any frame is decoded."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager

import av
from av.container import InputContainer

from dicom_node.reading.errors import UnreadableError, check_limits, reading
from dicom_node.reading.pipeline import THREADS
from dicom_node.settings import Limits

# Containers that hold their own frames: a playlist would have FFmpeg open other files or URLs.
FORMATS = (
    "mov,avi,gif,mpeg,mpegts,mpegvideo,m4v,h264,hevc,matroska,asf,flv,ogg,apng,"
    "jpeg_pipe,png_pipe,bmp_pipe"
)
GIF_TRAILER = b";"
MATROSKA_SEGMENT = b"\x18\x53\x80\x67\x01"  # its ID, and the sign that a 7-byte size follows
UNKNOWN_SIZE = 2**32 - 1  # or more: what is written by a recorder that cannot seek back


class NotVideoError(UnreadableError):
    """FFmpeg made nothing of the stream's start."""


@contextmanager
def open_container(stream: io.RawIOBase, limits: Limits) -> Iterator[InputContainer]:
    # Twice the limit: decoders pad their frames, and our own check gives the better message.
    most_pixels = min(2 * limits.max_frame_pixels + 2**16, 2**31 - 1)
    decoding = {"max_pixels": str(most_pixels), "err_detect": "explode"}
    demuxing = {"format_whitelist": FORMATS, "protocol_whitelist": "none"}
    try:
        container = av.open(
            stream, "r", options=decoding, container_options=demuxing, metadata_errors="ignore"
        )
    except av.FFmpegError as error:
        raise NotVideoError("the video is truncated, damaged or of an unknown kind") from error
    with container, reading("the video"):
        if not container.streams.video or container.streams.video[0].codec_context is None:
            raise UnreadableError("the file is truncated, or holds no video of a known codec")
        decoder = container.streams.video[0].codec_context
        decoder.options = decoding
        decoder.thread_type, decoder.thread_count = "AUTO", THREADS
        yield container


def check_container(container: InputContainer, stream: io.RawIOBase, limits: Limits) -> None:
    """Hold a video to the limits, and to whatever its container promises of its length.

    Stated frame counts are no use here: trimming a video leaves them as they were.
    """
    video = container.streams.video[0]
    check_limits(limits, pixels=video.codec_context.height * video.codec_context.width)
    promised = max((entry.pos + entry.size for entry in video.index_entries), default=0)
    truncated = max(promised, _stated_size(stream.read(128))) > stream.seek(0, os.SEEK_END)
    if container.format.name == "gif":
        stream.seek(-16, os.SEEK_END)
        truncated |= not stream.readall().rstrip(b"\0\r\n").endswith(GIF_TRAILER)
    frames = 0
    for packet in container.demux(video):
        frames += packet.size > 0 and not packet.is_discard
        truncated |= packet.is_corrupt
    check_limits(limits, frames=frames)
    if truncated:
        raise UnreadableError("the video is truncated or damaged")


def _stated_size(start: bytes) -> int:
    """AVI and Matroska keep their index at the end, where a cut takes it, but state their size."""
    if start.startswith(b"RIFF"):
        size = int.from_bytes(start[4:8], "little")
    else:
        size = int.from_bytes(start.partition(MATROSKA_SEGMENT)[2][:7])
    return size if size < UNKNOWN_SIZE else 0
