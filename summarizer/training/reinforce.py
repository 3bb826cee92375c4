"""Last stage: the policy learns by REINFORCE, on long loops spliced from short ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from summarizer.networks.policy import Policy
from summarizer.networks.runner import Runner
from summarizer.observations import Observations, observe
from summarizer.results import Budget
from summarizer.selection import Candidates, choices
from summarizer.training.corpus import Footage
from summarizer.training.fitting import Schedule, fit
from summarizer.training.rewards import WEIGHTS, Rewards
from summarizer.training.synthetic import simulated_footage

_PAIRS, _EPISODES = 2, 24
_SHORTEST, _LONGEST = 60, 360  # steps: 4 to 24 s


def observe_footage(runner: Runner, footage: Footage) -> Observations:
    return observe(runner, footage.frames, len(footage.frames), footage.step_rate, stride=1)


@dataclass(frozen=True)
class Pools:
    """The pieces to splice, observed only if a step needs them."""

    runner: Runner
    footage: Sequence[Footage]
    simulated_loops: int

    @cached_property
    def real(self) -> list[Observations]:
        return [observe_footage(self.runner, e) for e in self.footage if e.clip.labels.lung]

    @cached_property
    def simulated(self) -> list[Observations]:
        return [observe_footage(self.runner, e) for e in simulated_footage(self.simulated_loops)]


def policy_schedule(steps: int, seed: int) -> Schedule:
    return Schedule(steps, learning_rate=1e-3, seed=seed)


def back_and_forth(count: int, start: int, length: int) -> list[int]:
    """`length` indices into `count` frames that play on without a cut."""
    period = max(1, 2 * count - 2)
    return [min(at % period, period - at % period) for at in range(start, start + length)]


def spliced(sources: Sequence[Observations], steps: int, rng: np.random.Generator) -> Observations:
    """Brief and long stretches of a few loops. The frame network has no memory, so its outputs
    for the spliced loop are those that it gave for the pieces."""
    cast = [sources[row] for row in rng.integers(len(sources), size=rng.integers(1, 7))]
    picks: list[tuple[Observations, int]] = []
    while len(picks) < steps:
        source = cast[rng.integers(len(cast))]
        length = int(rng.integers(5, 12) if rng.random() < 0.3 else rng.integers(20, 120))
        count = len(source.frames)
        picks += [(source, at) for at in back_and_forth(count, int(rng.integers(count)), length)]
    picks = picks[:steps]
    return Observations(
        frame_count=2 * steps,
        frame_rate=30,
        stride=2,
        frames=[source.frames[at] for source, at in picks],
        logits=np.array([source.logits[at] for source, at in picks]),
        latents=np.array([source.latents[at] for source, at in picks]),
    )


def train_policy(
    policy: Policy,
    pools: Pools,
    schedule: Schedule,
    checkpoint: Path,
    rewards: tuple[str, ...] = tuple(WEIGHTS),
) -> None:
    def loss(rng: np.random.Generator, _: float) -> Tensor:
        steps = int(rng.integers(_SHORTEST, _LONGEST))
        loops = [spliced(pool, steps, rng) for pool in (pools.real, pools.simulated) * _PAIRS]
        logits = policy(torch.from_numpy(np.array([seen.latents for seen in loops])))
        losses = [_loop_loss(*each, rewards, rng) for each in zip(loops, logits, strict=True)]
        # Keeps the mean probability near one half, away from the bounds where learning stops.
        return torch.stack(losses).mean() + 0.05 * torch.mean(logits.mean(dim=1).square())

    fit(policy, loss, schedule, checkpoint)


def _loop_loss(
    seen: Observations, logits: Tensor, rewards: tuple[str, ...], rng: np.random.Generator
) -> Tensor:
    """−mean of (reward − baseline) × log P(summary). The baseline is the episodes' mean."""
    candidates = Candidates.of(seen, Budget())
    run_logits = logits[torch.from_numpy(candidates.steps)].mean(dim=1)
    made = list(choices(candidates, run_logits.detach().numpy(), _EPISODES, rng))
    runs = np.stack([choice.runs for choice in made], axis=1)
    bonus = torch.from_numpy(np.stack([choice.bonus for choice in made], axis=1))
    log_chances = (run_logits + bonus).log_softmax(dim=2)
    log_chance = log_chances.gather(2, torch.from_numpy(runs)[..., None]).sum((1, 2))
    reward = Rewards(seen, candidates).total(runs, rewards)
    advantage = torch.from_numpy((reward - reward.mean()) / (reward.std() + 0.003))
    return -torch.mean(advantage * log_chance)
