from dataclasses import replace

import numpy as np
import pytest
import torch

from dicom_node.reading import open_source
from summarizer.analyser import Analyser
from summarizer.loop import ArrayLoop
from summarizer.results import Finding, Status, Verdict
from summarizer.simulator import Condition, simulate, simulate_sweep
from summarizer.training.evaluation.masks import dice

SIZE = (300, 400)


def pixels(loop):
    return np.array(list(loop.grey(range(loop.frame_count))))


def test_simulated_severity_is_ranked_and_its_masks_are_found(analyser):
    loops = [simulate(3, seconds=1, size=SIZE, severity=severity) for severity in (0, 1, 3)]
    healthy, mild, severe = (analyser.analyse(loop).summary for loop in loops)
    assert healthy.scores.severity < mild.scores.severity < severe.scores.severity
    assert (healthy.scores.verdict, severe.scores.verdict) == (Verdict.NORMAL, Verdict.ABNORMAL)
    assert healthy.scores.b_line_count == 0 < mild.scores.b_line_count
    truth = loops[1].masks(mild.worst.index)
    for finding in (Finding.PLEURAL_LINE, Finding.B_LINES):
        drawn = mild.masks(mild.worst)[finding]
        assert dice(drawn, truth[finding][mild.scan_box.slices]) > 0.6
        assert not (drawn & ~mild.scan_mask).any()


def test_a_brief_finding_is_kept_and_raises_the_score(analyser):
    loop = simulate(3, seconds=12, size=SIZE, severity=2)

    def showing(frames):
        shots = [replace(shot, with_findings=shot.moment in frames) for shot in loop.shots]
        return analyser.analyse(replace(loop, shots=tuple(shots))).summary

    plain, brief = showing(range(0)), showing(range(200, 212))
    assert brief.worst.index in range(200, 212)
    assert brief.scores.abnormal > plain.scores.abnormal + 0.3


def test_a_sweeps_summary_holds_no_lifted_or_frozen_frame(analyser):
    loop = simulate_sweep(1, seconds=30, size=SIZE)
    junk = {Condition.LIFTED, Condition.FROZEN}
    assert junk <= {shot.condition for shot in loop.shots}
    kept = analyser.analyse(loop).summary.key_frames
    assert not junk & {loop.shots[frame.index].condition for frame in kept}


def test_what_cannot_be_scored_says_why(analyser):
    loop = simulate(3, seconds=1, size=SIZE)
    lifted = tuple(replace(shot, condition=Condition.LIFTED) for shot in loop.shots)
    first = pixels(loop)[:1]
    for other, status in [
        (ArrayLoop(first, 30), Status.NOT_A_LOOP),
        (ArrayLoop(first.repeat(60, axis=0), 30), Status.NOT_ASSESSABLE),
        (ArrayLoop(np.zeros((9, 64, 64), np.uint8), 30), Status.NOT_LUNG),
        (replace(loop, shots=lifted), Status.NOT_LUNG),
    ]:
        analysis = analyser.analyse(other)
        assert (analysis.status, analysis.summary) == (status, None)
        assert analysis.reason


@pytest.mark.parametrize("name", ["clarius-ocular-short.mp4", "sonosite-anon-eye1-video.mp4"])
def test_an_eye_gets_no_score(analyser, shared_data, name):
    with open_source(shared_data / "not-lung" / "eye" / name) as loop:
        assert analyser.analyse(loop).status is Status.NOT_LUNG


def test_a_real_lung_on_a_whole_screen_is_scored(analyser, shared_data):
    with open_source(shared_data / "linear" / "loop.mp4") as loop:
        assert analyser.analyse(loop).status is Status.ANALYSED


NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=[pytest.mark.gpu, NO_GPU])])
def test_the_fast_path_agrees_with_float32(analyser, shared_data, device):
    fast = Analyser(analyser.bundle, device)
    reference = Analyser(analyser.bundle, "cpu", reference=True)
    for path in sorted((shared_data / "lung" / "blues").iterdir())[::40]:
        with open_source(path) as source:
            loop = ArrayLoop(pixels(source), source.frame_rate)
        ours, exact = (each.analyse(loop).summary.scores for each in (fast, reference))
        for name in ("abnormal", "a_lines", "b_lines"):
            assert getattr(ours, name) == pytest.approx(getattr(exact, name), abs=0.02)
        frames = np.array([cut[::2, ::2][:128, 24:152] for cut in loop.frames[::10]])
        ours, exact = (each.runner.segment(frames).argmax(axis=1) for each in (fast, reference))
        assert 2 * ((ours == exact) & (exact > 0)).sum() >= 0.97 * (
            (ours > 0).sum() + (exact > 0).sum()
        )


@pytest.mark.gpu
@NO_GPU
def test_running_out_of_gpu_memory_shrinks_the_batch_and_loses_nothing(analyser):
    runner = Analyser(analyser.bundle, "cuda").runner
    frames = np.random.default_rng(0).integers(0, 255, (600, 128, 128), dtype=np.uint8)
    expected, _ = runner.describe(frames)
    torch.cuda.empty_cache()
    total = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 2**27) / total)
    try:
        logits, _ = runner.describe(frames)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert runner.batch_size < 512
    assert logits == pytest.approx(expected, abs=0.1)
