"""Chooses the runs of a summary, one after another, within the frame budget.

Each choice maximises the policy's logit plus a bonus for looking unlike every kept run, for image
quality, and for being the first from its placement of the probe.
Training samples from the same scores, so the policy is rewarded for the summary that is emitted.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from summarizer.loop import Floats
from summarizer.observations import Observations
from summarizer.results import LATENT_NAMES, Budget
from summarizer.scoring import worst_step

Indices = NDArray[np.intp]

SHORTEST_RUN = 5
_NOVELTY, _QUALITY, _NEW_PLACEMENT = 4, 3, 8
_SAME = 0.04  # cosine distance below which two runs look alike
_BREAK_SECONDS = 0.3  # without a usable image, after which the probe may be somewhere else
_BARRED = -1e4


@dataclass(frozen=True)
class Candidates:
    """Every run that a summary could hold: one starts at each step, and one ends with the loop."""

    length: int  # in frames
    allowed: int  # how many runs the budget has room for
    starts: Indices  # (runs,), frames
    steps: Indices  # (runs, span): the steps that stand for each run
    looks: Floats  # (runs, width): the mean autoencoder latent, of unit length
    quality: Floats  # of each run's poorest step
    placements: Indices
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
        looks = seen.latents[:, LATENT_NAMES.index("autoencoder")][steps].sum(axis=1)
        shortest_break = np.ones(max(1, round(_BREAK_SECONDS * seen.step_rate)), bool)
        placements, _ = ndimage.label(~ndimage.binary_opening(~seen.usable, shortest_break))
        worst = worst_step(seen) * seen.stride
        return cls(
            length,
            max(1, room // length),
            starts,
            steps,
            looks / np.linalg.norm(looks, axis=1, keepdims=True),
            seen.quality[steps].min(axis=1),
            placements[steps[:, 0]],
            usable=seen.usable[steps].all(axis=1),
            holds_worst=(starts <= worst) & (worst < starts + length),
        )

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
    unvisited = np.ones(shape, bool)
    first = candidates.holds_worst & candidates.usable
    offered = np.broadcast_to(first if first.any() else candidates.holds_worst, shape)
    for _ in range(candidates.allowed):
        if not offered.any(axis=1).all():
            return
        bonus = _NOVELTY * np.log(distance + _SAME) + _QUALITY * candidates.quality
        bonus = np.where(offered, bonus + _NEW_PLACEMENT * unvisited, _BARRED).astype(np.float32)
        noise = rng.gumbel(size=shape) if rng else 0  # its argmax is a draw from the softmax
        runs = (run_logits + bonus + noise).argmax(axis=1)
        yield Choice(runs, bonus)
        distance = np.minimum(distance, 1 - candidates.looks[runs] @ candidates.looks.T)
        unvisited &= candidates.placements != candidates.placements[runs, None]
        apart = np.abs(candidates.starts - candidates.starts[runs, None]) >= candidates.length
        offered = free = free & apart


def select(candidates: Candidates, step_logits: Floats) -> list[int]:
    """The summary's frames, ascending."""
    chosen = choices(candidates, step_logits[candidates.steps].mean(axis=1))
    return candidates.frames(np.concatenate([choice.runs for choice in chosen]))
