"""Views that are not lung, so that the model learns when to give no score."""

import numpy as np

from summarizer.loop import Floats
from summarizer.simulator.beams import ACROSS, DEPTH, bell, edge, ripple, shifted, texture
from summarizer.simulator.scanner import Probe


def other_organ(rng: np.random.Generator, probe: Probe) -> Floats:
    """Echoes of tissue that sound passes through: like a heart, a liver, a bladder or a limb."""
    limb = probe is Probe.LINEAR or rng.random() < 0.12
    heart = not limb and rng.random() < 0.45
    body = _muscles(rng) if limb else rng.uniform(0.12, 0.5) * _patches(rng)
    layers = np.maximum(texture(rng, 3, rng.uniform(10, 50)) - 0.5, 0)
    body += rng.uniform(0.05, 0.4) * layers * edge(rng.uniform(0.05, 0.5) - DEPTH, 0.03)
    warp = 0.12 * texture(rng, 45, 22)
    for _ in range(rng.integers(2, 6) if heart else rng.integers(0, 6)):
        size = rng.uniform(0.1, 0.26) if heart or rng.random() < 0.2 else rng.uniform(0.015, 0.08)
        down, right = DEPTH - rng.uniform(0.2, 0.8), ACROSS - rng.uniform(-0.6, 0.6)
        down = down + rng.normal(0, 0.12) * right
        radius = np.hypot(down / size, right / (size * rng.uniform(1.3, 3.5))) + warp
        rim = rng.uniform(0.1, 0.6) * bell(radius - 1.1, rng.uniform(0.08, 0.3))
        body = (body + rim) * (1 - rng.uniform(0.75, 1) * edge(1 - radius, 0.08))
    if not limb and rng.random() < 0.6:  # a diaphragm or a pericardium
        arc = rng.uniform(0.55, 0.9) + rng.normal(0, 0.12) * ACROSS + 0.03 * ripple(rng, 40)
        extent = bell(ACROSS - rng.normal(0, 0.3), rng.uniform(0.3, 1))
        body += rng.uniform(0.3, 1) * bell(DEPTH - arc, rng.uniform(0.01, 0.035)) * extent
    grain = 1 + rng.uniform(0.15, 0.4) * texture(rng, rng.uniform(1.5, 3), rng.uniform(1.5, 4))
    return np.asarray(body * grain * bell(ACROSS, rng.uniform(0.8, 3)), np.float32)


def _patches(rng: np.random.Generator) -> Floats:
    return np.asarray(np.exp(rng.uniform(0.05, 0.45) * texture(rng, 40, 25)), np.float32)


def _muscles(rng: np.random.Generator) -> Floats:
    """Fibres and fasciae at every depth and slant, perhaps over a bone."""
    fibres = np.maximum(texture(rng, rng.uniform(2, 4), rng.uniform(4, 30)) - 0.4, 0)
    sheets = np.maximum(texture(rng, rng.uniform(3, 7), 60) - 1.1, 0)
    layers = (
        rng.uniform(0.08, 0.3) + rng.uniform(0.1, 0.4) * fibres + rng.uniform(0.2, 0.9) * sheets
    )
    slant = rng.uniform(0.02, 0.14) * texture(rng, 90, 40) + rng.normal(0, 0.15) * ACROSS
    level = shifted(layers, slant * np.sqrt(DEPTH), 0) * _patches(rng)
    if rng.random() < 0.3:
        below_bone = DEPTH - rng.uniform(0.4, 0.8) - ((ACROSS - rng.normal(0, 0.4)) * 0.7) ** 2
        level = level * (1 - 0.9 * edge(below_bone, 0.02)) + 0.5 * bell(below_bone, 0.015)
    return np.asarray(level * np.exp(-rng.uniform(0, 2) * DEPTH**2), np.float32)
