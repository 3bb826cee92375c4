"""Second stage: real loops and their labels, with the simulator kept in every batch."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from summarizer.loop import Floats, Pixels
from summarizer.networks.frame_net import MASK_CLASSES, QUALITY, SEVERITY, FrameNet, Head
from summarizer.results import Finding
from summarizer.training.augment import augmented, degrade, in_fan
from summarizer.training.batches import Drawn, run_parts, tensor_for
from summarizer.training.corpus import Footage
from summarizer.training.examples import Labels, Stills
from summarizer.training.fitting import Schedule, fit
from summarizer.training.losses import bag_logits, label_loss
from summarizer.training.recipe import Method
from summarizer.training.semi_supervised import SemiSupervision

_BAGS, _BAG_SIZE = 8, 2
_UNMASKED = 4  # of the bags' frames are segmented too
_SIMULATED, _OUTLINED, _OTHER, _DEGRADED = 10, 8, 4, 4


@dataclass(frozen=True)
class Lessons:
    footage: Sequence[Footage]  # lung or not, labelled or not
    simulated: Stills
    outlined: Stills


class _Loops:
    """Draws loops so that a source with very many does not drown the others."""

    def __init__(self, footage: Sequence[Footage], evenness: float) -> None:
        self._footage = footage
        sizes = Counter(each.clip.group for each in footage)
        weights = np.array([sizes[each.clip.group] ** -evenness for each in footage])
        self._chances = weights / weights.sum()

    def draw(self, count: int, rng: np.random.Generator) -> list[Footage]:
        if not self._footage:
            return []
        rows = rng.choice(len(self._footage), count, p=self._chances)
        return [self._footage[row] for row in rows]


def finetune(
    net: FrameNet, lessons: Lessons, method: Method, schedule: Schedule, checkpoint: Path
) -> None:
    lungs = _Loops([each for each in lessons.footage if each.clip.labels.lung], evenness=0.2)
    others = _Loops([each for each in lessons.footage if each.clip.labels.lung is False], 0.75)
    semi = SemiSupervision(net, method)

    def loss(rng: np.random.Generator, done: float) -> Tensor:
        bags = lungs.draw(_BAGS, rng)
        frames = [augmented(bag.random_frame(rng), rng) for _ in range(_BAG_SIZE) for bag in bags]
        unmasked = semi.draw(frames[:_UNMASKED], rng)
        simulated = Drawn.of(lessons.simulated, _SIMULATED, rng)
        outlined = Drawn.of(lessons.outlined, _OUTLINED, rng)
        odd = [_other_organ(each, rng) for each in others.draw(_OTHER, rng)]
        odd += [_spoiled(each, rng) for each in lungs.draw(_DEGRADED, rng)]
        segmented = {
            "simulated": simulated.frames,
            "outlined": outlined.frames,
            "changed": unmasked.changed,
            "unmasked": unmasked.frames,
        }
        rest = {"bags": frames[_UNMASKED:], "odd": [frame for frame, _ in odd]}
        out, reconstruction = run_parts(net, segmented, rest)

        targets = tensor_for(net, [_bag_targets(bag) for bag in bags])
        logits = torch.cat([out["unmasked"].logits, out["bags"].logits])
        return (
            _loop_loss(logits.view(_BAG_SIZE, _BAGS, -1).transpose(0, 1), targets)
            + 0.3 * label_loss(out["odd"].logits, tensor_for(net, [wanted for _, wanted in odd]))
            + 0.6 * simulated.loss(net, out["simulated"], label_weight=0.6)
            + outlined.loss(net, out["outlined"], label_weight=0)
            + _absence_loss(out["unmasked"].masks, targets[:_UNMASKED])
            + semi.loss(unmasked, out["unmasked"].masks, out["changed"].masks, done)
            + 0.5 * reconstruction
        )

    fit(semi, loss, schedule, checkpoint)


def _bag_targets(bag: Footage) -> Floats:
    """A loop that someone saved and did not grade counts as of top quality."""
    return replace(bag.clip.labels, quality=bag.clip.labels.quality or 5).targets()


def _loop_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Findings are judged by a bag's worst frames; organ and quality by each frame."""
    lines, each_frame = slice(Head.A_LINES, Head.LUNG), slice(Head.LUNG, QUALITY.stop)
    repeated = targets[:, each_frame].repeat_interleave(_BAG_SIZE, dim=0)
    by_bag = bag_logits(logits)
    return (
        # Severity labels are few and noisy: given more weight, the network memorises the patients.
        0.05 * label_loss(by_bag[:, SEVERITY], targets[:, SEVERITY])
        + 0.25 * label_loss(by_bag[:, lines], targets[:, lines])
        + 0.4 * label_loss(logits[..., each_frame].flatten(0, 1), repeated)
    )


def _absence_loss(masks: Tensor, targets: Tensor) -> Tensor:
    """A loop that is labelled free of A-lines or of B-lines has no pixel of them."""
    shares = masks.softmax(dim=1).mean((2, 3))
    a_lines = shares[:, MASK_CLASSES[Finding.A_LINES]] * (targets[:, Head.A_LINES] == 0)
    b_lines = shares[:, MASK_CLASSES[Finding.B_LINES]] * (targets[:, Head.B_LINES] == 0)
    return 2 * (a_lines + b_lines).mean()


def _other_organ(footage: Footage, rng: np.random.Generator) -> tuple[Pixels, Floats]:
    frame = footage.random_frame(rng)
    frame = in_fan(frame, rng) if rng.random() < 0.4 else frame
    return augmented(frame, rng, strength=1.6), Labels(lung=False, quality=5).targets()


def _spoiled(footage: Footage, rng: np.random.Generator) -> tuple[Pixels, Floats]:
    frame = augmented(footage.random_frame(rng), rng)
    if rng.random() < 0.15:  # the same scanner's speckle, in a shape that is not lung
        return in_fan(np.rot90(frame, int(rng.integers(1, 4))), rng), Labels(lung=False).targets()
    grade = int(rng.integers(1, 5))
    return degrade(frame, grade, rng), Labels(lung=grade > 1 or None, quality=grade).targets()
