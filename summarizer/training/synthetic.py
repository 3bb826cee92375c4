"""A pool of simulated stills, with their masks and labels."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.numpy import load_file

from summarizer.loop import Box, Floats, Mask, Pixels
from summarizer.results import Finding
from summarizer.sampling import STEPS_PER_SECOND
from summarizer.scan_area import ScanArea
from summarizer.simulator import Condition, SimulatedLoop, simulate
from summarizer.simulator.beams import BEAMS, SAMPLES
from summarizer.simulator.loops import Shot
from summarizer.simulator.organs import other_organ
from summarizer.training.corpus import Footage
from summarizer.training.examples import Labels, Stills, class_map
from summarizer.training.fitting import progress, save_tensors
from summarizer.training.manifest import Clip

_SCREEN = (256, 320)
# Benchmarks, tests and the demo use small seeds, and so never meet a scene that was trained on.
FIRST_TRAINING_SEED = 1_000_000


def simulated_stills(count: int, folder: Path) -> Stills:
    path = folder / f"simulated-{count}.safetensors"
    if not path.exists():
        seeds = range(FIRST_TRAINING_SEED, FIRST_TRAINING_SEED + count)
        stills = [_still(seed) for seed in progress(seeds, "simulating")]
        columns = zip(("frames", "classes", "targets"), zip(*stills, strict=True), strict=True)
        save_tensors(path, {name: torch.from_numpy(np.stack(rows)) for name, rows in columns})
    return Stills(**load_file(path))


@cache
def simulated_footage(count: int) -> list[Footage]:
    """Two-second loops for the policy: a rib space with its findings, then the same without."""
    footage = []
    for seed in range(2 * FIRST_TRAINING_SEED, 2 * FIRST_TRAINING_SEED + count):
        loop = simulate(seed, seconds=2, frame_rate=STEPS_PER_SECOND, size=_SCREEN, probe=None)
        area = _area(loop, np.random.default_rng(seed))
        clip = Clip(Path(str(seed)), str(seed), 0, Labels(lung=True))
        for shown in (True, False):
            shots = tuple(replace(shot, with_findings=shown) for shot in loop.shots)
            frames = replace(loop, shots=shots).grey(range(loop.frame_count))
            footage.append(Footage(clip, np.array([*map(area.cut, frames)]), loop.frame_rate))
    return footage


def _still(seed: int) -> tuple[Pixels, Pixels, Floats]:
    rng = np.random.default_rng([seed, 1])
    severity = int(rng.choice(4, p=[0.3, 0.28, 0.22, 0.2]))
    loop = simulate(seed, seconds=0, size=_SCREEN, severity=severity, probe=None)
    kind = rng.choice(["lung", "organ", "lifted", "blurred"], p=[0.76, 0.17, 0.035, 0.035])
    condition = {"lifted": Condition.LIFTED, "blurred": Condition.BLURRED}.get(kind)
    shot = Shot(loop.shots[0].view, int(rng.integers(99)), condition or Condition.SHARP)
    loop = replace(loop, shots=(replace(shot, with_findings=rng.random() < 0.85),))

    masks: dict[Finding, Mask] = {}
    frame = next(loop.grey([0]))
    if kind == "organ":
        frame = loop.scanner.picture(other_organ(rng, loop.scanner.probe), rng)
        labels = Labels(lung=False, quality=5)
    elif condition:
        lifted = condition is Condition.LIFTED
        labels = Labels(lung=False, quality=1) if lifted else Labels(lung=True, quality=2)
    else:
        masks = loop.masks(0)
        seen = Finding.B_LINES in masks or Finding.CONSOLIDATION in masks
        labels = Labels(
            lung=True,
            severity=severity * seen,
            a_lines=Finding.A_LINES in masks,
            b_lines=Finding.B_LINES in masks,
            quality=5,
        )
    area = _area(loop, rng)
    return area.cut(frame), class_map(masks, area), labels.targets()


def _area(loop: SimulatedLoop, rng: np.random.Generator) -> ScanArea:
    """The whole fan or, as in exported videos, a crop of it."""
    fan = loop.scanner.mask(np.ones((SAMPLES, BEAMS), bool))
    left, top, width, height = cv2.boundingRect(fan.astype(np.uint8))
    side, above, below = rng.uniform(0, [0.22, 0.1, 0.3]) * (rng.random() < 0.6)
    box = Box(
        left + int(side * width),
        top + int(above * height),
        left + width - int(side * width),
        top + height - int(below * height),
    )
    return ScanArea(box, fan[box.slices], background=0, colour_share=0)
