"""What became of one file at one destination."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from pynetdicom.status import code_to_category

from dicom_node.network.errors import describe_status

# These tell of the destination's state or set-up, not of the object.
_PASSING = {0x0110, 0x0124, 0x0213, *range(0xA700, 0xA800)}


class State(StrEnum):
    STORED = "stored"
    REFUSED = "refused"  # sending it again would not help
    LATER = "later"  # this file failed, and may not next time
    UNREACHABLE = "unreachable"  # not tried, because the destination takes nothing now


@dataclass(frozen=True)
class Outcome:
    path: Path
    state: State
    cause: str = ""  # of a stored file: the warning or the change of syntax, if any


def from_status(path: Path, status: int) -> Outcome:
    """The meaning of a C-STORE status, or of a STOW-RS failure reason: they share their codes."""
    if status == 0:
        return Outcome(path, State.STORED)
    if code_to_category(status) == "Warning":
        state = State.STORED
    else:
        state = State.LATER if status in _PASSING else State.REFUSED
    return Outcome(path, state, f"it answered with {describe_status(status)}")
