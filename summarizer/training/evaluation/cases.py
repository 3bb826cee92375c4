"""Long loops whose truth is known for every frame: simulated, or spliced from real loops."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from summarizer.analyser import Analyser
from summarizer.loop import ArrayLoop, Loop, Mask, Pixels
from summarizer.observations import Observations
from summarizer.scan_area import find_scan_area
from summarizer.simulator import Condition, simulate_sweep
from summarizer.simulator.scanner import air
from summarizer.training.corpus import Opener, opened
from summarizer.training.fitting import progress
from summarizer.training.manifest import Clip
from summarizer.training.reinforce import back_and_forth

SIMULATED_FOLD = -1  # no model learnt from these scenes, so the final one is measured
_SHORTEST_FINDING_SECONDS = 0.3
_HOST_SECONDS, _NEEDLE_SECONDS = 20, 0.5
_SPLICED_RATE = 25


@dataclass(frozen=True)
class Case:
    kind: str  # simulated, sweep, needle or control
    fold: int
    seen: Observations
    stretches: list[range]  # that the summary should reach: findings, zones, or the insert
    wanted: Mask  # frames that are key by the truth, or from a zone of severity ≥ 2
    junk: Mask  # lifted-probe frames and frozen repeats


def simulated_cases(analyser: Analyser, seeds: range) -> Iterator[Case]:
    for seed in progress(seeds, "simulated loops"):
        seconds = np.random.default_rng([seed, 2]).uniform(5, 60)
        loop = simulate_sweep(seed, seconds=seconds, size=(256, 320))
        shown = [shot.view if shot.shows_finding else None for shot in loop.shots]
        shortest = _SHORTEST_FINDING_SECONDS * loop.frame_rate
        findings = [stretch for stretch in _stretches(shown) if len(stretch) >= shortest]
        key = np.array([shot.is_key for shot in loop.shots])
        junk = np.array([s.condition in (Condition.LIFTED, Condition.FROZEN) for s in loop.shots])
        yield Case("simulated", SIMULATED_FOLD, _observed(analyser, loop), findings, key, junk)


def real_cases(
    clips: Sequence[Clip], analysers: Mapping[int, Analyser], open_loop: Opener
) -> Iterator[Case]:
    """From the loops that have a zone and a severity, which must share one scanner and size."""
    for fold, analyser in analysers.items():
        rng = np.random.default_rng(fold)
        films = {}
        for clip in clips:
            if clip.fold == fold and clip.side and clip.labels.severity is not None:
                with opened(clip, open_loop) as loop:
                    films[clip] = list(loop.grey(range(loop.frame_count)))
        for patient in progress(sorted({clip.group for clip in films}), f"sweeps of fold {fold}"):
            yield _sweep({c: f for c, f in films.items() if c.group == patient}, analyser, rng)
        normal = [film for clip, film in films.items() if clip.labels.severity == 0]
        severe = [film for clip, film in films.items() if _is_severe(clip)]
        for film in progress(severe if len(normal) > 1 else [], f"needles of fold {fold}"):
            host, other = (normal[row] for row in rng.choice(len(normal), 2, replace=False))
            at = int(rng.integers(_SPLICED_RATE, (_HOST_SECONDS - 1) * _SPLICED_RATE))
            for kind, insert in (("needle", film), ("control", other)):
                yield _needle(kind, fold, host, insert, at, analyser)


def _sweep(
    films: Mapping[Clip, list[Pixels]], analyser: Analyser, rng: np.random.Generator
) -> Case:
    frames: list[Pixels] = []
    zones: list[Clip | None] = []
    for clip, film in films.items():
        gap = int(rng.uniform(0.5, 1.5) * _SPLICED_RATE)
        frames += film + ([film[-1]] * gap if rng.random() < 0.5 else _lifted(film[-1], gap, rng))
        zones += [clip] * len(film) + [None] * gap
    seen = _observed(analyser, ArrayLoop(np.array(frames), _SPLICED_RATE))
    severe = np.array([bool(zone and _is_severe(zone)) for zone in zones])
    junk = np.array([zone is None for zone in zones])
    return Case("sweep", next(iter(films)).fold, seen, _stretches(zones), severe, junk)


def _needle(
    kind: str, fold: int, host: list[Pixels], insert: list[Pixels], at: int, analyser: Analyser
) -> Case:
    frames = [host[index] for index in back_and_forth(len(host), 0, _HOST_SECONDS * _SPLICED_RATE)]
    length = int(np.ceil(_NEEDLE_SECONDS * _SPLICED_RATE))
    frames[at:at] = [insert[i] for i in back_and_forth(len(insert), len(insert) // 2, length)]
    seen = _observed(analyser, ArrayLoop(np.array(frames), _SPLICED_RATE))
    wanted = np.isin(np.arange(len(frames)), range(at, at + length))
    return Case(kind, fold, seen, [range(at, at + length)], wanted, np.zeros_like(wanted))


def _lifted(like: Pixels, count: int, rng: np.random.Generator) -> list[Pixels]:
    rings = cv2.resize(air(rng), like.shape[::-1]) * 200 + 2
    noisy = (rings * rng.uniform(0.8, 1.2, like.shape) * (like > 3) for _ in range(count))
    return [np.clip(frame, 0, 255).astype(np.uint8) for frame in noisy]


def _is_severe(clip: Clip) -> bool:
    return (clip.labels.severity or 0) >= 2


def _stretches(owners: Sequence[object]) -> list[range]:
    """The runs of frames that have one and the same owner, other than None."""
    stretches, start = [], 0
    for owner, frames in itertools.groupby(owners):
        stretch = range(start, start := start + len(list(frames)))
        stretches += [stretch] * (owner is not None)
    return stretches


def _observed(analyser: Analyser, loop: Loop) -> Observations:
    area = find_scan_area(loop)
    if area is None:
        raise ValueError("a benchmark loop shows no scan")
    return analyser.observe(loop, area)
