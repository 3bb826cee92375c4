"""From the steps' logits to a loop's calibrated scores, or to the reason that it gets none."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.special import expit

from summarizer.loop import Floats
from summarizer.networks.frame_net import SCORES, SEVERITY, Head
from summarizer.observations import Observations
from summarizer.results import Scores, Status, Verdict

_BRIEF_SECONDS = 0.3
_BREATH_SECONDS = 3.0
_OTHER_ORGAN = -2.5  # a lung logit that no lung's frames stay under for long


@dataclass(frozen=True)
class Calibration:
    """Platt scaling for each score, and the verdict's thresholds on `abnormal`."""

    slopes: tuple[float, ...] = (1, 1, 1, 1, 1)
    intercepts: tuple[float, ...] = (0, 0, 0, 0, 0)
    normal_below: float = 0.25
    abnormal_above: float = 0.75

    def probabilities(self, logits: Floats) -> Floats:
        """(..., heads) to (..., scores). A higher severity is never likelier than a lower one."""
        scaled = expit(logits[..., SCORES] * np.array(self.slopes) + np.array(self.intercepts))
        scaled[..., SEVERITY] = np.minimum.accumulate(scaled[..., SEVERITY], axis=-1)
        return np.asarray(scaled, np.float32)

    def scores(self, logits: Floats, b_line_count: int) -> Scores:
        probabilities = self.probabilities(logits)
        abnormal = float(probabilities[Head.ABNORMAL])
        verdict = Verdict.INDETERMINATE
        if abnormal >= self.abnormal_above:
            verdict = Verdict.ABNORMAL
        elif abnormal < self.normal_below:
            verdict = Verdict.NORMAL
        return Scores(
            verdict,
            abnormal,
            float(probabilities[SEVERITY].sum()),
            float(probabilities[Head.A_LINES]),
            float(probabilities[Head.B_LINES]),
            b_line_count,
        )


def refusal(seen: Observations) -> tuple[Status, str] | None:
    enough = seen.usable.sum() >= min(_BRIEF_SECONDS * seen.step_rate, len(seen.usable) / 2)
    if lung_logit(seen) < 0:
        return Status.NOT_LUNG, "the images do not look like lung"
    if enough:
        return None
    if seen.frozen.mean() > 0.5:
        return Status.NOT_ASSESSABLE, "the image is frozen"
    return Status.NOT_ASSESSABLE, "the image is too poor: blurred, dark, noisy or out of contact"


def lung_logit(seen: Observations) -> float:
    """The upper quartile: at the bases, liver or spleen fills the view for most of a breath."""
    judged = seen.usable if seen.usable.any() else slice(None)
    return float(np.quantile(seen.logits[judged, Head.LUNG], 0.75))


def pooled_logits(seen: Observations) -> Floats:
    """For each head, three parts its worst moment and one part its worst breath.

    A plain mean would average a brief finding away, and the worst single frame would follow noise.
    """
    breath, moment = (_local_means(seen, span) for span in (_BREATH_SECONDS, _BRIEF_SECONDS))
    return np.asarray((breath.max(axis=0) + 3 * moment.max(axis=0)) / 4, np.float32)


def worst_step(seen: Observations) -> int:
    severity = _local_means(seen, _BRIEF_SECONDS)[:, SEVERITY].sum(axis=1)
    return int(_scored_steps(seen)[severity.argmax()])


def _scored_steps(seen: Observations) -> NDArray[np.intp]:
    """Without the stretches of another organ: a liver has no A-lines either."""
    size = round(_BRIEF_SECONDS * seen.step_rate) | 1
    lung = ndimage.median_filter(seen.logits[:, Head.LUNG], size) > _OTHER_ORGAN
    for steps in (seen.usable & lung, seen.usable):
        if steps.any():
            return np.flatnonzero(steps)
    return np.arange(len(lung))


def _local_means(seen: Observations, seconds: float) -> Floats:
    """Sliding means over the usable steps, in which poorer frames count for less."""
    steps = _scored_steps(seen)
    weights = seen.quality[steps, None] ** 2
    size = max(1, round(seconds * seen.step_rate))
    total, weight = (
        ndimage.uniform_filter1d(values, size, axis=0)
        for values in (seen.logits[steps] * weights, weights)
    )
    return np.asarray(total / weight, np.float32)
