"""The analysis process: the only part of a node that imports torch or decodes a loop to score."""

import ctypes
import errno
import json
import logging
import os
import signal
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING

from pydicom.filereader import read_file_meta_info

from dicom_node.logs import configure_logging
from dicom_node.node.analyst import AnalysisError, ExamTask, LoopTask
from dicom_node.processing import process
from dicom_node.reading import UnreadableError, read_header
from dicom_node.settings import Settings
from dicom_node.spool import Outcome, Parcel, Spool, staged
from sr_writer.dicom.inherited import exam_key
from sr_writer.exam import write_exam

if TYPE_CHECKING:
    from summarizer.analyser import Analyser

log = logging.getLogger("dicom_node.node.child")

_REST_SECONDS = 1
_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO, errno.ESTALE, errno.EFBIG)


def main() -> None:
    # Ctrl-C and systemd signal the whole group, and that must not look like a loop's fault.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with Connection(int(sys.argv[1])) as pipe:
        try:
            _serve(pipe)
        except (EOFError, ConnectionError):
            return


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def _serve(pipe: Connection) -> None:
    spool, settings = pipe.recv()
    configure_logging(settings.log)
    # Nothing here compiles GPU kernels, and torch would load their compiler: 70 MB at rest.
    sys.modules["triton"] = None  # type: ignore[assignment]
    from summarizer.analyser import Analyser
    from summarizer.bundle import BundleError
    from summarizer.device import DeviceError

    try:
        analyser = Analyser.load(settings.model, settings.device)
    except (BundleError, DeviceError) as error:
        pipe.send(AnalysisError(str(error)))
        return
    pipe.send(str(analyser.identity))
    while True:
        if not pipe.poll(_REST_SECONDS):
            _return_freed_memory()
        pipe.send(_attempt(pipe.recv(), spool, analyser, settings))


def _return_freed_memory() -> None:
    with suppress(AttributeError):  # only glibc hoards it, and only glibc has this function
        ctypes.CDLL(None).malloc_trim(0)


def _attempt(
    task: LoopTask | ExamTask, spool: Spool, analyser: "Analyser", settings: Settings
) -> Outcome | Exception:
    try:
        # If the folder is there, an interrupted run got this far, and its files may be on the way.
        if not task.folder.exists():
            with staged(task.folder) as scratch:
                _write(task, scratch, analyser, settings)
        return _outcome(task, spool)
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _DISK_FAULTS:
            return OSError(error.errno, error.strerror)
        log.exception("The analysis failed")
        return AnalysisError(f"the analysis raised {type(error).__name__}")  # its text may be PHI


def _write(
    task: LoopTask | ExamTask, folder: Path, analyser: "Analyser", settings: Settings
) -> None:
    if isinstance(task, ExamTask):
        write_exam(task.loop_folders, folder, task.zones, task.predecessor)
    else:
        process(
            task.original,
            folder,
            analyser,
            settings,
            digest=task.digest,
            predecessor=task.predecessor,
        )


def _outcome(task: LoopTask | ExamTask, spool: Spool) -> Outcome:
    # What is referred to travels first: the summary, then its overlay and SEG, then the report.
    paths = sorted(
        task.folder.glob("*.dcm"), key=lambda p: ("report" in p.stem, p.stem != "summary")
    )
    parcels = tuple(_parcel(path, spool) for path in paths)
    if isinstance(task, ExamTask):
        return Outcome(parcels=parcels)
    result = json.loads((task.folder / "result.json").read_bytes())
    try:
        key = exam_key(read_header(task.original))
    except UnreadableError:
        key = None
    facts = {name: result.get(name) for name in ("status", "reason", "verdict", "abnormal")}
    return Outcome(**facts, exam_key=key, parcels=parcels)


def _parcel(path: Path, spool: Spool) -> Parcel:
    meta = read_file_meta_info(path)
    uids = str(meta.MediaStorageSOPClassUID), str(meta.MediaStorageSOPInstanceUID)
    return Parcel(path.stem, spool.relative(path), *uids)


if __name__ == "__main__":
    main()
