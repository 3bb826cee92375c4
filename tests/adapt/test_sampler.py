import numpy as np
import pytest

from benchmarks.adaptation import curves
from summarizer.training.active.classifiers import Learner
from summarizer.training.active.sampler import SAMPLERS, densest, least_correlated
from summarizer.training.examples import Labels
from summarizer.training.manifest import Clip


def bands(count, grades):
    """Points whose grade rises in steps along their first axis, and their gap to the next step."""
    rng = np.random.default_rng(0)
    along = rng.uniform(0, grades, count)
    points = np.column_stack([along - grades / 2, rng.normal(0, 0.05, (count, 3))])
    gaps = np.abs(along[:, None] - np.arange(1, grades)).min(axis=1)
    return points.astype(np.float32), np.floor(along).astype(np.float32), gaps


@pytest.mark.parametrize("grade_count", [2, 3])
@pytest.mark.parametrize("name", ["svm-bvsb", "svm-dist", "perceptron-bvsb", "perceptron-dist"])
def test_the_grades_are_learnt_and_the_doubt_lies_at_their_boundaries(name, grade_count):
    points, grades, gaps = bands(300, grade_count)
    sampler = SAMPLERS[name]
    classifier = sampler.teach(points, np.where(np.arange(300) < 90, grades, np.nan))
    chances = classifier.chances(points)
    assert chances.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert (classifier.grades[chances.argmax(axis=1)] == grades).mean() > 0.9
    assert gaps[sampler.ranked(points, classifier, None)[:15]].max() < 0.15


@pytest.mark.parametrize("known", [[], [2], [2, 2], [0, 3], [0, 0, 0, 1]])
def test_every_sampler_fills_a_batch_from_the_fewest_labels(known):
    points = bands(40, 3)[0]
    grades = np.array(known + [np.nan] * (40 - len(known)), np.float32)
    for sampler in SAMPLERS.values():
        ranked = sampler.ranked(points, sampler.teach(points, grades), np.random.default_rng(0))
        batch = sampler.batch(points, iter(ranked), 5)
        assert len(set(batch)) == 5
        assert set(batch) <= set(ranked[:15])


def test_corr_takes_one_from_each_cluster_and_id_shuns_the_outlier():
    rng = np.random.default_rng(0)
    clustered = np.repeat(rng.normal(size=(4, 30)), 5, axis=0) + rng.normal(0, 0.05, (20, 30))
    assert {row // 5 for row in least_correlated(clustered, 4)} == {0, 1, 2, 3}
    pool = rng.normal(0, 0.1, (50, 30))
    assert list(densest(np.array([pool[0] + 1, pool[1], pool[2] - 1]), pool, 1)) == [1]


def test_components_are_as_many_as_the_method_says_or_as_there_are_loops():
    features = np.random.default_rng(0).normal(size=(120, 384))
    assert [learner.project(features).shape[1] for learner in Learner] == [36, 96]
    assert Learner.SVM.project(features[:1]).tolist() == [[0]]


def test_the_benchmark_chooses_and_reports_on_different_patients():
    clips = [Clip(None, f"p{n // 3}", n // 3 % 5, Labels()) for n in range(150)]
    groups = np.array([clip.group for clip in clips])
    choosing, reporting = (
        {group for split in splits for group in groups[curves.tested_rows(clips, split)]}
        for splits in (curves.CHOOSING, curves.REPORTING)
    )
    assert len(choosing) == 20
    assert not choosing & reporting


def test_the_benchmark_sees_a_gain_where_there_is_one():
    points, grades, _ = bands(600, 4)
    task = curves.Task("bands", "accuracy", range(12, 37, 8), curves.TASKS[1].score, None)
    splits = list(enumerate(np.arange(600) % 3 == np.c_[:3]))
    random, bvsb = (
        np.array([curves.curve(task, sampler, points, grades, rows, n) for n, rows in splits])
        for sampler in (SAMPLERS["svm-random"], SAMPLERS["svm-bvsb"])
    )
    assert np.array_equal(random[:, 0], bvsb[:, 0])
    assert bvsb[:, -1].mean() > random[:, -1].mean()


def test_the_area_is_the_mean_height_and_the_target_is_a_share_of_the_all_labels_figure():
    task = curves.Task("", "", range(10, 31, 10), None, None)
    assert curves.areas(np.array([[0.2, 0.4, 0.8, 0.9]])) == pytest.approx([0.45])
    assert curves.labels_needed(task, np.array([[0.2, 0.46, 0.8, 0.5]])) == "20"
    assert curves.labels_needed(task, np.array([[0.2, 0.4, 0.8, 0.9]])) == "over 30"
