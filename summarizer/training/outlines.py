"""Outlines on real frames, stored as coordinates, and the masks that they stand for."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from summarizer.loop import Loop, Mask, Pixels
from summarizer.networks.frame_net import Head
from summarizer.results import Finding
from summarizer.scan_area import SIDE, find_scan_area
from summarizer.training.corpus import Opener, opened
from summarizer.training.examples import Stills, class_map
from summarizer.training.fitting import progress
from summarizer.training.manifest import Clip

_CENTRE_LINES = (Finding.PLEURAL_LINE, Finding.A_LINES)
_LINE_WIDTH = 0.028  # of the scan's height, as in the simulator


@dataclass(frozen=True)
class Outlined:
    """One real frame with its masks, as the networks see it."""

    clip: Clip
    frame: Pixels  # (SIDE, SIDE)
    classes: Pixels


def outlined_frame(
    clip: Clip, loop: Loop, index: int, masks: Mapping[Finding, Mask]
) -> Outlined | None:
    """None where the loop shows no scan."""
    area = find_scan_area(loop)
    if area is None:
        return None
    return Outlined(clip, area.cut(next(loop.grey([index]))), class_map(masks, area))


def read_outlines(
    path: Path | None, folder: Path, clips: Sequence[Clip], opener: Opener
) -> list[Outlined]:
    """The outlines of those `clips` that have any. File names are relative to `folder`."""
    by_path = {clip.path: clip for clip in clips}
    lines = path.read_text("utf-8-sig").splitlines() if path else []
    records = [json.loads(line) for line in lines if line.strip()]
    outlined = []
    for record in progress(records, "reading outlines"):
        if clip := by_path.get((folder / record["file"]).resolve()):
            with opened(clip, opener) as loop:
                shape = next(loop.grey([0])).shape
                masks = {name: _mask(name, record[name.name.lower()], shape) for name in Finding}
                outlined.append(outlined_frame(clip, loop, record["frame"], masks))
    return [frame for frame in outlined if frame]


def as_stills(outlined: Sequence[Outlined]) -> Stills:
    return Stills(
        np.array([each.frame for each in outlined], np.uint8).reshape(-1, SIDE, SIDE),
        np.array([each.classes for each in outlined], np.uint8).reshape(-1, SIDE, SIDE),
        np.full((len(outlined), len(Head)), np.nan, np.float32),
    )


def _mask(finding: Finding, shapes: list[list[list[int]]], size: tuple[int, ...]) -> Mask:
    canvas = np.zeros(size, np.uint8)
    for points in (np.array(shape, np.int32) for shape in shapes):
        if finding in _CENTRE_LINES:
            cv2.polylines(canvas, [points], False, (1,), round(_LINE_WIDTH * size[0]) - 1)
        else:
            cv2.fillPoly(canvas, [points], (1,))
    return canvas > 0
