"""The supervised losses of the three necks."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from summarizer.networks.frame_net import THUMBNAIL_SIDE, standardised


def label_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Binary cross-entropy over the known targets, summed over heads and averaged over rows."""
    known = ~targets.isnan()
    each = functional.binary_cross_entropy_with_logits(
        logits, targets.nan_to_num(), reduction="none"
    )
    return (each * known).sum() / max(1, len(logits))


def bag_logits(logits: Tensor) -> Tensor:
    """(bags, frames, heads) to (bags, heads): a soft maximum, as a label names a loop's worst."""
    return logits.logsumexp(dim=1) - math.log(logits.shape[1])


def mask_loss(logits: Tensor, classes: Tensor) -> Tensor:
    """Cross-entropy + (1 − Dice), with Dice taken over the batch for each finding."""
    log_probabilities = logits.log_softmax(dim=1)
    truth = torch.zeros_like(logits).scatter_(1, classes.long()[:, None], 1)
    probabilities = log_probabilities.exp()
    overlap = (probabilities * truth).sum((0, 2, 3))
    dice = (2 * overlap + 20) / ((probabilities + truth).sum((0, 2, 3)) + 20)
    return -(log_probabilities * truth).sum(1).mean() + 1 - dice[1:].mean()


def reconstruction_loss(thumbnails: Tensor, frames: Tensor) -> Tensor:
    wanted = functional.adaptive_avg_pool2d(standardised(frames), THUMBNAIL_SIDE)
    return functional.mse_loss(thumbnails, wanted)
