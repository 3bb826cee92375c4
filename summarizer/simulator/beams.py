"""Beam space, where scenes are drawn: rows are depths and columns are beams."""

import cv2
import numpy as np
from numpy.typing import NDArray

from summarizer.loop import Floats

Field = NDArray[np.floating]

SAMPLES, BEAMS = 256, 128
DEPTH = np.linspace(0, 1, SAMPLES, dtype=np.float32)[:, None]
ACROSS = np.linspace(-1, 1, BEAMS, dtype=np.float32)[None, :]


def bell(distance: Field, width: float | Field) -> Floats:
    # The cap keeps the tails out of the denormal range, where arithmetic is very slow.
    return np.asarray(np.exp(-np.minimum(np.square(distance / width), 30)), np.float32)


def edge(distance: Field, width: float) -> Floats:
    """0 well below zero, 1 well above it."""
    return np.asarray(np.clip(0.5 + distance / (2 * width), 0, 1), np.float32)


def texture(rng: np.random.Generator, tall: float, wide: float) -> Floats:
    """Noise of unit variance whose grains are `tall` samples by `wide` beams."""
    shape = max(2, round(SAMPLES / tall)), max(2, round(BEAMS / wide))
    grains = rng.standard_normal(shape, dtype=np.float32)
    return np.asarray(cv2.resize(grains, (BEAMS, SAMPLES), interpolation=cv2.INTER_CUBIC))


def ripple(rng: np.random.Generator, wide: float) -> Floats:
    """Smooth noise across the beams, as (1, BEAMS)."""
    return texture(rng, SAMPLES, wide)[:1]


def shifted(field: Floats, down: float | Floats, right: float) -> Floats:
    """`field` moved by fractions of the depth and of the half-width."""
    rows, columns = np.broadcast_arrays(
        (DEPTH - down) * (SAMPLES - 1), (ACROSS - right + 1) * (BEAMS - 1) / 2
    )
    moved = cv2.remap(
        field,
        columns.astype(np.float32, order="C"),
        rows.astype(np.float32, order="C"),
        cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REFLECT,
    )
    return np.asarray(moved, np.float32)
