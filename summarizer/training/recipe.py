"""The settings of a training run."""

from dataclasses import dataclass

from summarizer.results import Finding
from summarizer.training.pairing import Pairing
from summarizer.training.semi_supervised import Method


@dataclass(frozen=True)
class Recipe:
    """The defaults made the shipped model."""

    name: str = "lusnode-1"
    seed: int = 0
    simulated_stills: int = 12_000
    simulator_steps: int = 2500
    medaug: Pairing | None = None
    medaug_steps: int = 300
    real_steps: int = 800
    real_learning_rate: float = 1e-3
    masks: Method = Method.SUPERVISED
    policy_steps: int = 150
    findings: tuple[Finding, ...] = (Finding.PLEURAL_LINE, Finding.A_LINES, Finding.B_LINES)
