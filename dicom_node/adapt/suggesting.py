"""The next loops to label."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from dicom_node.adapt.archive import Archive
from dicom_node.adapt.sheet import Entry
from summarizer.training.active.sampler import Sampler, unrepeated
from summarizer.training.active.sketches import twins
from summarizer.training.examples import Labels

# Most of an export is of other organs, but on a new scanner the model may be wrong about which.
_DOUBTED_SHARE = 0.2


def suggest(
    archive: Archive, entries: Mapping[Path, Entry], count: int, target: str, sampler: Sampler
) -> list[Path]:
    """At most `count` loops, of which none repeats another or one that is in the sheet."""
    loops, twins_of = archive.loops, partial(twins, archive.textures)
    labels = [entries[loop.path].labels if loop.path in entries else Labels() for loop in loops]
    grades = np.array([getattr(each, target) for each in labels], np.float32)
    points = sampler.learner.project(np.array([loop.sketch.latent for loop in loops]))
    rng = np.random.default_rng(len(entries))
    ranked = sampler.ranked(points, sampler.teach(points, grades), rng)

    is_open = np.ones(len(loops), bool)

    def close(rows: list[int]) -> None:
        for row in rows:
            is_open[twins_of(row)] = is_open[row] = False

    close([row for row, loop in enumerate(loops) if loop.path in entries])
    lung = np.array([loop.sketch.looks_like_lung for loop in loops])
    doubted = int(count * min(_DOUBTED_SHARE, 1 - lung.mean()))
    chosen: list[int] = []
    for kind, total in ((~lung, doubted), (lung, count), (~lung, count)):
        offered = unrepeated(ranked, is_open & kind, twins_of)
        close(batch := sampler.batch(points, offered, total - len(chosen)))
        chosen += batch
    # Shuffled, so that a loop's place in the sheet gives away nothing of the model's opinion.
    return [loops[row].path for row in rng.permutation(chosen)]
