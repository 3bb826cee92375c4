"""Chooses the runs of a summary, one after another, within the frame budget.

Each choice maximises: the policy's logit + NOVELTY × log(distance to the nearest kept run).
Training samples from the same scores, so the policy is rewarded for the summary that is emitted.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from summarizer.loop import Floats
from summarizer.observations import Observations
from summarizer.results import Budget
from summarizer.scoring import worst_step

Indices = NDArray[np.intp]

SHORTEST_RUN = 5
NOVELTY = 2.0
_SAME = 0.01  # cosine distance below which two runs show the same thing
_BARRED = -1e4


@dataclass(frozen=True)
class Candidates:
    """Every run that a summary could hold: one starts at each step, and one ends with the loop."""

    length: int  # in frames
    allowed: int  # how many runs the budget has room for
    starts: Indices  # (runs,), frames
    steps: Indices  # (runs, span): the steps that stand for each run
    looks: Floats  # (runs, 3 × width), of unit length
    usable: NDArray[np.bool_]
    holds_worst: NDArray[np.bool_]

    @classmethod
    def of(cls, seen: Observations, budget: Budget) -> "Candidates":
        length = max(SHORTEST_RUN, round(budget.run_seconds * seen.frame_rate))
        length = min(length, seen.frame_count, max(SHORTEST_RUN, budget.max_frames))
        room = min(int(seen.frame_count * budget.percent / 100), budget.max_frames)
        last = seen.frame_count - length
        starts = np.append(np.arange(0, last, min(seen.stride, length)), last)
        offsets = np.append(np.arange(0, length - 1, seen.stride), length - 1)
        steps = np.minimum(-(-(starts[:, None] + offsets) // seen.stride), len(seen.logits) - 1)
        flat = seen.latents.reshape(len(seen.latents), -1)
        looks = np.zeros((len(starts), flat.shape[1]), np.float32)
        for column in steps.T:
            looks += flat[column]
        looks /= np.linalg.norm(looks, axis=1, keepdims=True)
        worst = worst_step(seen) * seen.stride
        holds_worst = (starts <= worst) & (worst < starts + length)
        usable = seen.usable[steps].all(axis=1)
        return cls(length, max(1, room // length), starts, steps, looks, usable, holds_worst)

    def frames(self, runs: Indices) -> list[int]:
        return sorted((self.starts[runs, None] + np.arange(self.length)).ravel().tolist())


@dataclass(frozen=True)
class Choice:
    runs: Indices  # (episodes,)
    bonus: Floats  # (episodes, runs): what the rule added to the policy's logits


def choices(
    candidates: Candidates,
    run_logits: Floats,
    episodes: int = 1,
    rng: np.random.Generator | None = None,
) -> Iterator[Choice]:
    """The best run each time or, with `rng`, a sample. Ends early when no usable run is left."""
    shape = episodes, len(candidates.starts)
    free = np.broadcast_to(candidates.usable, shape)
    distance = np.ones(shape, np.float32)
    first = candidates.holds_worst & candidates.usable
    offered = np.broadcast_to(first if first.any() else candidates.holds_worst, shape)
    for _ in range(candidates.allowed):
        if not offered.any(axis=1).all():
            return
        bonus = np.where(offered, NOVELTY * np.log(distance + _SAME), _BARRED).astype(np.float32)
        noise = rng.gumbel(size=shape) if rng else 0  # its argmax is a draw from the softmax
        runs = (run_logits + bonus + noise).argmax(axis=1)
        yield Choice(runs, bonus)
        distance = np.minimum(distance, 1 - candidates.looks[runs] @ candidates.looks.T)
        apart = np.abs(candidates.starts - candidates.starts[runs, None]) >= candidates.length
        offered = free = free & apart


def select(candidates: Candidates, step_logits: Floats) -> list[int]:
    """The summary's frames, ascending."""
    chosen = choices(candidates, step_logits[candidates.steps].mean(axis=1))
    return candidates.frames(np.concatenate([choice.runs for choice in chosen]))
