"""The settings of a training run."""

from dataclasses import dataclass
from enum import StrEnum

from summarizer.training.pairing import Pairing


class Method(StrEnum):
    """How the segmenter uses frames without masks."""

    SUPERVISED = "supervised"
    MUTUAL_INFORMATION = "mutual-information"
    MEAN_TEACHER = "mean-teacher"
    ENTROPY = "entropy"


@dataclass(frozen=True)
class Recipe:
    """The defaults made the shipped model."""

    name: str = "lusnode-1"
    seed: int = 0
    simulated_stills: int = 12_000
    simulator_steps: int = 2500
    medaug: Pairing | None = None
    medaug_steps: int = 300
    real_steps: int = 900
    real_learning_rate: float = 1e-3
    masks: Method = Method.MUTUAL_INFORMATION
    policy_steps: int = 300
    draw_consolidation: bool = True

    @property
    def simulated_loops(self) -> int:
        return self.simulated_stills // 200 + 1
