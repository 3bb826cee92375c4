"""MedAug's pairing rules against ImageNet weights and plain MoCo, by a linear probe.

    python -m benchmarks.learning.medaug DATA/lung/clips.csv WORK SIMULATOR_CHECKPOINT

Pretraining and the probe use the patients of folds 0 to 2; the figures are from folds 3 and 4.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.learning.checkpoints import simulator_net
from dicom_node.reading import open_source
from summarizer.loop import Floats
from summarizer.networks.frame_net import FrameNet
from summarizer.training.corpus import Footage, load_footage
from summarizer.training.evaluation.statistics import auroc, spearman
from summarizer.training.evaluation.tables import table
from summarizer.training.fitting import Schedule
from summarizer.training.manifest import read_manifests
from summarizer.training.medaug import LEARNING_RATE, medaug
from summarizer.training.pairing import Pairing

STEPS = 250
DRAWS = 50  # of the labelled tenth
STARTS = {
    "ImageNet weights": None,
    "plain MoCo": Pairing.SAME_FRAME,
    "same loop": Pairing.SAME_LOOP,
    "same side": Pairing.SAME_STUDY_SAME_SIDE,
    "same patient": Pairing.ALL_STUDIES_ALL_SIDES,
    "simulator": None,
}


@torch.inference_mode()
def loop_features(net: FrameNet, footage: Footage) -> Floats:
    frames = torch.from_numpy(footage.frames[::6].copy())
    return np.asarray(net.eval().features(frames)[-1].mean((0, 2, 3)).numpy())


def probe(features: Floats, labels: Floats, taught: list[int], tested: list[int]) -> list[float]:
    ridge = make_pipeline(StandardScaler(), Ridge(alpha=features.shape[1]))
    predicted = ridge.fit(features[taught], labels[taught]).predict(features[tested])
    severity, a_lines, b_lines = zip(labels[tested].T, predicted.T, strict=True)
    return [spearman(*severity), auroc(*a_lines), auroc(*b_lines)]


def main(manifest: Path, work: Path, simulator: Path) -> None:
    clips = [clip for clip in read_manifests([manifest]) if clip.side]
    footage = load_footage(clips, open_source, work / "cache")
    known = [each.clip.labels for each in footage]
    labels = np.array([[each.severity, each.a_lines, each.b_lines] for each in known], np.float32)
    taught = [row for row, each in enumerate(footage) if each.clip.fold < 3]
    tested = [row for row, each in enumerate(footage) if each.clip.fold >= 3]
    rng = np.random.default_rng(0)
    tenths = [rng.choice(taught, len(taught) // 10, replace=False).tolist() for _ in range(DRAWS)]
    rows = []
    for name, rule in STARTS.items():
        net = simulator_net(simulator) if name == "simulator" else FrameNet(imagenet=True)
        if rule:
            checkpoint = work / "medaug" / f"{rule}.safetensors"
            schedule = Schedule(STEPS, LEARNING_RATE)
            medaug(net, [footage[row] for row in taught], rule, schedule, checkpoint)
        features = np.array([loop_features(net, each) for each in footage])
        few = np.nanmean([probe(features, labels, tenth, tested) for tenth in tenths], axis=0)
        rows.append([name, *few, *probe(features, labels, taught, tested)])
    measures = ("severity", "A-lines", "B-lines")
    print(table(["start", *(f"{m}, {s}" for s in ("10%", "100%") for m in measures)], rows))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
