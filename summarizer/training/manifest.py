"""The list of loops to learn from, with their patients, folds and labels."""

import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from summarizer.training.examples import Labels
from summarizer.training.sheets import Row, read_sheet

FOLDS = 5


@dataclass(frozen=True)
class Clip:
    path: Path
    group: str  # a patient, or a whole source: never on both sides of a split
    fold: int
    labels: Labels
    set: str = ""
    study: str = ""
    side: str = ""  # L or R

    @cached_property
    def digest(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def read_manifests(paths: Sequence[Path]) -> list[Clip]:
    """Files are relative to the folder of the first manifest, and may be patterns with `*`."""
    clips: list[Clip] = []
    folds: dict[str, int] = {}
    for row in (row for path in paths for row in read_sheet(path, ("file", "group"))):
        if not (group := row.text("group")):
            raise row.error("group", "name the patient or the source")
        fold = row.number("fold", 0, FOLDS - 1)
        fold = zlib.crc32(group.encode()) % FOLDS if fold is None else fold
        if folds.setdefault(group, fold) != fold:
            raise row.error("fold", f"{group} is in fold {folds[group]} too; a group has one fold")
        side = row.text("zone")[:1].upper()
        clips += [
            Clip(path, group, fold, _labels(row), row.text("set"), row.text("study"), side)
            for path in _files(row, paths[0].parent)
        ]
    return clips


def without_unsure_zeros(clip: Clip) -> Clip:
    """For sets in which a 0 for a finding may mean only that nobody mentioned it."""
    labels = clip.labels
    b_lines = labels.b_lines if labels.b_lines or labels.abnormal is False else None
    return replace(clip, labels=replace(labels, a_lines=labels.a_lines or None, b_lines=b_lines))


def _files(row: Row, folder: Path) -> list[Path]:
    path = folder / row.text("file").replace("\\", "/")
    files = [path] if path.is_file() else sorted(filter(Path.is_file, path.parent.glob(path.name)))
    if not files:
        raise row.error("file", f"there is no such file in {folder}")
    return [file.resolve() for file in files]


def _labels(row: Row) -> Labels:
    return Labels(
        lung=row.flag("lung") is not False,
        abnormal=row.flag("abnormal"),
        severity=row.number("severity", 0, 3),
        a_lines=row.flag("a_lines"),
        b_lines=row.flag("b_lines"),
        quality=row.number("quality", 1, 5),
    )
