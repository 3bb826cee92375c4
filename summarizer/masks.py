"""From the segmenter's logits to steady masks that obey the anatomy, and to the B-line count."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from summarizer.loop import Floats, Mask
from summarizer.networks.frame_net import MASK_CLASSES
from summarizer.networks.runner import Runner
from summarizer.observations import Observations
from summarizer.results import Finding
from summarizer.scan_area import SIDE

_SPECK = 12  # pixels of the (SIDE, SIDE) square
_AT_PLEURA = SIDE // 12
_SHORTEST_B_LINE = SIDE // 5
_CONFLUENT_COUNT = 3  # the fewest lines that make a B-pattern


def steady_logits(runner: Runner, seen: Observations, frames: Sequence[int]) -> Iterator[Floats]:
    """Class logits for each frame: a blend of the steps around it, within its own run."""
    steps = sorted(set(map(seen.step_of, frames)))
    logits = dict(zip(steps, runner.segment([seen.frames[step] for step in steps]), strict=True))
    for frame in frames:
        position, nearest = frame / seen.stride, seen.step_of(frame)
        blend, total = logits[nearest].copy(), 1.0
        for step in (nearest - 1, nearest + 1):
            if step in logits and _same_view(seen, step, nearest):
                weight = max(0.0, 1.5 - abs(step - position))
                blend += weight * logits[step]
                total += weight
        yield blend / total


def _same_view(seen: Observations, step: int, other: int) -> bool:
    return float((seen.latents[step] * seen.latents[other]).sum(axis=1).mean()) > 0.9


def finding_margins(logits: Floats, drawn: Sequence[Finding]) -> dict[Finding, Floats]:
    """For each finding that is present, a (SIDE, SIDE) map that is positive where it lies."""
    best = logits.max(axis=0)
    found = {finding: logits[number] == best for finding, number in MASK_CLASSES.items()}
    pleura = _keep(found[Finding.PLEURAL_LINE])
    consolidation = _keep(found[Finding.CONSOLIDATION])
    # A crop may cut the pleura off, so its top edge can be where B-lines start, too.
    surface = pleura | consolidation
    surface[0] = not pleura.any()
    kept = {
        Finding.PLEURAL_LINE: pleura,
        Finding.A_LINES: _keep(found[Finding.A_LINES]),
        Finding.B_LINES: _keep(found[Finding.B_LINES], _near(surface), _SHORTEST_B_LINE),
        Finding.CONSOLIDATION: consolidation,
    }
    return {
        finding: _margin(logits, MASK_CLASSES[finding], kept[finding])
        for finding in drawn
        if kept[finding].any()
    }


def _margin(logits: Floats, number: int, mask: Mask) -> Floats:
    """Its zero crossing gives a smooth outline at any size."""
    margin = np.abs(logits[number] - np.delete(logits, number, axis=0).max(axis=0))
    return np.asarray(np.where(mask, margin, -margin))


def _near(mask: Mask) -> Mask:
    return np.asarray(cv2.dilate(mask.view(np.uint8), np.ones((2 * _AT_PLEURA + 1, 3))) > 0)


def _keep(mask: Mask, touching: Mask | None = None, least_height: int = 0) -> Mask:
    if not mask.any():
        return mask
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    good = (stats[:, cv2.CC_STAT_AREA] >= _SPECK) & (stats[:, cv2.CC_STAT_HEIGHT] >= least_height)
    if touching is not None:
        good &= np.bincount(labels[touching], minlength=len(good)) > 0
    good[0] = False
    return np.asarray(np.take(good, np.asarray(labels, np.int32)))


def count_b_lines(margins: dict[Finding, Floats]) -> int:
    """The most streaks under one stretch of pleura. A band over half of it counts as three."""
    if Finding.B_LINES not in margins:
        return 0
    streaks = margins[Finding.B_LINES] > 0
    pleura = margins.get(Finding.PLEURAL_LINE, np.zeros(streaks.shape)) > 0
    joined = cv2.dilate(pleura.view(np.uint8), np.ones((3, 7)))  # a broken line is still one space
    most = 1
    for left, top, width, height, _ in cv2.connectedComponentsWithStats(joined)[2][1:]:
        band = streaks[top + height : top + height + _SHORTEST_B_LINE, left : left + width]
        if band.size:
            crossings = (np.diff(band.view(np.int8), axis=1, prepend=0) > 0).sum(axis=1)
            confluent = band[:_AT_PLEURA].mean() > 0.5 and width > SIDE // 5
            most = max(most, int(np.median(crossings)), _CONFLUENT_COUNT * bool(confluent))
    return most
