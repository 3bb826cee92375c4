"""A few kilobytes for each loop: enough to sample from an archive of thousands."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from sklearn.preprocessing import normalize

from summarizer.loop import Floats, Loop, Mask, Pixels
from summarizer.networks.runner import Runner
from summarizer.observations import observe
from summarizer.scan_area import find_scan_area, shrink, spread
from summarizer.scoring import lung_logit

_FRAMES = 24
_STRETCHES = 6
_THUMBNAIL = (32, 32)
_TWIN_CORRELATION = 0.8  # trimmed or rescaled copies lie above it, other rib spaces below
_SCREEN_WEIGHT = (_TWIN_CORRELATION / 0.9) ** 0.5  # that view is coarser, so it must reach 0.9


@dataclass(frozen=True)
class Sketch:
    latent: Floats  # the three latents side by side, averaged over the loop
    texture: Floats  # (stretches, pixels): the fine detail of each stretch, in two views
    looks_like_lung: bool


def sketch(runner: Runner, loop: Loop) -> Sketch | None:
    """None where the screen shows no plain B-mode scan."""
    area = find_scan_area(loop)
    if area is None or area.shows_doppler:
        return None
    indices = spread(loop.frame_count, _FRAMES)
    frames = list(loop.grey(indices))
    cuts = np.array([area.cut(frame) for frame in frames])
    # A trimmed copy can be given another scan area, so it is also sought at its place on screen.
    in_area = np.zeros_like(frames[0])
    in_area[area.box.slices] = area.mask
    on_screen = _SCREEN_WEIGHT * _texture(frame * in_area for frame in frames)
    texture = np.concatenate([_texture(cuts), on_screen])
    seen = observe(runner, cuts, len(cuts), frame_rate=1, stride=1)
    return Sketch(seen.latents.mean(axis=0).ravel(), texture, lung_logit(seen) >= 0)


def twins(textures: Floats, row: int) -> Mask:
    """Which loops show the same picture as that of `row` in some stretch, itself included.

    Judged on pixels, so that a copy is found after recompression or trimming, under any model.
    """
    correlations = np.tensordot(textures, textures[row], axes=(2, 1))
    return np.asarray(correlations.max(axis=(1, 2)) > _TWIN_CORRELATION)


def _texture(cuts: Iterable[Pixels]) -> Floats:
    small = np.array([shrink(cut, _THUMBNAIL) for cut in cuts], np.float32)
    stretches = small[np.linspace(0, len(small) - 1, _FRAMES).round().astype(int)]
    means = stretches.reshape(_STRETCHES, -1, *_THUMBNAIL).mean(axis=1)
    # The fan's edge is the same in every loop of a scanner, so only its inside counts.
    inside = cv2.erode(small.max(axis=0).astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
    details = [((mean - cv2.blur(mean, (5, 5))) * inside).ravel() for mean in means]
    return np.asarray(normalize(details), np.float32)
