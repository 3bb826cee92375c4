"""Finds the ultrasound image on a scanner's screen, and cuts it out for the networks."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from summarizer.loop import Box, Loop, Mask, Pixels

SIDE = 128  # of the square that the networks see
SAMPLED_FRAMES = 12
_SEARCH_SIDE = 320
_ABOVE_BACKGROUND = 5  # grey levels; compression noise stays below this
_LEAST_CHANGE = 3
_LIVE_SHARE = 0.7
_LEAST_SIDE, _MOST_ELONGATED = 48, 6
_DOPPLER_SHARE = 0.01


@dataclass(frozen=True)
class ScanArea:
    box: Box
    mask: Mask  # (box.height, box.width)
    background: int  # the grey level that stands for no echo
    colour_share: float  # of the area, painted in colours that are not a tint of its grey

    @property
    def shows_doppler(self) -> bool:
        return self.colour_share > _DOPPLER_SHARE

    def cut(self, frame: Pixels) -> Pixels:
        """The area alone, squeezed to (SIDE, SIDE)."""
        square = shrink(frame[self.box.slices], (SIDE, SIDE))
        return np.asarray(cv2.subtract(square, self._floor), np.uint8)

    @cached_property
    def _floor(self) -> Pixels:
        inside = shrink(self.mask * np.uint8(255), (SIDE, SIDE)) > 127
        return np.where(inside, self.background, 255).astype(np.uint8)


def shrink(image: Pixels, size: tuple[int, int]) -> Pixels:
    """Resizes to (width, height) without aliasing. Halving is OpenCV's fast case, by far."""
    halvings = max(0, int(np.ceil(np.log2(max(np.divide(image.shape[1::-1], size))) - 0.6)))
    scaled = cv2.resize(image, (size[0] << halvings, size[1] << halvings))
    for _ in range(halvings):
        scaled = cv2.resize(scaled, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return np.asarray(scaled, np.uint8)


def spread(frame_count: int, wanted: int) -> list[int]:
    """At most `wanted` indices, evenly spread from the first frame to the last."""
    return sorted({round(index) for index in np.linspace(0, frame_count - 1, wanted)})


def find_scan_area(loop: Loop) -> ScanArea | None:
    """The convex hull of the live echoes, or None where the screen shows none."""
    samples, within = _thumbnails(loop.rgb(spread(loop.frame_count, SAMPLED_FRAMES)), loop.region)
    grey = np.stack([cv2.cvtColor(sample, cv2.COLOR_RGB2GRAY) for sample in samples])
    darkest = grey.min(axis=0)
    # Thin strokes go frame by frame: over time, a scrolling trace would smear into a solid band.
    solid = np.stack([cv2.morphologyEx(frame, cv2.MORPH_OPEN, np.ones((3, 3))) for frame in grey])
    lit = solid.max(axis=0) > np.percentile(darkest, 2) + _ABOVE_BACKGROUND
    moving = cv2.blur(np.ptp(grey, axis=0), (3, 3)) >= _LEAST_CHANGE
    moving &= cv2.dilate(np.ptp(solid, axis=0), np.ones((3, 3))) > 0
    textured = cv2.morphologyEx(solid.max(axis=0), cv2.MORPH_GRADIENT, np.ones((5, 5))) > 0
    echoes = _echoes(lit & textured, moving)
    if echoes is None:
        return None

    hull = cv2.convexHull(cv2.findNonZero(echoes.astype(np.uint8)))
    inside = cv2.fillConvexPoly(np.zeros(echoes.shape, np.uint8), hull, (255,))
    left, top, width, height = cv2.boundingRect(hull)
    x_scale, y_scale = within.width / echoes.shape[1], within.height / echoes.shape[0]
    box = Box(
        within.left + int(left * x_scale),
        within.top + int(top * y_scale),
        within.left + int((left + width) * x_scale),
        within.top + int((top + height) * y_scale),
    )
    if _thickness(box) < max(_LEAST_SIDE, max(box.width, box.height) / _MOST_ELONGATED):
        return None
    mask = cv2.resize(inside[top : top + height, left : left + width], (box.width, box.height))
    colour = np.percentile([_colour_share(sample, inside > 0) for sample in samples], 75)
    background = int(np.percentile(darkest[inside > 0], 1))
    return ScanArea(box, mask > 127, background, float(colour))


def _thumbnails(frames: Iterable[Pixels], region: Box | None) -> tuple[list[Pixels], Box]:
    thumbnails = []
    for frame in frames:
        within = region or Box(0, 0, frame.shape[1], frame.shape[0])
        scale = min(1, _SEARCH_SIDE / max(within.width, within.height))
        size = max(1, round(within.width * scale)), max(1, round(within.height * scale))
        thumbnails.append(shrink(frame[within.slices], size))
    return thumbnails, within


def _echoes(lit: Mask, moving: Mask) -> Mask | None:
    """The pixels that belong to the scan: text and traces are thin, and banners stand still."""
    lit, moving = _without_thin_parts(lit), _without_thin_parts(moving)
    if not lit.any():
        return None
    # Motion outlines the scan only if most of it moves: not if frozen, or seen for an instant.
    is_live = bool(moving[_bulkiest(_pieces(lit))[1]].mean() > _LIVE_SHARE)
    pieces = _pieces(moving if is_live else lit)
    main, found = _bulkiest(pieces)
    least_area, reach = 0.04 * found.sum(), 0.25 * main.width

    # Fluid and rib shadows cut a scan into pieces, and the one at the skin may hardly move.
    def is_beside(box: Box) -> bool:
        return is_live and max(box.left - main.right, main.left - box.right) < reach

    def is_stacked(box: Box) -> bool:
        in_line = box.left > main.left - reach and box.right < main.right + reach
        return in_line and (box.bottom <= main.top or box.top >= main.bottom)

    for candidates, belongs in ((pieces, is_beside), (_pieces(lit), is_stacked)):
        for box, piece in candidates:
            if piece.sum() > least_area and _thickness(box) > _thickness(main) / 6 and belongs(box):
                found = found | piece
    return found


def _pieces(mask: Mask) -> list[tuple[Box, Mask]]:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    return [
        (Box(left, top, left + width, top + height), labels == label)
        for label, (left, top, width, height, _) in enumerate(stats.tolist())
        if label
    ]


def _bulkiest(pieces: list[tuple[Box, Mask]]) -> tuple[Box, Mask]:
    return max(pieces, key=lambda piece: piece[1].sum() * _thickness(piece[0]))


def _thickness(box: Box) -> int:
    return min(box.width, box.height)


def _without_thin_parts(mask: Mask) -> Mask:
    square = np.ones((7, 7), np.uint8)
    return np.asarray(cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, square) > 0)


def _colour_share(sample: Pixels, inside: Mask) -> float:
    luma, *chroma = cv2.split(cv2.cvtColor(sample, cv2.COLOR_RGB2YCrCb).astype(np.float32))
    off_tint = np.zeros(luma.shape, bool)
    lit = inside & (luma >= np.median(luma[inside]))
    for plane in chroma:
        tint = np.median((plane[lit] - 128) / (luma[lit] + 1))
        # Tinted maps fade to white at the top, so anything from grey to the full tint passes.
        low, high = np.minimum(tint * luma, 0), np.maximum(tint * luma, 0)
        off_tint |= (plane - 128 < low - 24) | (plane - 128 > high + 24)
    patches = cv2.erode((off_tint & inside).astype(np.uint8), np.ones((2, 2), np.uint8))
    return float(patches.sum() / inside.sum())
