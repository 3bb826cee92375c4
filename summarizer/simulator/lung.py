"""One view of the chest: wall, ribs, pleura and whatever lies beneath."""

from dataclasses import dataclass

import numpy as np

from summarizer.loop import Floats, Mask
from summarizer.results import Finding
from summarizer.simulator.beams import ACROSS, DEPTH, bell, edge, ripple, shifted, texture
from summarizer.simulator.scanner import Probe

# The faintest A-line or B-line that counts as visible is this much brighter than its surroundings.
VISIBLE = 0.05


@dataclass(frozen=True)
class Echoes:
    level: Floats
    truth: dict[Finding, Mask]


@dataclass(frozen=True)
class BLine:
    position: float
    half_width: float
    strength: float
    phase: float  # of its flicker


class LungView:
    """A rib space of a given Soldati severity, drawn at random once and then set breathing."""

    def __init__(self, rng: np.random.Generator, probe: Probe, severity: int) -> None:
        self.severity = severity
        self._zoom = rng.uniform(1.2, 2.0) if probe is Probe.LINEAR else rng.uniform(0.7, 1.4)
        self._breath = rng.uniform(1.2, 2.6), rng.uniform(0, 6.3), rng.uniform(0.02, 0.1)
        self._lay_out_chest(rng, probe)
        self._lay_out_aerated_lung(rng)
        self._lay_out_findings(rng)

    def _lay_out_chest(self, rng: np.random.Generator, probe: Probe) -> None:
        linear = probe is Probe.LINEAR
        depth = rng.uniform(0.2, 0.68) if linear else rng.uniform(0.07, 0.36)
        bend = rng.uniform(-0.1, 0.15) if linear else rng.uniform(-0.1, 0.7)
        self._pleura = depth * (
            1 + bend * ACROSS**2 + rng.normal(0, 0.1) * ACROSS + 0.025 * ripple(rng, 30)
        )
        self._centre = float(np.clip(rng.normal(0, 0.22), -0.5, 0.5))
        self._half_space = rng.uniform(0.2, 0.55) if rng.random() < 0.75 else rng.uniform(0.6, 1.1)
        half_rib = rng.uniform(0.12, 0.3) * self._zoom
        period = 2 * (self._half_space + half_rib)
        from_rib = np.abs((ACROSS - self._centre) % period - period / 2)
        self._open = edge(from_rib - half_rib, rng.uniform(0.03, 0.14))
        arc = rng.uniform(0.55, 0.8) + 0.25 * np.minimum(from_rib / half_rib, 1.3) ** 2
        below_rib = DEPTH - self._pleura * arc
        shadow = rng.uniform(0.7, 0.98) * edge(below_rib - 0.015, rng.uniform(0.01, 0.08))
        contact = bell(ACROSS - self._centre / 2, rng.uniform(0.6, 2.5))
        self._light = (1 - shadow * (1 - self._open)) * contact
        fascia = np.maximum(texture(rng, rng.uniform(2, 4), rng.uniform(15, 60)) - 0.6, 0)
        muscle = 0.25 * texture(rng, 14, 60) + 0.22 * texture(rng, 1.6, rng.uniform(3, 8))
        wall = rng.uniform(0.15, 0.45) * (1 + muscle) + rng.uniform(0.05, 0.35) * fascia
        self._wall = shifted(wall, (self._pleura - depth) * DEPTH / depth, 0)
        self._wall += rng.uniform(0, 0.5) * bell(below_rib, 0.01) * (1 - self._open)

    def _lay_out_aerated_lung(self, rng: np.random.Generator) -> None:
        self._thickness = rng.uniform(0.005, 0.011) * self._zoom
        # The pleura is a mirror: it is brightest, and echoes most, where it faces the probe.
        self._facing = bell(ACROSS - self._centre, rng.uniform(0.25, 1.2))
        self._shine = rng.uniform(0.25, 0.9) * (0.4 + 0.6 * self._facing)
        below = np.maximum(DEPTH - self._pleura, 0)
        self._haze = rng.uniform(0.18, 0.65) * np.exp(-below * rng.uniform(0.5, 4))
        self._haze = self._haze * (0.55 + 0.45 * self._facing) * (1 + 0.08 * ripple(rng, 16))
        streaks = rng.uniform(0.03, 0.26) * texture(rng, rng.uniform(1.5, 4), rng.uniform(8, 40))
        self._lung_grain = 1 + streaks + 0.12 * texture(rng, 1.5, 2.5)
        self._a_lines = np.zeros_like(self._haze)
        self._a_truth = np.zeros(self._haze.shape, bool)
        strength = rng.uniform(0.12, 0.5) * (rng.random() < 0.8)
        fade, spread = rng.uniform(0.35, 0.8), rng.uniform(0.9, 1.7)
        for bounce in range(2, 7):
            across = strength * self._facing**1.5 * (1 + 0.2 * ripple(rng, 10))
            shape = bell(DEPTH - bounce * self._pleura, self._thickness * spread)
            self._a_lines += across * shape
            self._a_truth |= (shape > 0.3) & (across * self._light > 1.4 * VISIBLE)
            strength *= fade
        # Harmless look-alikes: echoes of the fasciae between the A-lines, and short comet tails.
        stray = np.maximum(texture(rng, 2.5, 45) - 0.7, 0) * self._facing**2
        comets = np.maximum(ripple(rng, 3) - 1.2, 0) * np.exp(-below / rng.uniform(0.02, 0.1))
        self._haze *= 1 + rng.uniform(0, 0.5) ** 2 * 2 * stray + rng.uniform(0, 0.6) * comets

    def _lay_out_findings(self, rng: np.random.Generator) -> None:
        def somewhere() -> float:
            return self._centre + rng.uniform(-0.7, 0.7) * min(self._half_space, 0.7)

        def b_line(low: float, high: float) -> BLine:
            half_width = rng.uniform(low, high) * self._zoom
            return BLine(somewhere(), half_width, rng.uniform(0.1, 0.48), rng.uniform(0, 6.3))

        thin = (0, rng.integers(1, 4), rng.integers(1, 5), rng.integers(0, 4))[self.severity]
        self._b_lines = [b_line(0.018, 0.05) for _ in range(thin)]
        if self.severity >= 2:
            self._b_lines.append(b_line(0.06, 0.14) if self.severity == 2 else b_line(0.2, 0.5))
        self._b_reach = np.exp(-np.maximum(DEPTH - self._pleura, 0) * rng.uniform(0, 1.6))
        self._roughness = 0.0035 * self.severity * self._zoom * rng.uniform(0.3, 1.3)
        self._swelling = 0.25 * self.severity * rng.random()
        self._bumps = ripple(rng, rng.uniform(3, 8))
        self._pocket = np.zeros_like(ACROSS)
        if rng.random() < [0, 0, 0.45, 0.65][self.severity]:
            large = self.severity == 3
            depth = rng.uniform(0.06, 0.6) if large else rng.uniform(0.03, 0.07) * self._zoom
            half_width = rng.uniform(0.15, 0.8) if large else rng.uniform(0.07, 0.16) * self._zoom
            profile = np.maximum(1 - ((ACROSS - somewhere()) / half_width) ** 2, 0) ** 0.6
            self._pocket = depth * profile * (1 + 0.15 * ripple(rng, 4))
        bronchograms = np.maximum(texture(rng, 3, 3) - 1.7, 0) * rng.uniform(0, 1)
        self._tissue = rng.uniform(0.04, 0.25) * (1 + 0.3 * texture(rng, 2, 2)) + bronchograms
        effusion = rng.uniform(0.1, 0.7) * (rng.random() < 0.35) * (1 + 0.4 * ripple(rng, 30))
        self._fluid = effusion * (self._pocket.max() > 0.2)  # as a share of the pocket's depth

    def echoes(self, seconds: float, *, with_findings: bool = True) -> Echoes:
        speed, phase, reach = self._breath
        slide = float(reach * np.sin(speed * seconds + phase))

        def slid(profile: Floats) -> Floats:
            moved = np.interp(ACROSS - slide, ACROSS[0], profile[0]).astype(np.float32)
            return np.asarray(moved * with_findings)

        bumps, pocket = slid(self._bumps), slid(self._pocket)
        rays = np.zeros_like(ACROSS)
        for line in self._b_lines:
            flicker = 0.85 + 0.15 * float(np.sin(7 * seconds + line.phase))
            offset = (ACROSS - line.position) / line.half_width
            rays = np.maximum(rays, line.strength * flicker * bell(np.abs(offset) ** 1.5, 1))
        rays = slid(rays) * (1 + 0.15 * bumps)
        below_pleura = DEPTH - self._pleura - self._roughness * bumps
        below_air = below_pleura - pocket
        solid = edge(pocket - 0.012, 0.01)
        erased = np.maximum(edge(rays - 0.08, 0.08), solid)  # B-lines erase A-lines

        lung = self._haze * shifted(self._lung_grain, 0, slide) + self._a_lines * (1 - erased)
        lung += (rays + 0.1 * solid) * self._b_reach
        in_chest, in_air = edge(below_pleura, 0.004), edge(below_air, 0.004)
        below_fluid = below_pleura - self._fluid * pocket
        tissue = self._tissue * (0.1 + 0.9 * edge(below_fluid, 0.004))
        level = self._wall * (1 - in_chest) + tissue * (in_chest - in_air) + lung * in_air
        line_shape = bell(
            below_pleura, self._thickness * (1 + 1.2 * rays + self._swelling * with_findings)
        )
        breaks = np.clip(1 + 40 * self._roughness * bumps, 0.2, 1.5)
        level += line_shape * (self._shine * breaks + 0.4 * rays) * self._open * (1 - 0.85 * solid)
        level += 0.35 * solid * bell(below_air, 0.012) * np.maximum(1 + bumps, 0)

        seen = (self._open > 0.5) & (self._light[-1:] > 0.2)
        ray_core = (rays > 0.4 * _local_peak(rays)) & (rays * self._light[-1:] > VISIBLE)
        truth = {
            Finding.PLEURAL_LINE: (np.abs(below_pleura) < self._thickness + 0.006) & (solid < 0.5),
            Finding.A_LINES: self._a_truth & (erased < 0.5),
            Finding.B_LINES: ray_core & (below_air > self._thickness) & (self._b_reach > 0.3),
            Finding.CONSOLIDATION: (below_fluid > 0) & (below_air < 0) & (solid > 0.5),
        }
        return Echoes(level * self._light, {name: mask & seen for name, mask in truth.items()})


def _local_peak(profile: Floats, reach: int = 5) -> Floats:
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(profile[0], reach), 2 * reach + 1)
    return np.asarray(windows.max(axis=1)[None], np.float32)
