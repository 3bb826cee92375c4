"""One line an event on standard error: text for a terminal, JSON for a log collector."""

import json
import logging
import sys
import traceback
from datetime import datetime

from dicom_node.settings import LogSettings

# These quote header values, which may be a patient's name. `py.warnings` carries pydicom's too.
_QUOTING_LOGGERS = ("pydicom", "pynetdicom", "highdicom", "py.warnings")
_OWN_LOGGERS = ("dicom_node", "sr_writer", "summarizer")
_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}


def configure_logging(settings: LogSettings) -> None:
    as_text = settings.format == "text" or (settings.format == "auto" and sys.stderr.isatty())
    handler = logging.StreamHandler()
    handler.setFormatter(_TextFormatter() if as_text else _JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for name in _OWN_LOGGERS:
        logging.getLogger(name).setLevel(settings.level.upper())
    for name in _QUOTING_LOGGERS:
        logging.getLogger(name).handlers = [logging.NullHandler()]
        logging.getLogger(name).propagate = False


def printable(text: str) -> str:
    """A peer's text must not start a line of its own, nor steer the terminal."""
    return "".join(each if each.isprintable() else " " for each in text)


def _fields(record: logging.LogRecord) -> dict[str, object]:
    """What the caller gave as `extra`, and where an exception arose.

    An exception's message is left out, because it too may quote a header.
    """
    fields = {key: value for key, value in vars(record).items() if key not in _STANDARD_FIELDS}
    if record.exc_info and (error := record.exc_info[1]):
        fields["error"] = type(error).__name__
        if isinstance(error, OSError) and error.strerror:
            fields["error"] = f"{type(error).__name__}: {error.strerror}"
        fields["trace"] = [
            f"{frame.filename}:{frame.lineno} {frame.name}"
            for frame in traceback.extract_tb(error.__traceback__)
        ]
    return fields


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created).astimezone().isoformat(timespec="milliseconds")


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        event = {
            "time": _time(record),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        return json.dumps(event | _fields(record), default=str)


class _TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = [f"{key}={value}" for key, value in _fields(record).items()]
        parts = [_time(record), f"{record.levelname:7}", record.getMessage(), *fields]
        return printable(" ".join(parts))
