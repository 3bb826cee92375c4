"""Fits the calibration to predictions for patients whom their network never saw."""

import numpy as np
from scipy.optimize import minimize

from summarizer.loop import Floats
from summarizer.networks.frame_net import SCORES, Head
from summarizer.scoring import Calibration

_SEVERE_CALLED_NORMAL = 0.04
_NORMAL_RANGE = (0.1, 0.4)
_ABNORMAL_ABOVE = 0.7


def calibrate(logits: Floats, targets: Floats) -> Calibration:
    """Both are (loops, heads), with NaN for an unknown target."""
    fits = [_platt(*pair) for pair in zip(logits.T[SCORES], targets.T[SCORES], strict=True)]
    slopes, intercepts = zip(*fits, strict=True)
    abnormal = Calibration(slopes, intercepts).probabilities(logits)[:, Head.ABNORMAL]
    severe = np.sort(abnormal[targets[:, Head.SEVERITY_2] == 1])
    # A conformal bound: a new severe loop falls below the k-th lowest with chance k / (n + 1).
    rank = int(_SEVERE_CALLED_NORMAL * (len(severe) + 1))
    normal_below = min(float(severe[rank - 1]), _NORMAL_RANGE[1]) if rank else _NORMAL_RANGE[0]
    return Calibration(slopes, intercepts, round(normal_below, 4), _ABNORMAL_ABOVE)


def _platt(logits: Floats, targets: Floats) -> tuple[float, float]:
    """A weak prior keeps the fit sane on few labels."""
    known = ~np.isnan(targets)

    def cost(fit: Floats) -> float:
        scaled = fit[0] * logits[known].astype(float) + fit[1]
        cross_entropy = (np.logaddexp(0, scaled) - targets[known] * scaled).sum()
        return float(cross_entropy + 2 * (fit[0] - 0.6) ** 2 + 0.25 * fit[1] ** 2)

    slope, intercept = minimize(cost, [0.6, 0], bounds=[(0.05, None), (None, None)]).x
    return round(float(slope), 4), round(float(intercept), 4)
