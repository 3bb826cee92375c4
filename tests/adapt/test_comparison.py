import numpy as np
import pytest

from dicom_node.adapt.comparison import Outcome, compare_scores, verdict
from summarizer.results import Scores, Verdict
from summarizer.training.evaluation.scores import Scored
from summarizer.training.examples import Labels
from summarizer.training.manifest import Clip


def model(noise, *, patients=12, refused=0, seed=0):
    """Scores of four loops a patient, one of each severity."""
    rng = np.random.default_rng(seed)
    scored = []
    for number in range(4 * patients):
        clip = Clip(None, str(number // 4), 0, Labels(lung=True, severity=number % 4))
        scores = Scores(Verdict.INDETERMINATE, 0.5, number % 4 + rng.normal(0, noise), 0, 0, 0)
        scored.append(Scored(clip, None if number // 4 < refused else scores))
    return scored


@pytest.mark.parametrize(
    ("current", "new", "outcome", "words"),
    [
        (model(4), model(0.3), Outcome.BETTER, "is better"),
        (model(1, refused=12), model(0.3), Outcome.BETTER, "is better"),
        (model(1.1), model(1, seed=1), Outcome.NOT_BETTER, "is not better"),
        (model(0.3), model(4), Outcome.WORSE, "worse in severity"),
        (model(30), model(0.1, refused=4), Outcome.WORSE, "worse in lung loops scored"),
        (model(4, patients=7), model(0.3, patients=7), Outcome.TOO_FEW, "too few"),
        (model(4)[::4] * 2, model(0.3)[::4] * 2, Outcome.TOO_FEW, "too few"),
        ([], [], Outcome.TOO_FEW, "too few"),
    ],
)
def test_the_verdict_claims_no_more_than_the_labels_show(current, new, outcome, words):
    found, sentence = verdict(list(compare_scores(current, new)))
    assert found is outcome
    assert words in sentence
