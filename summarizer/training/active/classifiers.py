"""The two small classifiers whose doubts steer the sampler. Both grade principal components."""

import itertools
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

import numpy as np
import sklearn
import torch
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from torch import nn

from summarizer.loop import Floats

# The first wins a tie, and on few labels most settings tie.
_COSTS = (10, 100, 1)
_GAMMAS = (1, 0.3, 3)  # for components whose variances add up to 1
_FOLDS = 3
_SLOPE = 2  # of the logistic curve from a decision value to a chance: 88% at the margin's edge
_HIDDEN = (64, 32, 16)
_EPOCHS = 40


class Classifier(Protocol):
    @property
    def grades(self) -> Floats:
        """Those that it was taught, ascending."""

    def chances(self, points: Floats) -> Floats:
        """(N, grades); each row adds up to 1."""

    def distances(self, points: Floats) -> Floats:
        """(N,): how far each point is from being given another grade."""


class Learner(StrEnum):
    SVM = "svm"
    PERCEPTRON = "perceptron"

    def project(self, features: Floats) -> Floats:
        """Principal components, with variances that add up to 1 at most. Needs no labels."""
        width = min(36 if self is Learner.SVM else 96, *features.shape)
        standard = scale(features.astype(float)) / features.shape[1] ** 0.5
        with np.errstate(invalid="ignore"):  # identical samples have no variance to share out
            return np.asarray(PCA(width, svd_solver="full").fit_transform(standard), np.float32)

    def fit(self, points: Floats, grades: Floats) -> Classifier:
        """Needs at least two different grades."""
        return Svm.fit(points, grades) if self is Learner.SVM else Perceptron.fit(points, grades)


@dataclass(frozen=True)
class Svm:
    """Soft-margin RBF machines, one for each pair of grades."""

    machine: SVC
    grades: Floats

    @classmethod
    def fit(cls, points: Floats, grades: Floats) -> "Svm":
        kernels = {gamma: rbf_kernel(points.astype(float), gamma=gamma) for gamma in _GAMMAS}
        cost, gamma = max(
            itertools.product(_COSTS, _GAMMAS),
            key=lambda pair: _cross_validated_hits(pair[0], kernels[pair[1]], grades),
        )
        machine = SVC(C=cost, gamma=gamma, decision_function_shape="ovo").fit(points, grades)
        return cls(machine, machine.classes_)

    def chances(self, points: Floats) -> Floats:
        """Pairwise coupling: pᵢ ∝ 1 / (1 + Σⱼ odds of j against i)."""
        chances = 1 / (1 + np.exp(-_SLOPE * self._duels(points)).sum(axis=2))
        return np.asarray(chances / chances.sum(axis=1, keepdims=True), np.float32)

    def distances(self, points: Floats) -> Floats:
        """In half-widths of each boundary's own soft margin: below 1 is inside it."""
        return np.asarray(np.abs(self._duels(points).min(axis=2).max(axis=1)), np.float32)

    def _duels(self, points: Floats) -> Floats:
        """(N, i, j): the decision value in favour of grade i against grade j."""
        values, count = self.machine.decision_function(points), len(self.grades)
        if count == 2:  # scikit-learn turns the sign round for a single pair
            values = -values[:, None]
        duels = np.full((len(points), count, count), np.inf, np.float32)
        first, second = np.triu_indices(count, 1)
        duels[:, first, second], duels[:, second, first] = values, -values
        return duels


def _cross_validated_hits(cost: float, kernel: Floats, grades: Floats) -> int:
    """Unlike GridSearchCV, copes with a grade that has one label, as in every first round."""
    folds = grades.argsort(kind="stable").argsort() % _FOLDS
    hits = 0
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        for tested in (folds == fold for fold in np.unique(folds)):
            if np.ptp(taught := grades[~tested]):
                machine = SVC(C=cost, kernel="precomputed").fit(kernel[~tested][:, ~tested], taught)
                hits += (machine.predict(kernel[tested][:, ~tested]) == grades[tested]).sum()
    return hits


@dataclass(frozen=True)
class Perceptron:
    """Three hidden ELU layers. In torch, because scikit-learn's perceptron has no ELU."""

    layers: nn.Sequential
    grades: Floats

    @classmethod
    def fit(cls, points: Floats, grades: Floats) -> "Perceptron":
        taught, classes = np.unique(grades, return_inverse=True)
        torch.manual_seed(0)
        layers = nn.Sequential()
        for before, after in itertools.pairwise((points.shape[1], *_HIDDEN)):
            layers.extend([nn.Linear(before, after), nn.ELU()])
        layers.append(nn.Linear(_HIDDEN[-1], len(taught)))
        optimizer = torch.optim.Adam(layers.parameters(), 0.02, weight_decay=2e-3, fused=True)
        inputs, wanted = torch.from_numpy(points), torch.from_numpy(classes)
        for _ in range(_EPOCHS):
            optimizer.zero_grad()
            torch.autograd.backward(nn.functional.cross_entropy(layers(inputs), wanted))
            optimizer.step()
        return cls(layers.requires_grad_(False), taught)

    def chances(self, points: Floats) -> Floats:
        return np.asarray(self.layers(torch.from_numpy(points)).softmax(dim=1).numpy())

    def distances(self, points: Floats) -> Floats:
        """To first order: the gap between the two highest logits, over its slope."""
        inputs = torch.tensor(points, requires_grad=True)
        best, second = self.layers(inputs).topk(2).values.T
        [slope] = torch.autograd.grad((best - second).sum(), inputs)
        return np.asarray(((best - second) / slope.norm(dim=1)).detach().numpy())
