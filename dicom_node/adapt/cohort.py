"""Which of a site's patients teach the new model, and which are kept back to judge it."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from dicom_node.adapt.archive import Archive
from dicom_node.adapt.sheet import Entry
from summarizer.training.active.sketches import twins
from summarizer.training.errors import TrainingError
from summarizer.training.examples import Labels
from summarizer.training.manifest import Clip

HELD_OUT = -1  # in place of a fold
_HELD_OUT_SHARE = 0.3
_CALIBRATION_FOLDS = 2


def lot(name: str) -> float:
    """From 0 to 1, and the same for ever: a held-out patient stays so in every later round."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:4]) / 2**32


def is_held_out(patient: str) -> bool:
    return lot(patient) < _HELD_OUT_SHARE


def assign(archive: Archive, entries: Mapping[Path, Entry]) -> dict[Path, Clip]:
    """A fold for each loop, by patient. Left out are those that could leak a held-out patient:
    unlabelled loops of no known patient, and any name that has a copy of a held-out loop."""
    patients = _patients(archive, entries)
    labels = {path: entry.labels for path, entry in entries.items()}
    held_out = {patient for patient in patients.values() if is_held_out(patient)}
    textures, leaks = archive.textures, np.zeros(len(archive.loops), bool)
    for row, loop in enumerate(archive.loops):
        if patients[loop.path] in held_out and loop.path in entries:
            leaks |= twins(textures, row)
    aliases = {patients[archive.loops[row].path] for row in np.flatnonzero(leaks)} - held_out
    loops = [loop for loop in archive.loops if patients[loop.path] not in {"", *aliases}]

    taught = {patients[loop.path] for loop in loops} - held_out
    graded = taught & {patients[each.path] for each in loops if _is_graded(labels.get(each.path))}
    if len(graded) < _CALIBRATION_FOLDS:
        raise TrainingError(
            f"Too few labels to train on: {len(graded)} of the patients who are not held out have "
            f"a loop with a severity, and {_CALIBRATION_FOLDS} is the least. Label about 100 loops."
        )
    in_turn = sorted(graded, key=lot) + sorted(taught - graded, key=lot)
    folds = {patient: turn % _CALIBRATION_FOLDS for turn, patient in enumerate(in_turn)}
    return {
        loop.path: Clip(
            loop.path,
            group=patients[loop.path],
            fold=folds.get(patients[loop.path], HELD_OUT),
            labels=labels.get(loop.path, Labels()),
            study=loop.study,
            side=loop.side,
        )
        for loop in loops
    }


def _is_graded(labels: Labels | None) -> bool:
    return labels is not None and labels.severity is not None


def _patients(archive: Archive, entries: Mapping[Path, Entry]) -> dict[Path, str]:
    """The sheet's name before the header's. A header that the sheet overrules anywhere names
    nobody, or its other loops could land on the other side of the split."""
    named = {path: entry.patient for path, entry in entries.items() if entry.patient}
    overruled = {e.patient for e in archive.loops if named.get(e.path, e.patient) != e.patient}
    patients = {
        loop.path: named.get(loop.path, "" if loop.patient in overruled else loop.patient)
        for loop in archive.loops
    }
    for path, entry in entries.items():
        if entry.is_labelled and path not in patients:
            reason = archive.skipped.get(path, "it is not a loop")
            raise entry.row.error("file", f"{reason}; restore the file, or delete the row")
        if entry.is_labelled and not patients[path]:
            raise entry.row.error("patient", "this loop's patient is not known: give each a code")
    return patients
