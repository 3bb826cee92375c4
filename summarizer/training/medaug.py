"""MedAug: MoCo v2 on the trunk, with positive pairs chosen by patient, study and side."""

import copy
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from summarizer.device import training_precision
from summarizer.networks.frame_net import FrameNet
from summarizer.training.augment import augmented
from summarizer.training.batches import tensor_for
from summarizer.training.corpus import Footage
from summarizer.training.fitting import Schedule, fit, follow
from summarizer.training.pairing import Pairing

LEARNING_RATE = 3e-4
_BATCH, _QUEUE, _WIDTH = 32, 1024, 128
_TEMPERATURE = 0.2
_MOMENTUM = 0.99
_MILD = 0.4  # strong crops hurt in the paper


def info_nce(queries: Tensor, keys: Tensor, negatives: Tensor) -> Tensor:
    """−log of the softmax weight of each query's own key. All rows are of unit length."""
    similarities = torch.cat([(queries * keys).sum(1, keepdim=True), queries @ negatives.T], dim=1)
    return -(similarities / _TEMPERATURE).log_softmax(dim=1)[:, 0].mean()


class _Encoder(nn.Module):
    def __init__(self, net: FrameNet) -> None:
        super().__init__()
        self.net = net
        deepest = net.trunk.out_channels[-1]
        self.projection = nn.Sequential(nn.Linear(deepest, 256), nn.ReLU(), nn.Linear(256, _WIDTH))

    def forward(self, frames: Tensor) -> Tensor:
        with training_precision(frames.device):
            projected = self.projection(self.net.features(frames)[-1].mean((2, 3)))
        return functional.normalize(projected.float())


class _Moco(nn.Module):
    queue: Tensor

    def __init__(self, net: FrameNet) -> None:
        super().__init__()
        self.query = _Encoder(net)
        self.key = copy.deepcopy(self.query).requires_grad_(False)
        self.register_buffer("queue", functional.normalize(torch.randn(_QUEUE, _WIDTH)))

    def forward(self, frames: Tensor, partners: Tensor) -> Tensor:
        follow(self.key, self.query, _MOMENTUM)
        # Running statistics do the job of shuffled batch norm: keys cannot give their batch away.
        keys = self.key.eval()(partners)
        loss = info_nce(self.query(frames), keys, self.queue)
        self.queue = torch.cat([keys, self.queue[: -len(keys)]])
        return loss


def medaug(
    net: FrameNet, footage: Sequence[Footage], rule: Pairing, schedule: Schedule, checkpoint: Path
) -> None:
    """A loop with no partner under the rule is paired with itself."""
    torch.manual_seed(schedule.seed)
    moco = _Moco(net).to(next(net.parameters()).device)

    def loss(rng: np.random.Generator, _: float) -> Tensor:
        frames, partners = [], []
        for loop in (footage[row] for row in rng.integers(len(footage), size=_BATCH)):
            frame = partner = loop.random_frame(rng)
            if rule is not Pairing.SAME_FRAME:
                kin = [other for other in footage if rule.pairs(loop.clip, other.clip)] or [loop]
                partner = kin[rng.integers(len(kin))].random_frame(rng)
            frames.append(augmented(frame, rng, _MILD))
            partners.append(augmented(partner, rng, _MILD))
        return torch.as_tensor(moco(tensor_for(net, frames), tensor_for(net, partners)))

    fit(moco, loss, schedule, checkpoint)
