import math
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch.nn.functional import one_hot

from summarizer.networks.frame_net import Head
from summarizer.training.augment import random_view, warp
from summarizer.training.calibrating import calibrate
from summarizer.training.evaluation.statistics import auroc, calibration_error, interval
from summarizer.training.examples import Labels
from summarizer.training.fitting import Schedule, fit
from summarizer.training.manifest import Clip
from summarizer.training.medaug import info_nce
from summarizer.training.pairing import Pairing
from summarizer.training.semi_supervised import moved, mutual_information

# A name is the patient, the study, the side and the loop.
NAMES = ["a1L1", "a1L2", "a1R1", "a2L1", "a2R1", "b1L1"]
CLIPS = [Clip(Path(name), name[0], 0, Labels(), study=name[1], side=name[2]) for name in NAMES]


@pytest.mark.parametrize(
    ("rule", "partners"),
    [
        ("same-loop", "a1L1"),
        ("same-study-same-side", "a1L1 a1L2"),
        ("same-study-distinct-sides", "a1R1"),
        ("same-study-all-sides", "a1L1 a1L2 a1R1"),
        ("distinct-studies-same-side", "a2L1"),
        ("distinct-studies-distinct-sides", "a2R1"),
        ("distinct-studies-all-sides", "a2L1 a2R1"),
        ("all-studies-same-side", "a1L1 a1L2 a2L1"),
        ("all-studies-distinct-sides", "a1R1 a2R1"),
        ("all-studies-all-sides", "a1L1 a1L2 a1R1 a2L1 a2R1"),
    ],
)
def test_pairing_rules(rule, partners):
    assert [c.path.name for c in CLIPS if Pairing(rule).pairs(CLIPS[0], c)] == partners.split()


def test_an_unknown_side_is_neither_the_same_nor_distinct():
    unknown = Clip(Path("x"), "a", 0, Labels(), study="1")
    assert not Pairing.SAME_STUDY_SAME_SIDE.pairs(unknown, unknown)
    assert not Pairing.SAME_STUDY_DISTINCT_SIDES.pairs(unknown, CLIPS[0])


def test_info_nce_is_log_n_when_every_key_looks_alike():
    same = torch.ones(1, 1)
    assert info_nce(same, same, same.repeat(7, 1)).item() == pytest.approx(math.log(8))


def test_mutual_information_of_equal_and_of_independent_maps():
    classes = torch.randint(4, (2, 8, 64, 64), generator=torch.Generator().manual_seed(0))
    first, second = one_hot(classes).movedim(-1, 2).float()
    assert mutual_information(first, first, shift=0).item() == pytest.approx(math.log(4), abs=0.01)
    assert mutual_information(first, second).item() == pytest.approx(0, abs=0.01)
    # Of the nine shifts, only one lines this pair up.
    shifted = mutual_information(first, first.roll(1, dims=3)).item()
    assert shifted == pytest.approx(math.log(4) / 9, abs=0.01)


def test_predictions_move_exactly_as_their_frames_do():
    image = np.random.default_rng(0).integers(0, 255, (128, 128), dtype=np.uint8)
    view = random_view(np.random.default_rng(1))
    result = moved(torch.from_numpy(image).float()[None, None], [view])[0, 0].numpy()
    assert np.abs(result - warp(image, view)).mean() < 1.5


def test_an_interrupted_fit_resumes_to_the_same_weights(tmp_path):
    def weights(checkpoint, stop_at=None):
        torch.manual_seed(0)
        module = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Linear(4, 1))
        steps = []

        def loss(rng, done):
            if done == stop_at:
                raise KeyboardInterrupt
            steps.append(done)
            return module(torch.tensor(rng.normal(size=(8, 4))).float()).square().mean()

        fit(module, loss, Schedule(10, 0.1), tmp_path / checkpoint, checkpoint_seconds=0)
        return module[1].weight.tolist(), len(steps)

    whole, _ = weights("whole")
    with pytest.raises(KeyboardInterrupt):
        weights("cut", stop_at=0.6)
    assert weights("cut") == (whole, 4)


def test_calibration_undoes_overconfidence_and_rarely_calls_a_severe_loop_normal():
    rng = np.random.default_rng(0)
    truth = rng.normal(0, 2, (4000, 1)) - np.arange(len(Head))
    targets = (truth + rng.logistic(size=(4000, 1)) > 0).astype(np.float32)
    calibration = calibrate(3 * truth[:2000] + 2, targets[:2000])
    abnormal = calibration.probabilities(3 * truth[2000:] + 2)[:, Head.ABNORMAL]
    assert calibration.slopes[0] == pytest.approx(1 / 3, abs=0.04)
    assert calibration_error(targets[2000:, Head.ABNORMAL], abnormal) < 0.04
    severe = abnormal[targets[2000:, Head.SEVERITY_2] == 1]
    assert (severe < calibration.normal_below).mean() == pytest.approx(0.04, abs=0.02)


def test_auroc_with_ties_and_intervals_that_resample_patients():
    rng = np.random.default_rng(0)
    truth, predicted = rng.integers(2, size=200), rng.integers(5, size=200)
    assert auroc(truth, predicted) == pytest.approx(roc_auc_score(truth, predicted))
    values = rng.normal(size=10).repeat(20)
    by_patient, by_loop = (interval(np.mean, g, values) for g in (values, np.arange(200)))
    assert by_patient.high - by_patient.low > 3 * (by_loop.high - by_loop.low)
