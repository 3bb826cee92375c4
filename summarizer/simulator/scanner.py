"""The probe and the machine: from echoes in beam space to a screen."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import cv2
import numpy as np

from summarizer.loop import Floats, Mask, Pixels
from summarizer.simulator.beams import BEAMS, DEPTH, SAMPLES, bell, texture


class Probe(StrEnum):
    CONVEX = "convex"
    PHASED = "phased"
    LINEAR = "linear"


@dataclass(frozen=True)
class Scanner:
    probe: Probe
    size: tuple[int, int]  # of the screen: rows, columns
    half_angle: float  # of the fan, in radians
    radius: float  # of the probe's face, in scan depths
    gain: float
    gamma: float
    attenuation: float
    speckle: float
    grain: tuple[float, float]
    beam_width: float  # in beams, at the bottom of the scan

    @classmethod
    def random(
        cls, rng: np.random.Generator, size: tuple[int, int], probe: Probe | None = None
    ) -> "Scanner":
        probe = probe or list(Probe)[rng.choice(3, p=[0.62, 0.18, 0.2])]
        half_angle, radius = {
            Probe.CONVEX: (rng.uniform(0.42, 0.62), rng.uniform(0.25, 0.7)),
            Probe.PHASED: (rng.uniform(0.55, 0.78), rng.uniform(0.01, 0.08)),
            # A fan whose apex is far away has parallel beams.
            Probe.LINEAR: (rng.uniform(0.003, 0.006), 100.0),
        }[probe]
        return cls(
            probe,
            size,
            half_angle,
            radius,
            gain=rng.uniform(0.6, 1.25),
            gamma=rng.uniform(0.75, 1.35),
            attenuation=rng.uniform(0, 1.6),
            speckle=rng.uniform(0.05, 0.22),
            grain=(rng.uniform(1, 2), rng.uniform(1, 3)),
            beam_width=rng.uniform(0.5, 3.5),
        )

    def picture(self, echoes: Floats, rng: np.random.Generator) -> Pixels:
        """The screen that shows `echoes`, with this frame's own speckle and noise."""
        unfocused = cv2.GaussianBlur(echoes, (0, 0), self.beam_width, sigmaY=self.beam_width / 3)
        echoes = echoes + (unfocused - echoes) * (0.4 + 0.6 * DEPTH)
        noise = texture(rng, *self.grain)
        level = echoes * np.exp(-self.attenuation * DEPTH) * (1 + self.speckle * noise)
        level = np.maximum(self.gain * level + 0.012 + 0.006 * noise, 1e-4) ** self.gamma
        beams = (255 * np.tanh(level)).astype(np.uint8)
        return np.maximum(self._scan_converted(beams), self._furniture)

    def mask(self, truth: Mask) -> Mask:
        return self._scan_converted(truth * np.uint8(255)) > 127

    def _scan_converted(self, beams: Pixels) -> Pixels:
        return np.asarray(cv2.remap(beams, *self._lookup, cv2.INTER_LINEAR), np.uint8)

    @cached_property
    def _lookup(self) -> tuple[Floats, Floats]:
        """The beam and the sample that each screen pixel shows."""
        rows, columns = self.size
        top = self.radius * np.cos(self.half_angle)
        width = 2 * (self.radius + 1) * np.sin(self.half_angle)
        scale = min(0.84 * rows / (self.radius + 1 - top), 0.84 * columns / width)
        y = (np.arange(rows)[:, None] - 0.11 * rows) / scale + top
        x = (np.arange(columns)[None, :] - columns / 2) / scale
        beam = (np.arctan2(x, y) / self.half_angle + 1) * (BEAMS - 1) / 2
        sample = (np.hypot(x, y) - self.radius) * (SAMPLES - 1)
        return beam.astype(np.float32), sample.astype(np.float32)

    @cached_property
    def _furniture(self) -> Pixels:
        """A banner, a grey bar and depth marks, as real screens have."""
        rows, columns = self.size
        screen = np.zeros(self.size, np.uint8)
        screen[: rows // 16] = 40
        title = f"SIMULATED   Lung   {self.probe.title()}"
        cv2.putText(screen, title, (columns // 50, rows // 23), 0, rows / 1100, (220,))
        bar = np.linspace(255, 0, rows // 3)[:, None]
        screen[rows // 8 : rows // 8 + len(bar), columns // 70 : columns // 35] = bar
        screen[rows // 9 :: max(1, rows // 12), -columns // 35 : -columns // 70] = 200
        return screen


def air(rng: np.random.Generator) -> Floats:
    """What a lifted probe shows: the ringing of its own lens, and nothing below."""
    rings = 0.55 + 0.45 * np.cos(DEPTH * rng.uniform(150, 450))
    lens = rng.uniform(0.1, 0.9) * rings * bell(DEPTH, rng.uniform(0.02, 0.2))
    return np.asarray(lens * (1 + 0.12 * texture(rng, 5, 12)), np.float32)
