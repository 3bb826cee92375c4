"""Fits the readout and the calibration to predictions for patients whom their network never saw."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize, nnls

from summarizer.loop import Floats
from summarizer.networks.frame_net import SCORES, SEVERITY, Head, Sign
from summarizer.networks.runner import Readout, read_out
from summarizer.observations import Observations
from summarizer.scoring import Calibration, lung_logit, pooled_logits
from summarizer.training.examples import Labels

_SEVERE_CALLED_NORMAL = 0.04
_NORMAL_RANGE = (0.1, 0.4)
_ABNORMAL_ABOVE = 0.7
_LUNGS_REFUSED = 0.035
_LUNG_RANGE = (-1, 3)
_RIDGE = 60
# What each score may rest on, and in which direction.
_OF_SEVERITY: dict[int, int] = dict.fromkeys([Head.ABNORMAL, Head.SEVERITY_2, *Sign], 1)
_OF_LINES: dict[int, dict[int, int]] = {
    Head.A_LINES: {Head.A_LINES: 1, Sign.FEW_A_LINES: -1},
    Head.B_LINES: {Head.B_LINES: 1, Sign.B_LINE_AREA: 1},
}


def fit_scoring(loops: Sequence[tuple[Labels, Observations]]) -> tuple[Readout, Calibration]:
    targets = np.array([labels.targets() for labels, _ in loops])
    evidence = np.array([seen.logits.mean(axis=0) for _, seen in loops])
    severity = _mix(evidence, targets[:, SEVERITY].mean(axis=1), _OF_SEVERITY)
    rows = [_mix(evidence, targets[:, Head.ABNORMAL], _OF_SEVERITY), severity, severity]
    rows += [_mix(evidence, targets[:, head], sources) for head, sources in _OF_LINES.items()]
    # The line between lung and the rest is drawn as strictly as the share of lungs lost allows.
    strictest = np.quantile([lung_logit(seen) for _, seen in loops], _LUNGS_REFUSED)
    rows.append([*np.eye(evidence.shape[1])[Head.LUNG], -np.clip(strictest, *_LUNG_RANGE)])
    readout = tuple(tuple(round(float(weight), 4) for weight in row) for row in rows)
    logits = np.array([loop_logits(seen, readout) for _, seen in loops])
    return readout, calibrate(logits, targets)


def loop_logits(seen: Observations, readout: Readout) -> Floats:
    return pooled_logits(replace(seen, logits=read_out(seen.logits, readout)))


def _mix(evidence: Floats, target: Floats, sources: dict[int, int]) -> list[float]:
    """Weights and a bias, by ridge regression that may only use each source in its direction.

    The ridge pulls toward equal weights, which is what remains when there are few labels.
    """
    known, columns = ~np.isnan(target), list(sources)
    scale = np.array([*sources.values()]) / (evidence[:, columns].std(axis=0) + 1e-3)
    standard = ((evidence - evidence.mean(axis=0))[:, columns] * scale)[known]
    centred = target[known] - (target[known].mean() if known.any() else 0)
    prior = np.sqrt(_RIDGE) * np.eye(len(columns))
    shares, _ = nnls(np.vstack([standard, prior]), [*centred, *prior.sum(1) * 0.2 / len(columns)])
    weights = np.zeros(evidence.shape[1])
    weights[columns] = 2 * scale * (shares + 1e-3) / (shares + 1e-3).sum()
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
