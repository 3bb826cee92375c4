"""The one error that reading raises, and the limits past which it refuses to start."""

from collections.abc import Iterator
from contextlib import contextmanager

from dicom_node.settings import Limits

DEFAULT_LIMITS = Limits()


class UnreadableError(Exception):
    """The file cannot be read whole. The message names the cause, and never a patient."""


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Blame `what` when a parser or codec fails: on damaged input they raise every type there is.

    An OSError with an error number is the machine's fault, not the file's, and passes through.
    """
    try:
        yield
    except UnreadableError:
        raise
    except Exception as error:
        if type(error) is OSError and error.errno:
            raise
        raise UnreadableError(f"{what} is damaged ({type(error).__name__})") from error


def check_limits(limits: Limits, *, frames: int = 0, pixels: int = 0, size: int = 0) -> None:
    for amount, unit, setting, limit in (
        (frames, "frames", "max_frames", limits.max_frames),
        (pixels, "pixels a frame", "max_frame_pixels", limits.max_frame_pixels),
        (size, "bytes", "max_object_size", int(limits.max_object_size)),
    ):
        if amount > limit:
            raise UnreadableError(
                f"too large: {amount} {unit}, and the limit is {limit} (limits.{setting})"
            )


def check_frame_count(stated: int, found: int) -> None:
    if stated != found:
        raise UnreadableError(
            f"wrong frame count: NumberOfFrames is {stated}, but the pixel data holds {found}"
        )
