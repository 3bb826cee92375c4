"""The four rewards of a summary. Each is a function of the runs that it keeps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from summarizer.loop import Floats
from summarizer.networks.frame_net import SEVERITY
from summarizer.observations import Observations
from summarizer.scan_area import shrink
from summarizer.selection import Candidates, Indices

WEIGHTS = {"clsf": 1.0, "ssim": 0.25, "rep": 1.0, "div": 0.25}
_FAR_APART = 20  # steps, as in DR-DSN
_C1, _C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2


@dataclass(frozen=True)
class Rewards:
    """Every method takes runs as (episodes, kept) and gives (episodes,)."""

    seen: Observations
    candidates: Candidates

    def total(self, runs: Indices, names: tuple[str, ...]) -> Floats:
        return np.asarray(sum(WEIGHTS[name] * getattr(self, name)(runs) for name in names))

    def clsf(self, runs: Indices) -> Floats:
        """How unhealthy the classifier finds the kept frames."""
        unhealthy = expit(self.seen.logits[:, SEVERITY]).mean(axis=1)
        return np.asarray(unhealthy[self.candidates.steps[runs]].mean((1, 2)))

    def ssim(self, runs: Indices) -> Floats:
        """The mean of 1 − SSIM over pairs of kept runs, in 8 × 8 windows of 32 × 32 thumbnails."""
        windows = self._windows[self._middles[runs]].transpose(0, 2, 1, 3)
        mean = windows.mean(axis=-1, keepdims=True)
        covariance = (windows - mean) @ (windows - mean).swapaxes(-1, -2) / 64
        variance = windows.var(axis=-1, keepdims=True)
        other_mean, other_variance = mean.swapaxes(-1, -2), variance.swapaxes(-1, -2)
        luminance = (2 * mean * other_mean + _C1) / (mean**2 + other_mean**2 + _C1)
        structure = (2 * covariance + _C2) / (variance + other_variance + _C2)
        return _mean_over_pairs(1 - np.maximum((luminance * structure).mean(axis=1), 0))

    def rep(self, runs: Indices) -> Floats:
        """exp(−mean over all usable runs of the squared distance to the nearest kept one)."""
        squared_distance = 2 - 2 * self._cosines[runs].max(axis=1)
        counted = self.candidates.usable | self.candidates.holds_worst
        return np.asarray(np.exp(-squared_distance[:, counted].mean(axis=1)))

    def div(self, runs: Indices) -> Floats:
        """The mean of 1 − cosine over pairs of kept runs; pairs far apart in time count as 1."""
        first, second = runs[:, :, None], runs[:, None, :]
        far = np.abs(self._middles[first] - self._middles[second]) > _FAR_APART
        return _mean_over_pairs(np.where(far, 1, 1 - self._cosines[first, second]))

    @cached_property
    def _middles(self) -> Indices:
        return self.candidates.steps[:, self.candidates.steps.shape[1] // 2]

    @cached_property
    def _cosines(self) -> Floats:
        return self.candidates.looks @ self.candidates.looks.T

    @cached_property
    def _windows(self) -> Floats:
        """(steps, 16 windows, 64 pixels)."""
        small = np.array([shrink(frame, (32, 32)) for frame in self.seen.frames], np.float32)
        return small.reshape(-1, 4, 8, 4, 8).swapaxes(2, 3).reshape(-1, 16, 64)


def _mean_over_pairs(pairs: Floats) -> Floats:
    """(episodes, kept, kept), with zeros on the diagonal."""
    kept = pairs.shape[1]
    return np.asarray(pairs.sum((1, 2)) / max(1, kept * (kept - 1)))
