"""Fits the readout and the calibration to predictions for patients whom their network never saw."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from summarizer.loop import Floats
from summarizer.networks.frame_net import SCORES, Head, Sign
from summarizer.networks.runner import Readout, read_out
from summarizer.observations import Observations
from summarizer.scoring import Calibration, lung_logit, pooled_logits
from summarizer.training.examples import Labels

_SEVERE_CALLED_NORMAL = 0.04
_NORMAL_RANGE = (0.1, 0.4)
_DEFINITE = 0.56  # of loops get a verdict of normal or abnormal, if this range allows
_ABNORMAL_RANGE = (0.6, 0.8)
_LUNGS_REFUSED = 0.035
_LUNG_RANGE = (-1, 3)
_LEAST_SPREAD = 0.05
# What each score rests on. On a few hundred noisy labels, fitted shares do worse than fixed ones.
_OF_SEVERITY: dict[int, float] = {
    Head.ABNORMAL: 0.5,
    Head.SEVERITY_2: 0.5,
    **dict.fromkeys(Sign, 1),
}
_SHARES: list[dict[int, float]] = [
    *[_OF_SEVERITY] * 3,
    {Head.A_LINES: 1, Sign.FEW_A_LINES: -1},
    {Head.B_LINES: 1, Sign.B_LINE_AREA: 1},
]


def fit_scoring(loops: Sequence[tuple[Labels, Observations]]) -> tuple[Readout, Calibration]:
    targets = np.array([labels.targets() for labels, _ in loops])
    evidence = np.array([seen.logits.mean(axis=0) for _, seen in loops])
    rows = [_mix(evidence, shares) for shares in _SHARES]
    # The line between lung and the rest is drawn as strictly as the share of lungs lost allows.
    strictest = np.quantile([lung_logit(seen) for _, seen in loops], _LUNGS_REFUSED)
    rows.append([*np.eye(evidence.shape[1])[Head.LUNG], -np.clip(strictest, *_LUNG_RANGE)])
    readout = tuple(tuple(round(float(weight), 4) for weight in row) for row in rows)
    logits = np.array([pooled_logits(with_readout(seen, readout)) for _, seen in loops])
    return readout, calibrate(logits, targets)


def with_readout(seen: Observations, readout: Readout) -> Observations:
    return replace(seen, logits=read_out(seen.logits, readout))


def _mix(evidence: Floats, shares: dict[int, float]) -> list[float]:
    """Weights and a bias that give a weighted mean of standard scores, on a logit's scale."""
    weights = np.zeros(evidence.shape[1])
    weights[list(shares)] = [*shares.values()]
    weights *= 2 / np.abs(weights).sum() / np.maximum(evidence.std(axis=0), _LEAST_SPREAD)
    return [*weights, -evidence.mean(axis=0) @ weights]


def calibrate(logits: Floats, targets: Floats) -> Calibration:
    """Both are (loops, heads), with NaN for an unknown target."""
    fits = [_platt(*pair) for pair in zip(logits.T[SCORES], targets.T[SCORES], strict=True)]
    slopes, intercepts = zip(*fits, strict=True)
    abnormal = Calibration(slopes, intercepts).probabilities(logits)[:, Head.ABNORMAL]
    severe = np.sort(abnormal[targets[:, Head.SEVERITY_2] == 1])
    # A conformal bound: a new severe loop falls below the k-th lowest with chance k / (n + 1).
    rank = int(_SEVERE_CALLED_NORMAL * (len(severe) + 1))
    normal_below = min(float(severe[rank - 1]), _NORMAL_RANGE[1]) if rank else _NORMAL_RANGE[0]
    not_abnormal = min(1, 1 - _DEFINITE + (abnormal < normal_below).mean())
    abnormal_above = float(np.clip(np.quantile(abnormal, not_abnormal), *_ABNORMAL_RANGE))
    return Calibration(slopes, intercepts, round(normal_below, 4), round(abnormal_above, 4))


def _platt(logits: Floats, targets: Floats) -> tuple[float, float]:
    """A weak prior keeps the fit sane on few labels."""
    known = ~np.isnan(targets)

    def cost(fit: Floats) -> float:
        scaled = fit[0] * logits[known].astype(float) + fit[1]
        cross_entropy = (np.logaddexp(0, scaled) - targets[known] * scaled).sum()
        return float(cross_entropy + 2 * (fit[0] - 0.6) ** 2 + 0.25 * fit[1] ** 2)

    slope, intercept = minimize(cost, [0.6, 0], bounds=[(0.05, None), (None, None)]).x
    return round(float(slope), 4), round(float(intercept), 4)
