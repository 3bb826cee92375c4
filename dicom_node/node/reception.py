"""The side that faces the scanners: it receives, confirms storage, and in the end deletes."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from dicom_node.jobs import JobStore
from dicom_node.network import Receiver
from dicom_node.network.errors import describe
from dicom_node.node import confirmation, custody, retention
from dicom_node.node.analyst import StartError
from dicom_node.node.chores import Chore
from dicom_node.node.intake import Intake
from dicom_node.settings import SettingsFile

_RETENTION_SECONDS = 60


@contextmanager
def receiving(store: JobStore, file: SettingsFile, wake: Callable[[], None]) -> Iterator[Receiver]:
    """Everything that faces the scanners. `wake` is called whenever there is new work."""
    intake = Intake(store, file, wake)
    intake.recover()
    receiver = Receiver(
        lambda: file.current,
        store.spool.incoming,
        intake.accept,
        partial(confirmation.take_request, store),
        lambda report: custody.take_report(store, file.current, report),
    )
    try:
        receiver.start()
    except OSError as error:
        advice = ". Stop what uses it, or change `port`" if error.errno == errno.EADDRINUSE else ""
        address = f"{file.current.host}:{file.current.port}"
        raise StartError(f"Cannot listen on {address}: {describe(error)}{advice}.") from error
    try:
        with (
            Chore("confirm", lambda: confirmation.answer_requests(store, file.current, receiver)),
            Chore(
                "expire",
                lambda: retention.expire(store, file.current, intake.lock),
                _RETENTION_SECONDS,
            ),
        ):
            yield receiver
    finally:
        receiver.stop()
