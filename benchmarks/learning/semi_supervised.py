"""Four ways to train the segmenter from few masks and many frames without.

    python -m benchmarks.learning.semi_supervised pleura DATA WORK
    python -m benchmarks.learning.semi_supervised outlines DATA WORK SIMULATOR_CHECKPOINT

`pleura` learns from about 5% of one person's pleural masks and measures on the other person.
`outlines` chooses the shipped method. It starts from the simulator's checkpoint, learns from the
outlines of folds 0 and 1 and measures on fold 2, which leaves folds 3 and 4 untouched.
"""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from benchmarks.learning.checkpoints import simulator_net
from dicom_node.reading import open_source
from summarizer.loop import ArrayLoop, Pixels
from summarizer.networks.frame_net import FrameNet
from summarizer.networks.runner import Runner
from summarizer.results import Finding
from summarizer.training.augment import augmented
from summarizer.training.batches import Drawn, run_parts
from summarizer.training.corpus import load_footage
from summarizer.training.evaluation.masks import outline_overlaps, pleura_frames, pooled_dice
from summarizer.training.evaluation.tables import table
from summarizer.training.examples import Labels
from summarizer.training.fitting import Schedule, fit
from summarizer.training.manifest import Clip, read_manifests
from summarizer.training.outlines import Outlined, as_stills, outlined_frame, read_outlines
from summarizer.training.recipe import Method
from summarizer.training.semi_supervised import SemiSupervision

STEPS = 300
LABELLED, UNLABELLED = 6, 4  # frames a step
OUTLINES = Path(__file__).parents[2] / "recipes" / "outlines.jsonl"


def compare(
    start: Callable[[], FrameNet],
    taught: Sequence[Outlined],
    unmasked: Sequence[Pixels],
    tested: Sequence[Outlined],
    folder: Path,
) -> str:
    rows = []
    for method in Method:
        torch.manual_seed(0)
        net = start().to(memory_format=torch.channels_last)
        learn(SemiSupervision(net, method), taught, unmasked, folder / f"{method}.safetensors")
        counts = outline_overlaps(Runner(net, torch.device("cpu")), tested)
        rows.append([method, *(f"{pooled_dice(each):.3f}" for each in counts.swapaxes(0, 1))])
    sizes = f"{len(taught)} masks, {len(unmasked)} frames without, {len(tested)} measured"
    return f"{table(['method', *Finding], rows)}\n{sizes}"


def learn(
    semi: SemiSupervision, taught: Sequence[Outlined], unmasked: Sequence[Pixels], checkpoint: Path
) -> None:
    stills = as_stills(taught)

    def loss(rng: np.random.Generator, done: float) -> Tensor:
        masked = Drawn.of(stills, LABELLED, rng)
        rows = rng.integers(len(unmasked), size=UNLABELLED)
        drawn = semi.draw([augmented(unmasked[row], rng) for row in rows], rng)
        parts = {"masked": masked.frames, "plain": drawn.frames, "changed": drawn.changed}
        out, _ = run_parts(semi.net, parts, {})
        unsupervised = semi.loss(drawn, out["plain"].masks, out["changed"].masks, done)
        return masked.loss(semi.net, out["masked"], label_weight=0) + unsupervised

    fit(semi, loss, Schedule(STEPS, 2e-3), checkpoint)


def on_pleura(data: Path, work: Path) -> str:
    people: dict[str, list[Outlined]] = {}
    for sequence, image, mask in pleura_frames(data / "pleura"):
        clip = Clip(Path(sequence), sequence.partition("-")[0], 0, Labels())
        loop = ArrayLoop(image[None], frame_rate=1)
        if frame := outlined_frame(clip, loop, 0, {Finding.PLEURAL_LINE: mask}):
            people.setdefault(clip.group, []).append(frame)
    tested, pool = sorted(people.values(), key=len)
    count = round(0.05 * (len(pool) + len(tested)))
    taught = [pool[row] for row in np.random.default_rng(0).choice(len(pool), count, False)]
    unmasked = [each.frame for each in pool]
    return compare(lambda: FrameNet(imagenet=True), taught, unmasked, tested, work / "pleura")


def on_outlines(data: Path, work: Path, checkpoint: Path) -> str:
    clips = [clip for clip in read_manifests([data / "lung" / "clips.csv"]) if clip.fold <= 2]
    outlined = read_outlines(OUTLINES, data / "lung", clips, open_source)
    footage = load_footage([clip for clip in clips if clip.fold < 2], open_source, work / "cache")
    taught, tested = ([e for e in outlined if (e.clip.fold == 2) == is_2] for is_2 in (False, True))
    unmasked = [frame for each in footage for frame in each.frames]
    return compare(lambda: simulator_net(checkpoint), taught, unmasked, tested, work / "outlines")


if __name__ == "__main__":
    experiment = {"pleura": on_pleura, "outlines": on_outlines}[sys.argv[1]]
    print(experiment(*map(Path, sys.argv[2:])))
