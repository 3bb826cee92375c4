"""Labelled frames, as the frame network learns from them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from summarizer.loop import Floats, Mask, Pixels
from summarizer.networks.frame_net import MASK_CLASSES, QUALITY, SEVERITY, Head
from summarizer.results import Finding
from summarizer.scan_area import SIDE, ScanArea, shrink


@dataclass(frozen=True)
class Labels:
    """What is known about a loop or a frame. None is unknown."""

    lung: bool | None = None
    abnormal: bool | None = None
    severity: int | None = None  # Soldati, 0 to 3
    a_lines: bool | None = None
    b_lines: bool | None = None
    quality: int | None = None  # 1 to 5

    def targets(self) -> Floats:
        """One value for each `Head`; NaN where unknown."""
        targets = np.full(len(Head), np.nan, np.float32)
        if self.severity is not None:
            targets[SEVERITY] = self.severity >= np.arange(1, 4)
        elif self.abnormal is False:
            targets[SEVERITY] = 0
        if self.quality is not None:
            targets[QUALITY] = self.quality >= np.arange(2, 6)
        for head in (Head.LUNG, Head.ABNORMAL, Head.A_LINES, Head.B_LINES):
            if (value := getattr(self, head.name.lower())) is not None:
                targets[head] = value
        return targets


@dataclass(frozen=True)
class Stills:
    frames: Pixels  # (N, SIDE, SIDE)
    classes: Pixels  # (N, SIDE, SIDE), numbered as in MASK_CLASSES
    targets: Floats  # (N, len(Head))

    def __len__(self) -> int:
        return len(self.frames)


def class_map(masks: Mapping[Finding, Mask], area: ScanArea) -> Pixels:
    """Whole-frame masks as one (SIDE, SIDE) map. Where they overlap, the thinner finding wins."""
    classes = np.zeros((SIDE, SIDE), np.uint8)
    for finding in (Finding.B_LINES, Finding.CONSOLIDATION, Finding.A_LINES, Finding.PLEURAL_LINE):
        if finding in masks:
            cover = shrink(masks[finding][area.box.slices] * np.uint8(255), (SIDE, SIDE))
            classes[cover > 127] = MASK_CLASSES[finding]
    return classes
