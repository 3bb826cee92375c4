"""Analyse one file and write its results."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from dicom_node.processing.gates import is_child, refusal_of_loop, refusal_of_object
from dicom_node.processing.record import Result, replacing_results, write_latents, write_result
from dicom_node.reading import UnreadableError, content_digest, is_dicom, open_source, read_header
from dicom_node.reading.attributes import stated_frame_count
from dicom_node.settings import AnalysisSettings
from sr_writer.loop import write_loop
from sr_writer.source import Source
from summarizer.results import Analysis, Status

if TYPE_CHECKING:
    from summarizer.analyser import Analyser

CHILD = "the patient is under 18, and the model has learned from adults only"


def process(
    path: Path,
    out_dir: Path,
    analyser: "Analyser",
    settings: AnalysisSettings,
    *,
    digest: str | None = None,
    predecessor: Path | None = None,
    latents: bool = True,
) -> Result:
    """Replace the results in `out_dir` with those for `path`, and return what result.json says.

    Bad input gives the status `unreadable`; only faults of the machine or of ours raise.
    `digest` saves hashing the file again. `predecessor` is the report of an earlier analysis.
    """
    try:
        if is_dicom(path):
            header = read_header(path, settings.limits)
            if refusal := refusal_of_object(header):
                frames = max(stated_frame_count(header), 0) if "Rows" in header else 0
                analysis = Analysis(refusal.status, frames, analyser.identity, refusal.reason)
                return _record(analysis, path, out_dir)
        with open_source(path, settings.limits) as source, replacing_results(out_dir) as staging:
            analysis = _analyse(source, analyser, settings)
            if analysis.status in (Status.ANALYSED, Status.NOT_ASSESSABLE):
                seed = _uid_seed(digest or content_digest(path), analysis, settings, predecessor)
                write_loop(source, analysis, staging, seed, predecessor)
            if latents and analysis.summary:
                write_latents(analysis.summary.timeline, str(analysis.model), staging)
            return write_result(analysis, path, staging)
    except UnreadableError as error:
        return record_unreadable(path, out_dir, analyser, str(error))


def record_unreadable(path: Path, out_dir: Path, analyser: "Analyser", reason: str) -> Result:
    return _record(Analysis(Status.UNREADABLE, 0, analyser.identity, reason), path, out_dir)


def _record(analysis: Analysis, path: Path, out_dir: Path) -> Result:
    with replacing_results(out_dir) as staging:
        return write_result(analysis, path, staging)


def _analyse(source: Source, analyser: "Analyser", settings: AnalysisSettings) -> Analysis:
    if refusal := refusal_of_loop(source.header, source.frame_count):
        return Analysis(refusal.status, source.frame_count, analyser.identity, refusal.reason)
    analysis = analyser.analyse(source, settings.budget)
    # Asked after the model, so that a child's heart gets no lung report.
    if analysis.summary and is_child(source.header) and not settings.score_children:
        return replace(analysis, status=Status.NOT_ASSESSABLE, reason=CHILD, summary=None)
    return analysis


def _uid_seed(
    digest: str, analysis: Analysis, settings: AnalysisSettings, predecessor: Path | None
) -> str:
    """The same for a step that runs twice, and different wherever the results could differ."""
    parts = [digest, analysis.model.digest, settings.fingerprint]
    if predecessor:
        parts.append(content_digest(predecessor))
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()
