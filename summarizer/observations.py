"""What the frame network saw at each step of a loop."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from summarizer.loop import Floats, Mask, Pixels
from summarizer.networks.frame_net import QUALITY
from summarizer.networks.runner import Runner
from summarizer.sampling import frozen_steps, is_repeat

USABLE_QUALITY = 2.5


@dataclass(frozen=True)
class Observations:
    frame_count: int
    frame_rate: float
    stride: int  # step n is frame n × stride
    frames: list[Pixels]  # the scan area, (SIDE, SIDE) each
    logits: Floats  # (steps, heads + signs)
    latents: Floats  # (steps, 3, width)

    @property
    def step_rate(self) -> float:
        return self.frame_rate / self.stride

    def step_of(self, frame: int) -> int:
        return min(round(frame / self.stride), len(self.frames) - 1)

    @cached_property
    def quality(self) -> Floats:
        """The expected grade, 1 to 5."""
        return np.asarray(1 + expit(self.logits[:, QUALITY]).sum(axis=1), np.float32)

    @cached_property
    def frozen(self) -> Mask:
        repeats = [False, *map(is_repeat, self.frames[1:], self.frames)]
        return frozen_steps(np.array(repeats), self.step_rate)

    @cached_property
    def usable(self) -> Mask:
        return (self.quality >= USABLE_QUALITY) & ~self.frozen


def observe(
    runner: Runner, cuts: Iterable[Pixels], frame_count: int, frame_rate: float, stride: int
) -> Observations:
    """Describes batch by batch as the frames arrive, so that decoding can run ahead meanwhile."""
    frames: list[Pixels] = []
    described = []
    done = 0
    for cut in cuts:
        frames.append(cut)
        if len(frames) - done >= runner.batch_size or len(frames) * stride >= frame_count:
            described.append(runner.describe(frames[done:]))
            done = len(frames)
    logits, latents = map(np.concatenate, zip(*described, strict=True))
    return Observations(frame_count, frame_rate, stride, frames, logits, latents)
