"""Apply edits to the settings file while the node runs."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dicom_node.settings.loading import SettingsError, load_settings
from dicom_node.settings.node import Settings

log = logging.getLogger(__name__)

RELOADED = ("senders", "destinations", "mode", "discard_originals", "retention", "exam")
_POLL_SECONDS = 0.5


class SettingsFile:
    """The settings in force. Read `current` at each use, and keep no copy of it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._loaded = self._seen = self._stamp()
        self.current = load_settings(path)
        self.problem: str | None = None  # why the file on disk is not what is in force

    def reload(self) -> bool:
        """Take what can change without a restart from the file; say whether anything did."""
        try:
            edited = load_settings(self.path)
            changes = {name: getattr(edited, name) for name in RELOADED}
            updated = Settings.model_validate(dict(self.current) | changes)
        except SettingsError as error:
            return self._refuse(str(error))
        except ValueError:
            return self._refuse(f"{self.path}: this edit is safe only with a restart")
        waiting = [name for name, value in edited if value != getattr(updated, name)]
        had_problem = bool(self.problem)
        self.problem = f"Restart the node to apply: {', '.join(waiting)}" if waiting else None
        if self.problem:
            log.warning(self.problem)
        changed, self.current = updated != self.current, updated
        if changed or (had_problem and not self.problem):
            log.info("Settings reloaded")
        return changed

    @contextmanager
    def watching(self, on_change: Callable[[Settings], None] | None = None) -> Iterator[None]:
        """Reload in the background whenever the file is saved."""
        stop = threading.Event()

        def watch() -> None:
            while not stop.wait(_POLL_SECONDS):
                try:
                    if self._saved() and self.reload() and on_change:
                        on_change(self.current)
                except Exception:
                    log.exception("Could not apply the edited settings")

        thread = threading.Thread(target=watch, name="settings", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def _refuse(self, mistakes: str) -> bool:
        self.problem = f"The edit was not applied, and the old settings stay in force.\n{mistakes}"
        log.error(self.problem)
        return False

    def _saved(self) -> bool:
        """True once a change has stood for two looks, since half a file can be valid YAML."""
        before, self._seen = self._seen, self._stamp()
        if self._seen != before or self._seen == self._loaded:
            return False
        self._loaded = self._seen
        return True

    def _stamp(self) -> tuple[int, ...]:
        try:
            status = self.path.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_ctime_ns, status.st_size
