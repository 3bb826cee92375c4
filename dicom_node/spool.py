"""The data folder: where each file lies, and how it gets there durably.

spool.json                     the format version, and the ID that ties it to its database
incoming/                      transfers in progress
originals/<job>.<sender>.dcm   as received; the sender's AE title is in hex
results/<job>/<run>/           what one run made of it
"""

import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:  # the analysis process has no use for the database
    from dicom_node.jobs import Job

FORMAT_VERSION = 1


class StoreError(Exception):
    """The store cannot be opened, or a command makes no sense. The message is for the admin."""


@dataclass(frozen=True)
class Parcel:
    """An object in the spool that destinations may ask for."""

    kind: str
    path: str  # relative to the data folder
    sop_class_uid: str
    sop_instance_uid: str


@dataclass(frozen=True)
class Outcome:
    """What a run made of a job."""

    status: str | None = None
    reason: str | None = None
    verdict: str | None = None
    abnormal: float | None = None
    exam_key: str | None = None
    parcels: tuple[Parcel, ...] = ()


@dataclass(frozen=True)
class Spool:
    root: Path
    id: str

    @classmethod
    def open(cls, root: Path) -> Self:
        marker = root / "spool.json"
        try:
            if not marker.exists():
                _create(marker)
            content = json.loads(marker.read_bytes())
            version, spool_id = content["format"], content["id"]
        except OSError as error:
            raise StoreError(f"The data folder {root} cannot be used: {error.strerror}.") from error
        except (ValueError, KeyError, TypeError) as error:
            raise StoreError(f"{marker} is damaged. Restore it from a backup.") from error
        if version != FORMAT_VERSION:
            raise StoreError(
                f"The data folder {root} has format {version}, and this lusnode reads format "
                f"{FORMAT_VERSION}. Run the release that wrote it, or a later one."
            )
        return cls(root, spool_id)

    @property
    def incoming(self) -> Path:
        return self.root / "incoming"

    def original(self, job: "Job") -> Path:
        return self.original_of(job.id, job.sender)

    def original_of(self, job_id: str, sender: str) -> Path:
        return self.root / "originals" / f"{job_id}.{sender.encode().hex()}.dcm"

    def originals(self) -> Iterator[tuple[str, str]]:
        """The job ID and the sender of each original that is here."""
        for path in (self.root / "originals").glob("*.*.dcm"):
            with suppress(ValueError):  # not a name of ours
                job_id, sender = path.stem.split(".")
                yield job_id, bytes.fromhex(sender).decode()

    def results(self, job: "Job") -> Path:
        """The folder of the results that stand. It is absent until there are some."""
        return self.run_folder(job.id, job.published_run or 0)

    def run_folder(self, job_id: str, run: int) -> Path:
        return self.root / "results" / job_id / str(run)

    def relative(self, path: Path) -> str:
        """A name for the database: machines may mount the folder in different places."""
        return str(path.relative_to(self.root))

    def keep(self, synced_file: Path, job_id: str, sender: str) -> None:
        _sync(synced_file.replace(self.original_of(job_id, sender)).parent)

    def delete(self, job: "Job") -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.results(job).parent)
        self.original(job).unlink(missing_ok=True)


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A scratch folder that becomes `folder`, whole and on disk, unless that exists by then."""
    folder.parent.mkdir(exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix="unfinished-", dir=folder.parent))
    try:
        yield scratch
        for path in (*scratch.iterdir(), scratch):
            _sync(path)
        if not folder.exists():  # a worker that was given up for dead may have been quicker
            scratch.rename(folder)
        _sync(folder.parent)
        _sync(folder.parent.parent)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _create(marker: Path) -> None:
    root = marker.parent
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in ("incoming", "originals", "results"):
        (root / name).mkdir(mode=0o700, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=root) as draft:
        json.dump({"format": FORMAT_VERSION, "id": uuid.uuid4().hex}, draft)
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):  # another process got there first
            marker.hardlink_to(draft.name)
    _sync(root)
    _sync(root.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
