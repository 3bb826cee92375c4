"""First stage: all three necks learn from the simulator alone, so every fold can start here."""

from pathlib import Path

import numpy as np
from torch import Tensor

from summarizer.networks.frame_net import FrameNet
from summarizer.training.batches import Drawn, run_parts
from summarizer.training.examples import Stills
from summarizer.training.fitting import Schedule, fit

_BATCH = 24


def pretrain(net: FrameNet, stills: Stills, schedule: Schedule, checkpoint: Path) -> None:
    def loss(rng: np.random.Generator, _: float) -> Tensor:
        drawn = Drawn.of(stills, _BATCH, rng)
        outputs, reconstruction = run_parts(net, {"simulated": drawn.frames}, {})
        return drawn.loss(net, outputs["simulated"], label_weight=0.25) + 0.5 * reconstruction

    fit(net, loss, schedule, checkpoint)
