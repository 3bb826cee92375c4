"""Which frames the networks look at, and which of those are frozen repeats."""

import cv2
import numpy as np
from scipy import ndimage

from summarizer.loop import Loop, Mask, Pixels

STEPS_PER_SECOND = 15
_STILL = 0.004  # change between steps, as a share of the brightness; recompression stays below
_FROZEN_SECONDS = 0.2  # shorter repeats come from converting between frame rates


def stride_of(loop: Loop) -> int:
    return max(1, min(round(loop.frame_rate / STEPS_PER_SECOND), loop.frame_count // 5))


def sampled_indices(loop: Loop) -> range:
    return range(0, loop.frame_count, stride_of(loop))


def is_repeat(frame: Pixels, previous: Pixels) -> bool:
    return cv2.norm(frame, previous, cv2.NORM_L1) <= _STILL * cv2.norm(frame, cv2.NORM_L1)


def frozen_steps(repeats: Mask, step_rate: float) -> Mask:
    shortest = np.ones(max(2, round(_FROZEN_SECONDS * step_rate)), bool)
    return np.asarray(ndimage.binary_opening(repeats, shortest))
