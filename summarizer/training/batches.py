"""One step's frames: several sources go through the trunk together, so they share batch norm."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from summarizer.device import training_precision
from summarizer.loop import Floats, Pixels
from summarizer.networks.frame_net import FrameNet
from summarizer.training.augment import random_view, relight, warp
from summarizer.training.examples import Stills
from summarizer.training.losses import label_loss, mask_loss, reconstruction_loss


@dataclass(frozen=True)
class Outputs:
    logits: Tensor
    masks: Tensor  # empty for a part that was not segmented


def tensor_for(net: FrameNet, arrays: Sequence[Pixels] | Sequence[Floats]) -> Tensor:
    return torch.from_numpy(np.array(arrays)).to(next(net.parameters()).device)


def run_parts(
    net: FrameNet, segmented: dict[str, list[Pixels]], others: dict[str, list[Pixels]]
) -> tuple[dict[str, Outputs], Tensor]:
    """Each named part's outputs, and the autoencoder's loss over them all."""
    parts = segmented | others
    frames = tensor_for(net, [frame for part in parts.values() for frame in part])
    with_masks = sum(map(len, segmented.values()))
    with training_precision(frames.device):
        features = net.features(frames)
        logits, latents = net.describe(features)
        masks = net.segment([level[:with_masks] for level in features])
        thumbnails = net.reconstruct(latents)
    outputs, start = {}, 0
    for name, part in parts.items():
        rows = slice(start, start := start + len(part))
        outputs[name] = Outputs(logits[rows], masks[rows])
    return outputs, reconstruction_loss(thumbnails, frames)


@dataclass(frozen=True)
class Drawn:
    """Augmented stills, with their masks moved to match."""

    frames: list[Pixels]
    classes: list[Pixels]
    targets: list[Floats]

    @classmethod
    def of(cls, stills: Stills, count: int, rng: np.random.Generator) -> "Drawn":
        rows = rng.integers(len(stills), size=count) if len(stills) else np.empty(0, int)
        views = {position: random_view(rng) for position in range(len(rows))}
        return cls(
            [relight(warp(stills.frames[rows[at]], view), rng) for at, view in views.items()],
            [warp(stills.classes[rows[at]], view, labels=True) for at, view in views.items()],
            list(stills.targets[rows]),
        )

    def loss(self, net: FrameNet, outputs: Outputs, label_weight: float) -> Tensor:
        if not self.frames:
            return outputs.logits.sum()
        labels = label_loss(outputs.logits, tensor_for(net, self.targets))
        return mask_loss(outputs.masks, tensor_for(net, self.classes)) + label_weight * labels
