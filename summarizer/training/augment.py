"""Random changes that leave a frame's meaning alone, and degradations of known grade."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from summarizer.loop import Floats, Pixels
from summarizer.scan_area import SIDE

_DOWN = np.linspace(0, 1, SIDE, dtype=np.float32)[:, None]
_ACROSS = np.linspace(-1, 1, SIDE, dtype=np.float32)[None, :]


def random_view(rng: np.random.Generator, strength: float = 1) -> Floats:
    """An affine map, (2, 3): another depth setting, crop, tilt or side of the probe marker."""
    zoom = np.exp(strength * rng.uniform(-0.12, 0.25))
    wide = zoom * np.exp(strength * rng.uniform(-0.28, 0.2)) * rng.choice([-1, 1])
    angle = strength * rng.normal(0, 0.06)
    linear = np.array([[wide, -angle], [angle * wide, zoom]])
    # Anchored at the top, where the probe is, so that a zoom never cuts the pleura off.
    anchor = np.array([SIDE / 2, 0])
    shift = strength * SIDE * np.array([rng.normal(0, 0.04), rng.uniform(-0.025, 0.06)])
    return np.column_stack([linear, anchor + shift - linear @ anchor]).astype(np.float32)


def warp(image: Pixels, view: Floats, *, labels: bool = False) -> Pixels:
    how = cv2.INTER_NEAREST if labels else cv2.INTER_LINEAR
    return np.asarray(cv2.warpAffine(image, view, (SIDE, SIDE), flags=how), np.uint8)


def relight(image: Pixels, rng: np.random.Generator) -> Pixels:
    """Another scanner's grey map, depth gain, sharpening and noise."""
    level = image.astype(np.float32) / 255
    level += rng.uniform(-0.8, 0.6) * (level - cv2.GaussianBlur(level, (3, 3), 0))
    level = np.maximum(level - max(0, rng.normal(0, 0.02)), 0) ** float(rng.uniform(0.7, 1.35))
    level *= np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.35) * (_DOWN - 0.3))
    if rng.random() < 0.3:
        level *= 1 + rng.uniform(0, 0.1) * rng.standard_normal(level.shape, dtype=np.float32)
    return _grey_levels(level * 255)


def augmented(image: Pixels, rng: np.random.Generator, strength: float = 1) -> Pixels:
    return relight(warp(image, random_view(rng, strength)), rng)


def in_fan(image: Pixels, rng: np.random.Generator) -> Pixels:
    """Blanks the upper corners, so that the outline of a scan says nothing about its organ."""
    inside = np.abs(_ACROSS) < rng.uniform(0.1, 0.6) + rng.uniform(0.8, 1.6) * _DOWN
    return np.asarray(image * inside, np.uint8)


def degrade(image: Pixels, grade: int, rng: np.random.Generator) -> Pixels:
    """A frame of quality `grade`, 1 to 5, by blur, lost contact, too little gain or noise."""
    harm = (5 - grade + rng.uniform(-0.25, 0.25)) / 4
    level: NDArray[Any] = image.astype(np.float32)
    noise = rng.standard_normal(level.shape, dtype=np.float32)
    match rng.integers(4):
        case _ if grade == 5:
            return image
        case 0:
            sigma = 9 * harm**2 + 0.8
            level = cv2.GaussianBlur(level, (0, 0), sigma * rng.uniform(1, 1.6), sigmaY=sigma)
            level *= 1 + rng.uniform(0, 0.08) * noise
        case 1:
            touching = np.clip((1.05 - 2 * harm - _ACROSS * rng.choice([-1, 1])) * 6, 0, 1)
            level *= np.maximum(touching, _DOWN < 0.05)
        case 2:
            level *= 160 / max(level.max(), 1) * 0.025**harm
        case _:
            level = level * (1 - 0.9 * harm) + (level > 0) * harm * (40 + 35 * noise)
    return _grey_levels(level)


def _grey_levels(level: NDArray[Any]) -> Pixels:
    return np.asarray(np.clip(level + 0.5, 0, 255), np.uint8)
