"""The paper's two ablations: each latent alone against fusion, and subsets of the rewards."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from summarizer.networks.policy import Policy
from summarizer.results import LATENT_NAMES
from summarizer.training.evaluation.baselines import with_policy
from summarizer.training.evaluation.cases import SIMULATED_FOLD, Case
from summarizer.training.evaluation.summaries import Outcomes
from summarizer.training.evaluation.tables import table
from summarizer.training.reinforce import Pools, policy_schedule, train_policy
from summarizer.training.rewards import WEIGHTS

_SEEDS = (1, 2, 3)


@dataclass(frozen=True)
class Variant:
    latents: tuple[str, ...] = LATENT_NAMES
    rewards: tuple[str, ...] = tuple(WEIGHTS)

    def trained(self, pools: Pools, steps: int, seed: int, folder: Path) -> Policy:
        torch.manual_seed(seed)
        policy = Policy(self.latents)
        name = "-".join([*self.latents, *self.rewards, str(steps), str(seed)])
        checkpoint = folder / f"{name}.safetensors"
        train_policy(policy, pools, policy_schedule(steps, seed), checkpoint, self.rewards)
        return policy


DR_DSN = Variant(rewards=("rep", "div"))
_VARIANTS = (
    *(Variant(latents=(name,)) for name in LATENT_NAMES),
    DR_DSN,
    Variant(rewards=("clsf", "ssim")),
    Variant(),
)


def ablation_table(cases: Sequence[Case], pools: Pools, steps: int, folder: Path) -> str:
    """Mean ± standard deviation over seeds, in per cent, on simulated loops."""
    rows = []
    for variant in _VARIANTS:
        policies = [variant.trained(pools, steps, seed, folder) for seed in _SEEDS]
        outcomes = [Outcomes.of(cases, with_policy({SIMULATED_FOLD: each})) for each in policies]
        figures = np.array([[o.precision, o.recall, o.f1, o.removed, o.reached] for o in outcomes])
        cells = [f"{column.mean():.1f} ± {column.std(ddof=1):.1f}" for column in figures.T]
        latents = "fused" if len(variant.latents) > 1 else variant.latents[0]
        rows.append([latents, " + ".join(variant.rewards), *cells])
    header = ["latents", "rewards", "precision", "recall", "F1", "frames removed", "findings kept"]
    return table(header, rows)
