"""Simulated loops: a script of what each frame shows, rendered on demand."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import cv2
import numpy as np

from summarizer.loop import Box, Mask, Pixels
from summarizer.results import Finding
from summarizer.simulator.beams import shifted
from summarizer.simulator.lung import Echoes, LungView
from summarizer.simulator.scanner import Probe, Scanner, air


class Condition(Enum):
    SHARP = auto()
    BLURRED = auto()
    LIFTED = auto()
    FROZEN = auto()  # a repeat of the frame before


@dataclass(frozen=True)
class Shot:
    """The truth about one frame."""

    view: LungView
    moment: int  # the frame at which it was acquired; earlier than its own when frozen
    condition: Condition = Condition.SHARP
    with_findings: bool = True

    @property
    def shows_finding(self) -> bool:
        return self.condition is Condition.SHARP and self.with_findings and self.view.severity > 0

    @property
    def is_key(self) -> bool:
        """Sharp and live, and showing its rib space's finding if that has one."""
        return self.shows_finding or (self.condition is Condition.SHARP and not self.view.severity)


@dataclass(frozen=True)
class SimulatedLoop:
    seed: int
    scanner: Scanner
    shots: tuple[Shot, ...]
    frame_rate: float
    region: Box | None = None

    @property
    def frame_count(self) -> int:
        return len(self.shots)

    def grey(self, indices: Sequence[int]) -> Iterator[Pixels]:
        for shot in (self.shots[index] for index in indices):
            noise = np.random.default_rng([self.seed, shot.moment])
            yield self.scanner.picture(self._echoes(shot).level, noise)

    def rgb(self, indices: Sequence[int]) -> Iterator[Pixels]:
        return (np.dstack([frame] * 3) for frame in self.grey(indices))

    def masks(self, index: int) -> dict[Finding, Mask]:
        truth = self._echoes(self.shots[index]).truth
        return {finding: self.scanner.mask(mask) for finding, mask in truth.items() if mask.any()}

    def _echoes(self, shot: Shot) -> Echoes:
        if shot.condition is Condition.LIFTED:
            return Echoes(air(np.random.default_rng(self.seed)), {})
        seconds = shot.moment / self.frame_rate
        echoes = shot.view.echoes(seconds, with_findings=shot.with_findings)
        if shot.condition is Condition.BLURRED:
            swept = shifted(echoes.level, 0, 0.3 * float(np.sin(9 * seconds)))
            return Echoes(np.asarray(cv2.blur(swept, (21, 17)), np.float32), {})
        return echoes


def simulate(
    seed: int,
    *,
    seconds: float = 4.0,
    frame_rate: float = 30.0,
    size: tuple[int, int] = (600, 800),
    severity: int | None = None,
    probe: Probe | None = Probe.CONVEX,
) -> SimulatedLoop:
    """A probe held still over one rib space. What is None is drawn from the seed."""
    rng = np.random.default_rng(seed)
    scanner = Scanner.random(rng, size, probe)
    view = LungView(rng, scanner.probe, int(rng.integers(4)) if severity is None else severity)
    shots = tuple(Shot(view, moment) for moment in range(max(1, round(seconds * frame_rate))))
    return SimulatedLoop(seed, scanner, shots, frame_rate)


def simulate_sweep(
    seed: int, *, seconds: float, frame_rate: float = 30.0, size: tuple[int, int] = (600, 800)
) -> SimulatedLoop:
    """A probe moved over several rib spaces, with brief and lasting findings and with mishaps."""
    rng = np.random.default_rng(seed)
    scanner = Scanner.random(rng, size)
    shots: list[Shot] = []

    def film(view: LungView, low: float, high: float, condition: Condition, shown: bool) -> None:
        start = len(shots)
        for moment in range(start, start + int(np.ceil(rng.uniform(low, high) * frame_rate))):
            acquired = start - 1 if condition is Condition.FROZEN else moment
            shots.append(Shot(view, acquired, condition, shown))

    while len(shots) < seconds * frame_rate:
        view = LungView(rng, scanner.probe, int(rng.choice(4, p=[0.4, 0.25, 0.2, 0.15])))
        brief = view.severity > 0 and rng.random() < 0.55
        film(view, 1, 4, Condition.SHARP, not brief)
        if brief:
            film(view, 0.3, 0.8, Condition.SHARP, True)
        film(view, 1, 3, Condition.SHARP, not brief)
        mishap = (Condition.BLURRED, Condition.LIFTED, Condition.FROZEN)[rng.integers(3)]
        film(view, 0.4, 2, mishap, not brief)
    return SimulatedLoop(seed, scanner, tuple(shots[: round(seconds * frame_rate)]), frame_rate)
