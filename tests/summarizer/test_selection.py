import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from summarizer.loop import ArrayLoop
from summarizer.networks.frame_net import QUALITY, SEVERITY, Head
from summarizer.networks.policy import LOGIT_BOUND
from summarizer.observations import Observations
from summarizer.results import Budget, Status, Verdict
from summarizer.sampling import sampled_indices
from summarizer.scoring import Calibration, pooled_logits, refusal, worst_step
from summarizer.selection import Candidates, select
from summarizer.training.rewards import Rewards


def observations(frames, rate=30.0, scenes=1):
    """A healthy, sharp loop that shows `scenes` unlike views in turn."""
    stride = sampled_indices(ArrayLoop(np.empty((frames, 0, 0)), rate)).step
    steps = -(-frames // stride)
    rng = np.random.default_rng(frames)
    logits = rng.normal(-3, 0.1, (steps, len(Head))).astype(np.float32)
    logits[:, Head.LUNG :] = 5
    latents = rng.normal(size=(scenes, 3, 128))[np.arange(steps) * scenes // steps]
    latents += rng.normal(0, 0.05, latents.shape)
    latents /= np.linalg.norm(latents, axis=2, keepdims=True)
    pictures = list(rng.integers(0, 255, (steps, 32, 32), dtype=np.uint8))
    return Observations(frames, rate, stride, pictures, logits, latents.astype(np.float32))


def summary(seen, keep=None, budget=None):
    keep = np.zeros(len(seen.logits), np.float32) if keep is None else keep
    return select(Candidates.of(seen, budget or Budget()), keep)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(2, 3000), st.sampled_from([1, 7.5, 15, 25, 30, 60, 200]), st.integers(1, 100))
def test_summaries_are_whole_runs_within_the_budget_and_hold_the_worst_frame(frames, rate, percent):
    seen = observations(frames, rate)
    kept = summary(seen, budget=Budget(percent))
    run = min(frames, max(5, round(rate / 4)))
    assert kept == sorted(set(kept))
    assert set(kept) <= set(range(frames))
    assert run <= len(kept) <= max(run, min(frames * percent / 100, 360))
    assert all(
        len(each) % run == 0 for each in np.split(kept, np.flatnonzero(np.diff(kept) > 1) + 1)
    )
    assert worst_step(seen) * seen.stride in kept


def test_the_last_frame_can_be_kept():
    seen = observations(101)
    seen.logits[-1, SEVERITY] = 9
    assert 100 in summary(seen)


def test_every_view_appears_however_much_the_policy_prefers_one():
    keep = np.full(450, -LOGIT_BOUND, np.float32)
    keep[:75] = LOGIT_BOUND
    views = [frame // 150 for frame in summary(observations(900, scenes=6), keep)]
    assert set(views) == set(range(6))
    assert views.count(0) > 2 * views.count(1)


def test_each_placement_of_the_probe_appears_even_if_all_look_alike():
    seen = observations(900)
    seen.logits[140:150, QUALITY] = seen.logits[290:300, QUALITY] = -5
    keep = np.where(np.arange(450) < 140, LOGIT_BOUND, -LOGIT_BOUND).astype(np.float32)
    assert {frame // 300 for frame in summary(seen, keep)} == {0, 1, 2}


def test_poor_and_frozen_frames_are_neither_kept_nor_scored():
    seen = observations(600)
    seen.logits[:100, QUALITY] = -5
    seen.logits[:100, SEVERITY] = 9
    seen.frames[200:] = [seen.frames[199]] * 100
    assert set(summary(seen, np.ones(300, np.float32))) <= set(range(199, 400))
    assert pooled_logits(seen)[Head.ABNORMAL] < -2.5


def test_a_stretch_of_another_organ_does_not_drive_the_score():
    seen = observations(300)
    seen.logits[100:, Head.LUNG] = -6
    seen.logits[100:, SEVERITY] = 4
    assert refusal(seen) is None
    assert pooled_logits(seen)[Head.ABNORMAL] < -2.5
    assert worst_step(seen) < 100


def test_a_brief_finding_raises_the_score_of_a_long_loop_as_much_as_of_a_short_one():
    pooled = []
    for frames in (300, 9000):
        seen = observations(frames)
        seen.logits[70:76, SEVERITY] = 4
        pooled.append(pooled_logits(seen)[Head.ABNORMAL])
    assert pooled == pytest.approx([2.5, 2.5], abs=0.2)


def test_a_loop_of_only_poor_frames_is_not_assessable():
    seen = observations(90)
    seen.logits[:, QUALITY] = -5
    assert refusal(seen)[0] is Status.NOT_ASSESSABLE
    assert refusal(observations(2)) is None


@pytest.mark.parametrize(
    ("logit", "verdict"), [(-3, Verdict.NORMAL), (0, Verdict.INDETERMINATE), (3, Verdict.ABNORMAL)]
)
def test_verdicts_and_a_severity_that_never_outruns_abnormal(logit, verdict):
    scores = Calibration().scores(np.array([logit, 9, 9, 0, 0], np.float32), 0)
    assert scores.verdict is verdict
    assert scores.severity == pytest.approx(3 * scores.abnormal)


def test_each_reward_prefers_what_it_should():
    seen = observations(60, scenes=2)
    seen.frames[:15] = [seen.frames[0] + np.uint8(step % 2) for step in range(15)]
    seen.logits[15:, SEVERITY] = 3
    rewards = Rewards(seen, Candidates.of(seen, Budget()))
    one_view, both_views = np.array([[0, 6]]), np.array([[2, 18]])
    for reward in (rewards.clsf, rewards.ssim, rewards.rep, rewards.div):
        assert reward(both_views) > reward(one_view) + 0.3
