"""The plain types that an analysis is asked for and answered in. No torch here."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from summarizer.loop import Box, Floats, Mask

LATENT_NAMES = ("classifier", "segmenter", "autoencoder")


class Status(StrEnum):
    ANALYSED = "analysed"
    NOT_LUNG = "not_lung"
    NOT_ASSESSABLE = "not_assessable"
    NOT_A_LOOP = "not_a_loop"
    UNREADABLE = "unreadable"


class Verdict(StrEnum):
    NORMAL = "normal"
    ABNORMAL = "abnormal"
    INDETERMINATE = "indeterminate"


class Finding(StrEnum):
    PLEURAL_LINE = "Pleural line"
    A_LINES = "A-lines"
    B_LINES = "B-lines"
    CONSOLIDATION = "Consolidation"


@dataclass(frozen=True)
class Budget:
    """How much of a loop its summary may keep. One run is kept whatever the budget."""

    percent: float = 20
    run_seconds: float = 0.25
    max_frames: int = 360


@dataclass(frozen=True)
class ModelIdentity:
    name: str
    digest: str  # SHA-256 of the bundle, in hex

    def __str__(self) -> str:
        return f"{self.name} {self.digest[:12]}"


@dataclass(frozen=True)
class Scores:
    verdict: Verdict
    abnormal: float  # calibrated probability
    severity: float  # expected Soldati score, 0 to 3
    a_lines: float  # probability of being present
    b_lines: float
    b_line_count: int  # most in one rib space in one frame


@dataclass(frozen=True)
class KeyFrame:
    index: int  # in the source, from 0
    abnormal: float
    severity: float
    quality: float  # 1 (no usable image) to 5
    b_line_count: int
    coarse_masks: Mapping[Finding, Floats]  # logits over the scan area; see `Summary.masks`


@dataclass(frozen=True)
class Timeline:
    """What the networks saw in each frame that they were run on."""

    indices: tuple[int, ...]
    abnormal: Floats  # (steps,); NaN where the image is too poor, or frozen
    quality: Floats  # (steps,)
    keep: Floats  # (steps,), the policy's probability
    latents: Floats  # (steps, 3, width), in the order of LATENT_NAMES


@dataclass(frozen=True)
class Summary:
    scores: Scores
    key_frames: tuple[KeyFrame, ...]  # ascending, never empty
    worst: KeyFrame  # the key frame that the loop's score rests on
    scan_box: Box
    scan_mask: Mask  # (scan_box.height, scan_box.width)
    findings: tuple[Finding, ...]  # what this model draws; the rest was not outlined
    timeline: Timeline

    def masks(self, key_frame: KeyFrame) -> dict[Finding, Mask]:
        """A key frame's masks over `scan_box`, without the empty ones.

        Made on demand: at full size, the masks of a long summary would take gigabytes.
        """
        import cv2  # slow to import, and the command line needs this module's other types

        size = self.scan_box.width, self.scan_box.height
        masks = {
            finding: (cv2.resize(logits, size) > 0) & self.scan_mask
            for finding, logits in key_frame.coarse_masks.items()
        }
        return {finding: mask for finding, mask in masks.items() if mask.any()}


@dataclass(frozen=True)
class Analysis:
    status: Status
    frames: int
    model: ModelIdentity
    reason: str | None = None  # set unless the status is ANALYSED
    summary: Summary | None = None  # set only if it is
