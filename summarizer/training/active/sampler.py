"""Picks a batch: more doubtful samples than are needed, then the least redundant among them."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics.pairwise import rbf_kernel

from summarizer.loop import Floats, Mask
from summarizer.training.active.classifiers import Classifier, Learner

Rows = NDArray[np.intp]
_CANDIDATES = 3  # for each place in the batch


class Query(StrEnum):
    RANDOM = "random"
    BVSB = "bvsb"  # smallest gap between the best and the second-best grade
    DIST = "dist"  # nearest a decision boundary


class Thinning(StrEnum):
    NONE = ""
    CORR = "corr"  # least correlation within the batch
    ID = "id"  # highest information density


@dataclass(frozen=True)
class Sampler:
    learner: Learner
    query: Query
    thinning: Thinning = Thinning.NONE

    def __str__(self) -> str:
        return "-".join(filter(None, (self.learner, self.query, self.thinning)))

    def teach(self, points: Floats, grades: Floats) -> Classifier | None:
        """`grades` is NaN where unknown. None until two different ones are known."""
        known = ~np.isnan(grades)
        if len(np.unique(grades[known])) < 2:
            return None
        return self.learner.fit(points[known], grades[known])

    def ranked(
        self, points: Floats, classifier: Classifier | None, rng: np.random.Generator
    ) -> Rows:
        """Every row, the most doubtful first; in random order while there is no classifier."""
        if classifier is None or self.query is Query.RANDOM:
            return rng.permutation(len(points))
        if self.query is Query.DIST:
            return classifier.distances(points).argsort()
        chances = np.sort(classifier.chances(points), axis=1)
        return (chances[:, -1] - chances[:, -2]).argsort()

    def batch(self, points: Floats, offered: Iterator[int], count: int) -> list[int]:
        """At most `count` of the rows that `offered` yields, most doubtful first."""
        wanted = count * (_CANDIDATES if self.thinning else 1)
        candidates = np.fromiter(itertools.islice(offered, wanted), np.intp)
        if len(candidates) > count > 0:
            if self.thinning is Thinning.CORR:
                candidates = candidates[least_correlated(points[candidates], count)]
            else:
                candidates = candidates[densest(points[candidates], points, count)]
        return [int(row) for row in candidates]


SAMPLERS = {
    str(sampler): sampler
    for sampler in itertools.starmap(Sampler, itertools.product(Learner, Query, Thinning))
}
# Of those that use the labels, the best on the choosing splits of benchmarks/adaptation.
DEFAULTS = {"severity": SAMPLERS["svm-bvsb"], "quality": SAMPLERS["svm-dist"]}


def least_correlated(candidates: Floats, count: int) -> list[int]:
    """Greedy, from the first: adds the one whose likest member so far is least like it."""
    correlations = np.nan_to_num(np.atleast_2d(np.corrcoef(candidates)))
    np.fill_diagonal(correlations, np.inf)
    chosen, likest = [0], correlations[0]
    while len(chosen) < count:
        chosen.append(int(likest.argmin()))
        likest = np.maximum(likest, correlations[chosen[-1]])
    return chosen


def densest(candidates: Floats, pool: Floats, count: int) -> Rows:
    """Those of the highest mean similarity to the whole pool."""
    return np.argsort(-rbf_kernel(candidates, pool, gamma=1).mean(axis=1))[:count]


def unrepeated(ranked: Rows, is_open: Mask, twins: Callable[[int], Mask]) -> Iterator[int]:
    """The open rows in turn, leaving out the twins of each one that has been given."""
    is_open = is_open.copy()
    for row in ranked:
        if is_open[row]:
            yield int(row)
            is_open &= ~twins(row)
