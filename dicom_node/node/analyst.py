"""The node's side of the analysis process, which a loop may crash without harm to the node."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

from dicom_node.settings import Settings
from dicom_node.spool import Outcome, Spool

_START_SECONDS = 600
_ENVIRONMENT = {
    "MALLOC_ARENA_MAX": "2",  # not a heap for each thread
    # torch's threads otherwise spin as they wait, which is ten times slower on a busy machine.
    "OMP_WAIT_POLICY": "PASSIVE",
}


@dataclass(frozen=True)
class LoopTask:
    original: Path
    digest: str
    folder: Path
    predecessor: Path | None


@dataclass(frozen=True)
class ExamTask:
    loop_folders: list[Path]
    zones: dict[str, str]
    folder: Path
    predecessor: Path | None


class StartError(Exception):
    """The node or its analysis process cannot start. The message is for the admin."""


class AnalysisError(Exception):
    """The analysis process raised, died or hung while it had the task."""


class StoppingError(BaseException):
    """The node is stopping. Not an Exception, so DBOS leaves the job to be resumed."""


class Analyst:
    """Runs one task at a time; callers take turns."""

    _process: subprocess.Popen[bytes]
    _loading: bool

    def __init__(self, spool: Spool, settings: Settings) -> None:
        self._spool, self._settings = spool, settings
        self._stopping = False
        self._spawning = threading.Lock()
        self.model = ""  # its name and hash; empty while it cannot be loaded
        self._spawn()

    def wait_until_ready(self) -> None:
        """Replaces the process if it has died."""
        if not self._loading and self._process.poll() is not None:
            self._spawn()
        if self._loading:
            self._loading = False
            try:
                self.model = str(self._answer(_START_SECONDS))
            except AnalysisError as error:
                self._kill()
                self.model = ""
                raise StartError(f"The model cannot be loaded: {error}") from error

    def run(self, task: LoopTask | ExamTask) -> Outcome:
        self.wait_until_ready()
        self._pipe.send(task)
        outcome = self._answer(self._settings.limits.analysis_seconds)
        assert isinstance(outcome, Outcome)
        return outcome

    def stop(self) -> None:
        with self._spawning:
            self._stopping = True
            self._kill()

    def _kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def _spawn(self) -> None:
        with self._spawning:
            if self._stopping:
                raise StoppingError
            self._loading = True
            self._pipe, far_end = multiprocessing.Pipe()
            with far_end:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "dicom_node.node.child", str(far_end.fileno())],
                    stdin=subprocess.PIPE,  # closes when this process ends, however it ends
                    env=_ENVIRONMENT | dict(os.environ),
                    pass_fds=[far_end.fileno()],
                )
            self._pipe.send((self._spool, self._settings))

    def _answer(self, seconds: float) -> object:
        try:
            if not self._pipe.poll(seconds):
                self._kill()
                raise AnalysisError(f"the analysis took more than {seconds:g} s")
            answer = self._pipe.recv()
        except (EOFError, ConnectionError):
            code = self._process.wait()
            if self._stopping:
                raise StoppingError from None
            how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            raise AnalysisError(f"the analysis process died ({how})") from None
        if isinstance(answer, Exception):
            raise answer
        return answer
