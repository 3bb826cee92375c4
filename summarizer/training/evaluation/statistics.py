"""Figures of merit, and their confidence intervals over patients."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import rankdata

Column = NDArray[Any]
_RESAMPLES = 1000


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.2f} ({self.low:.2f} to {self.high:.2f})"


def spearman(truth: Column, predicted: Column) -> float:
    """NaN where either side is constant."""
    if len(set(truth)) < 2 or len(set(predicted)) < 2:
        return np.nan
    return float(np.corrcoef(rankdata(truth), rankdata(predicted))[0, 1])


def auroc(truth: Column, predicted: Column) -> float:
    """NaN unless both classes occur."""
    positive = np.asarray(truth, bool)
    if positive.all() or not positive.any():
        return np.nan
    mean_rank = rankdata(predicted)[positive].mean()
    return float((mean_rank - (positive.sum() + 1) / 2) / (~positive).sum())


def calibration_error(truth: Column, probability: Column) -> float:
    """Expected calibration error over ten bins of equal width."""
    gaps = np.bincount(np.minimum(probability * 10, 9).astype(int), probability - truth)
    return float(np.abs(gaps).sum() / len(truth))


def interval(metric: Callable[..., float], groups: ArrayLike, *columns: ArrayLike) -> Estimate:
    """`metric(*columns)` with its 95% bootstrap interval, resampling whole groups."""
    arrays = [np.asarray(column) for column in columns]
    members = [np.flatnonzero(np.asarray(groups) == group) for group in np.unique(groups)]
    draws = np.random.default_rng(0).integers(len(members), size=(_RESAMPLES, len(members)))
    samples = (np.concatenate([members[group] for group in draw]) for draw in draws)
    values = np.array([metric(*(array[rows] for array in arrays)) for rows in samples])
    values = values[~np.isnan(values)]
    low, high = np.percentile(values, [2.5, 97.5]) if len(values) else (np.nan, np.nan)
    return Estimate(float(metric(*arrays)), float(low), float(high))
