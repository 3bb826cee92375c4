"""What the segmenter can learn from frames without masks."""

import copy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from summarizer.device import training_precision
from summarizer.loop import Floats, Pixels
from summarizer.networks.frame_net import FrameNet
from summarizer.scan_area import SIDE
from summarizer.training.augment import random_view, relight, warp
from summarizer.training.batches import tensor_for
from summarizer.training.fitting import follow
from summarizer.training.recipe import Method

_SHIFT = 1  # pixels each way over which mutual information is also taken
_TINY = 1e-8
_WEIGHTS = {Method.MUTUAL_INFORMATION: 0.1, Method.MEAN_TEACHER: 10.0, Method.ENTROPY: 0.1}


def mutual_information(first: Tensor, second: Tensor, shift: int = _SHIFT) -> Tensor:
    """Σ P·log(P / (Pᵢ·Pⱼ)) between two (N, classes, H, W) softmax maps, averaged over shifts."""
    # With the batch as channels, one convolution gives the joint table of every shift.
    joint = functional.conv2d(first.transpose(0, 1), second.transpose(0, 1), padding=shift)
    joint = joint / joint.sum((0, 1), keepdim=True) + _TINY
    independent = joint.sum(0, keepdim=True) * joint.sum(1, keepdim=True)
    return (joint * (joint / independent).log()).sum((0, 1)).mean()


def entropy(logits: Tensor) -> Tensor:
    return -(logits.softmax(dim=1) * logits.log_softmax(dim=1)).sum(dim=1).mean()


def moved(maps: Tensor, views: list[Floats]) -> Tensor:
    """What `warp` does to frames, for (N, classes, SIDE, SIDE) maps and with gradients."""
    to_pixels = np.array([[SIDE, 0, SIDE - 1], [0, SIDE, SIDE - 1], [0, 0, 2]]) / 2
    back = [np.linalg.inv(np.vstack([view, [0, 0, 1]]) @ to_pixels) @ to_pixels for view in views]
    theta = torch.from_numpy(np.array(back)[:, :2]).to(maps)
    grid = functional.affine_grid(theta, list(maps.shape), align_corners=False)
    return functional.grid_sample(maps, grid, align_corners=False)


@dataclass(frozen=True)
class Unlabelled:
    """Frames, and the same frames seen through another view."""

    frames: list[Pixels]
    views: list[Floats]
    changed: list[Pixels]


class SemiSupervision(nn.Module):
    """A module, so that the teacher is checkpointed with the student."""

    def __init__(self, net: FrameNet, method: Method) -> None:
        super().__init__()
        self.net, self.method = net, method
        if method is Method.MEAN_TEACHER:
            self.teacher = copy.deepcopy(net).requires_grad_(False)

    def draw(self, frames: list[Pixels], rng: np.random.Generator) -> Unlabelled:
        """Both `frames` and `changed` must then be segmented, for `loss`."""
        paired = frames if self.method in (Method.MUTUAL_INFORMATION, Method.MEAN_TEACHER) else []
        views = [random_view(rng, strength=0.5) for _ in paired]
        changed = [relight(warp(*pair), rng) for pair in zip(paired, views, strict=True)]
        return Unlabelled(frames, views, changed)

    def loss(self, drawn: Unlabelled, logits: Tensor, changed: Tensor, done: float) -> Tensor:
        match self.method:
            case Method.SUPERVISED:
                return logits.new_zeros(())
            case Method.ENTROPY:
                loss = entropy(logits)
            case Method.MUTUAL_INFORMATION:
                expected = moved(logits.softmax(dim=1), drawn.views)
                loss = -mutual_information(expected, changed.softmax(dim=1))
            case Method.MEAN_TEACHER:
                expected = moved(self._teach(drawn.frames).softmax(dim=1), drawn.views)
                in_view = expected.sum(dim=1, keepdim=True)
                loss = functional.mse_loss(changed.softmax(dim=1) * in_view, expected)
        return _WEIGHTS[self.method] * min(1, 3 * done) * loss

    @torch.no_grad()
    def _teach(self, frames: list[Pixels]) -> Tensor:
        follow(self.teacher, self.net, momentum=0.97)
        batch = tensor_for(self.net, frames)
        with training_precision(batch.device):
            return self.teacher.eval().segment(self.teacher.features(batch))
