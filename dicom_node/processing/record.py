"""What is kept of an analysis besides the DICOM objects: result.json and the latents."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import h5py
import numpy as np

from summarizer.results import LATENT_NAMES, Analysis, KeyFrame, Summary, Timeline

FORMAT = 1
RESULT_FILE = "result.json"
LATENTS_FILE = "latents.h5"
FILES = (RESULT_FILE, LATENTS_FILE, "summary.dcm", "overlay.dcm", "seg.dcm", "report.dcm")

Result = dict[str, Any]


@contextmanager
def replacing_results(folder: Path) -> Iterator[Path]:
    """A staging folder whose files then replace the results in `folder`, and nothing else there.

    result.json goes first and comes last, so it never stands beside another analysis's objects.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".staging-", dir=folder) as name:
        staging = Path(name)
        yield staging
        for file in FILES:
            (folder / file).unlink(missing_ok=True)
        for file in reversed(FILES):
            if (staging / file).exists():
                (staging / file).replace(folder / file)


def input_path(file: Path) -> str:
    """Absolute, but under the name given: two links to one file are two inputs."""
    return str(file.parent.resolve() / file.name)


def write_result(analysis: Analysis, source: Path, folder: Path) -> Result:
    result: Result = {"status": analysis.status.value, "frames": analysis.frames}
    result |= _scores(analysis.summary) if analysis.summary else {"reason": analysis.reason}
    result |= {"model": str(analysis.model), "input": input_path(source), "format": FORMAT}
    (folder / RESULT_FILE).write_text(json.dumps(result, indent=2, allow_nan=False) + "\n")
    return result


def _scores(summary: Summary) -> Result:
    scores = summary.scores
    return {
        "key_frames": [int(frame.index) + 1 for frame in summary.key_frames],
        "verdict": scores.verdict.value,
        **_rounded(scores, "abnormal", "severity", "a_lines", "b_lines"),
        "b_line_count": int(scores.b_line_count),
        "worst_frame": int(summary.worst.index) + 1,
        "findings": [finding.value for finding in summary.findings],
        "key_frame_scores": [_key_frame(frame) for frame in summary.key_frames],
    }


def _key_frame(frame: KeyFrame) -> Result:
    return {
        "frame": int(frame.index) + 1,
        **_rounded(frame, "abnormal", "severity", "quality"),
        "b_line_count": int(frame.b_line_count),
    }


def _rounded(scores: object, *names: str) -> Result:
    return {name: round(float(getattr(scores, name)), 4) for name in names}


def write_latents(timeline: Timeline, model: str, folder: Path) -> None:
    with h5py.File(folder / LATENTS_FILE, "w") as file:
        file.attrs.update(format=FORMAT, model=model)
        file["frame"] = np.asarray(timeline.indices) + 1
        file["abnormal"] = timeline.abnormal
        file["quality"] = timeline.quality
        file["keep"] = timeline.keep
        for number, name in enumerate(LATENT_NAMES):
            file[name] = timeline.latents[:, number]
