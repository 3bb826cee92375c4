"""The one error that reading raises, and the limits past which it refuses to start."""

from collections.abc import Iterator
from contextlib import contextmanager

MAX_FRAMES = 20_000
MAX_SIDE = 4096
MAX_BYTES = 4 * 2**30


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


def check_limits(*, frames: int = 1, rows: int = 1, columns: int = 1, size: int = 0) -> None:
    if frames > MAX_FRAMES:
        raise UnreadableError(f"{frames} frames are over the limit of {MAX_FRAMES} frames")
    if max(rows, columns) > MAX_SIDE:
        raise UnreadableError(
            f"frames of {columns}×{rows} pixels are over the limit of {MAX_SIDE}×{MAX_SIDE}"
        )
    if size > MAX_BYTES:
        raise UnreadableError(f"{size} bytes are over the limit of {MAX_BYTES >> 30} GiB")


def check_frame_count(stated: int, found: int) -> None:
    if stated != found:
        raise UnreadableError(
            f"wrong frame count: NumberOfFrames is {stated}, but the pixel data holds {found}"
        )
