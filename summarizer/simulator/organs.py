"""Views that are not lung, so that the model learns when to give no score."""

import numpy as np

from summarizer.loop import Floats
from summarizer.simulator.beams import ACROSS, DEPTH, bell, edge, ripple, texture


def other_organ(rng: np.random.Generator) -> Floats:
    """Echoes of tissue that sound passes through: like a heart, a liver, a bladder or a limb."""
    heart = rng.random() < 0.45
    body = rng.uniform(0.12, 0.5) * np.exp(rng.uniform(0.05, 0.45) * texture(rng, 40, 25))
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
    if rng.random() < 0.6:  # a diaphragm or a pericardium
        arc = rng.uniform(0.55, 0.9) + rng.normal(0, 0.12) * ACROSS + 0.03 * ripple(rng, 40)
        extent = bell(ACROSS - rng.normal(0, 0.3), rng.uniform(0.3, 1))
        body += rng.uniform(0.3, 1) * bell(DEPTH - arc, rng.uniform(0.01, 0.035)) * extent
    grain = 1 + rng.uniform(0.15, 0.4) * texture(rng, rng.uniform(1.5, 3), rng.uniform(1.5, 4))
    return np.asarray(body * grain * bell(ACROSS, rng.uniform(0.8, 3)), np.float32)
