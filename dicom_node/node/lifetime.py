"""Running in the foreground until the system says stop."""

import logging
import os
import signal
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress

from dicom_node.logs import configure_logging
from dicom_node.settings import SettingsFile

log = logging.getLogger(__name__)


def run_until_stopped(
    running: Callable[[SettingsFile], AbstractContextManager[object]], settings: SettingsFile
) -> None:
    os.umask(0o077)  # everything that the node writes is about patients
    configure_logging(settings.current.log)
    signal.signal(signal.SIGHUP, lambda *_: settings.reload())
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    with suppress(KeyboardInterrupt), running(settings):
        while True:
            signal.pause()
    log.info("Stopped")


def _interrupt(*_: object) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)  # a second one does not wait, and loses nothing
    raise KeyboardInterrupt
