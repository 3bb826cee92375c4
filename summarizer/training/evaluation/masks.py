"""Masks against outlines."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from summarizer.analyser import Analyser
from summarizer.loop import ArrayLoop, Mask, Pixels
from summarizer.masks import finding_margins
from summarizer.networks.frame_net import MASK_CLASSES
from summarizer.networks.runner import Runner
from summarizer.results import Finding
from summarizer.training.evaluation.statistics import Column, interval
from summarizer.training.evaluation.tables import table
from summarizer.training.outlines import Outlined


def dice(first: Mask, second: Mask) -> float:
    return float(2 * (first & second).sum() / max(1, first.sum() + second.sum()))


def outline_overlaps(runner: Runner, outlined: Sequence[Outlined]) -> Column:
    """Pixels in both, predicted and outlined: (frames, findings, 3)."""
    counts = np.zeros((len(outlined), len(Finding), 3))
    for row, logits in enumerate(runner.segment([each.frame for each in outlined])):
        margins = finding_margins(logits, tuple(Finding))
        for column, (finding, number) in enumerate(MASK_CLASSES.items()):
            truth = outlined[row].classes == number
            drawn = margins.get(finding, np.zeros(truth.shape)) > 0
            counts[row, column] = (truth & drawn).sum(), drawn.sum(), truth.sum()
    return counts


def pooled_dice(counts: Column) -> float:
    """Over the pixels of all frames, so that a mask on a frame without the finding costs too."""
    both, drawn, truth = counts.sum(axis=0)
    return float(2 * both / (drawn + truth)) if truth else np.nan


def outline_table(outlined: Sequence[Outlined], analysers: Mapping[int, Analyser]) -> str:
    ordered = sorted(outlined, key=lambda each: each.clip.fold)
    by_fold = {f: [e for e in ordered if e.clip.fold == f] for f in sorted(analysers)}
    counts = np.concatenate(
        [outline_overlaps(analysers[fold].runner, each) for fold, each in by_fold.items() if each]
    )
    groups = [each.clip.group for each in ordered]
    rows = []
    for finding, its in zip(Finding, counts.swapaxes(0, 1), strict=True):
        touched, drawn, present = its.T > 0
        found = f"{touched.sum()} of {present.sum()}"
        invented = f"{(drawn & ~present).sum()} of {(~present).sum()}"
        rows.append([finding, interval(pooled_dice, groups, its), found, invented])
    return table(["finding", "Dice (95% CI)", "frames where found", "drawn where absent"], rows)


def pleura_frames(folder: Path) -> Iterator[tuple[str, Pixels, Mask]]:
    """The sequence, image and mask of each `images/SEQUENCE-frameN.*` with a `masks/….png`."""
    for path in sorted((folder / "images").iterdir()):
        image, mask = (
            np.asarray(cv2.imread(str(file), cv2.IMREAD_GRAYSCALE), np.uint8)
            for file in (path, folder / "masks" / f"{path.stem}.png")
        )
        yield path.stem.rpartition("-")[0], image, mask > 127


def pleura_table(folder: Path, analyser: Analyser) -> str:
    """A frame that gets no score has no mask either, and counts as 0."""
    sequences, overlaps = [], []
    for sequence, image, truth in pleura_frames(folder):
        drawn = np.zeros_like(truth)
        if summary := analyser.analyse(ArrayLoop(np.array([image] * 2), frame_rate=30)).summary:
            masks = summary.masks(summary.worst)
            drawn[summary.scan_box.slices] = masks.get(Finding.PLEURAL_LINE, False)
        sequences.append(sequence)
        overlaps.append(dice(drawn, truth))
    row = [len(overlaps), interval(np.mean, sequences, overlaps)]
    return table(["frames", "pleural line, mean Dice (95% CI over sequences)"], [row])
