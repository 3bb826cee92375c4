"""The current model against the new one, on patients whom neither has learnt from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from summarizer.analyser import Analyser
from summarizer.results import Finding
from summarizer.training.evaluation.masks import outline_overlaps, pooled_dice
from summarizer.training.evaluation.scores import MEASURES, Scored
from summarizer.training.evaluation.statistics import (
    Column,
    Estimate,
    calibration_error,
    interval,
    spearman,
)
from summarizer.training.outlines import Outlined

# A bootstrap over fewer patients gives intervals that are much too narrow.
LEAST_PATIENTS, LEAST_LOOPS = 8, 20
DECIDING = MEASURES[0].name  # fixed beforehand: among ten measures, one improves by luck


class Outcome(Enum):
    TOO_FEW = auto()
    WORSE = auto()
    NOT_BETTER = auto()
    BETTER = auto()


@dataclass(frozen=True)
class Contest:
    name: str
    samples: int
    patients: int
    current: Estimate
    new: Estimate
    gain: Estimate  # above 0 favours the new model, whichever way the measure runs

    @property
    def outcome(self) -> Outcome:
        if self.patients < LEAST_PATIENTS or self.samples < LEAST_LOOPS:
            return Outcome.TOO_FEW
        if np.isnan(self.gain.value):  # every loop has the same label
            return Outcome.TOO_FEW
        if self.gain.high < 0:
            return Outcome.WORSE
        return Outcome.BETTER if self.gain.low > 0 else Outcome.NOT_BETTER


def verdict(contests: Sequence[Contest]) -> tuple[Outcome, str]:
    """Better only if the severity is clearly better and nothing is clearly worse."""
    deciding = next((each.outcome for each in contests if each.name == DECIDING), Outcome.TOO_FEW)
    if worse := [each.name for each in contests if each.outcome is Outcome.WORSE]:
        return Outcome.WORSE, (
            f"The new model is not better: it is worse in {'; '.join(worse)}. Keep the current one."
        )
    return deciding, {
        Outcome.TOO_FEW: (
            f"The labels are too few to tell. It takes {LEAST_LOOPS} held-out loops of differing "
            f"severity, from {LEAST_PATIENTS} patients. Keep the current model, and label more."
        ),
        Outcome.NOT_BETTER: (
            "The new model is not better, as far as these labels can tell: the difference in "
            "severity could be chance. Keep the current model, or label more and train again."
        ),
        Outcome.BETTER: "The new model is better at severity, and clearly worse at nothing tested.",
    }[deciding]


def compare_scores(current: Sequence[Scored], new: Sequence[Scored]) -> Iterator[Contest]:
    """Both hold the same loops in the same order."""
    for measure in MEASURES:
        groups, truth, before = measure.columns(current)
        if groups:
            metric = _agreement if measure.metric is spearman else measure.metric
            sign = -1 if metric is calibration_error else 1
            models = [truth, before], [truth, measure.columns(new)[2]]
            yield _contest(measure.name, metric, groups, *models, sign)
    for name, lung in (("lung loops scored, share", True), ("other loops refused, share", False)):
        if groups := [each.clip.group for each in current if each.clip.labels.lung is lung]:
            right = (
                [np.array([bool(e.scores) is lung for e in model if e.clip.labels.lung is lung])]
                for model in (current, new)
            )
            yield _contest(name, np.mean, groups, next(right), next(right))


def compare_masks(
    current: Analyser, new: Analyser, outlined: Sequence[Outlined]
) -> Iterator[Contest]:
    if not outlined:
        return
    before, after = (outline_overlaps(model.runner, outlined) for model in (current, new))
    groups = [each.clip.group for each in outlined]
    for at, finding in enumerate(Finding):
        if before[:, at, 2].any():
            yield _contest(f"{finding}, Dice", pooled_dice, groups, [before[:, at]], [after[:, at]])


def _agreement(truth: Column, predicted: Column) -> float:
    """A model that gives every loop one score, or refuses them all, agrees not at all."""
    return 0 if np.ptp(truth) and not np.ptp(predicted) else spearman(truth, predicted)


def _contest(
    name: str,
    metric: Callable[..., float],
    groups: list[str],
    current: list[Column],
    new: list[Column],
    sign: int = 1,
) -> Contest:
    def gain(*columns: Column) -> float:
        return sign * (metric(*columns[len(current) :]) - metric(*columns[: len(current)]))

    return Contest(
        name,
        len(groups),
        len(set(groups)),
        interval(metric, groups, *current),
        interval(metric, groups, *new),
        interval(gain, groups, *current, *new),
    )
