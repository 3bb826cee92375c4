"""Times as people read them, for the console and the command line."""

import time
from datetime import datetime


def moment(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp):%Y-%m-%d %H:%M:%S}"


def ago(timestamp: float | None) -> str:
    if timestamp is None:
        return "–"
    seconds = max(time.time() - timestamp, 0)
    for unit, length in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit} ago"
    return f"{seconds:.0f} s ago"
