"""The settings that `serve` and `summarize` share: how a loop is analysed."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, ByteSize, Field

from dicom_node.settings.values import Count, ExistingPath, Seconds, Section, Size
from summarizer.results import Budget


def _device(device: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise ValueError(f"{device!r} is not a device: write auto, cpu, cuda or cuda:1")
    return device


def _without_sign(percent: object) -> object:
    return percent.removesuffix("%") if isinstance(percent, str) else percent


# Less than 1 is refused because 0.2 is more likely meant as a fifth.
Percent = Annotated[float, Field(ge=1, le=100), BeforeValidator(_without_sign)]


class SummarySettings(Section):
    percent: Percent = Budget.percent
    run_seconds: Seconds = Budget.run_seconds
    max_frames: Count = Budget.max_frames


class Limits(Section):
    max_object_size: Annotated[Size, Field(gt=0)] = ByteSize(4 * 2**30)
    max_frames: Count = 20_000
    max_frame_pixels: Count = 4096 * 4096
    max_associations: Count = 64
    idle_seconds: Seconds = 60
    min_free_disk: Size = ByteSize(10**9)
    analysis_seconds: Seconds = 1800
    analysis_attempts: Count = 3
    worker_silence_seconds: Seconds = 20


class AnalysisSettings(Section):
    model: ExistingPath | None = None  # the shipped bundle if unset
    device: Annotated[str, AfterValidator(_device)] = "auto"
    summary: SummarySettings = SummarySettings()
    score_children: bool = False
    limits: Limits = Limits()

    @property
    def budget(self) -> Budget:
        return Budget(**self.summary.model_dump())

    @property
    def fingerprint(self) -> str:
        """Every setting but the model that changes a result, for deriving its UIDs."""
        return self.model_dump_json(include={"summary", "score_children"})
