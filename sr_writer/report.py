"""A loop's report: the conclusion, then the scores of the loop and of each key frame."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path

from pydicom import Dataset

from sr_writer import wording
from sr_writer.dicom import codes, content, inherited
from sr_writer.dicom.encoding import Attributes
from sr_writer.dicom.files import write_document
from sr_writer.dicom.instances import Family, Instance
from summarizer.loop import Box
from summarizer.results import KeyFrame, Scores, Summary


def write_report(
    path: Path,
    family: Family,
    header: Dataset,
    summary: Summary,
    overlay_scan_box: Box,
    predecessor: Instance | None,
) -> None:
    source, scores = Instance.of(header), summary.scores
    key_frames, seg, overlay = (family.instance(kind) for kind in ("summary", "seg", "overlay"))
    numbers = [key_frame.index + 1 for key_frame in summary.key_frames]
    worst = summary.worst.index + 1
    conclusions = [
        content.text(codes.CONCLUSION, conclusion(scores)),
        content.text(codes.FINDINGS, _findings(scores)),
        *_which_loop(family, header),
        content.text(codes.KEY_FRAMES, f"source frames {_runs(numbers)}; worst is {worst}"),
    ]
    if undrawn := wording.not_outlined(summary.findings):
        conclusions.append(content.text(codes.NOT_OUTLINED, undrawn))
    whole_loop = [
        *loop_scores(scores),
        content.image(codes.SOURCE_IMAGE, source),
        content.image(codes.SOURCE_OF_MEASUREMENT, key_frames),
        content.image(codes.SEGMENTATION_RESULT, seg),
        content.rectangle(
            codes.BEST_ILLUSTRATION, overlay_scan_box, overlay, numbers.index(worst) + 1
        ),
    ]
    groups = [content.group(family, "Whole loop", whole_loop)]
    groups += (
        _key_frame_group(family, number, key_frame, source, key_frames)
        for number, key_frame in enumerate(summary.key_frames, 1)
    )
    evidence = source, key_frames, seg, overlay
    report = content.document(family, "report", conclusions, groups, evidence, predecessor)
    write_document(path, report)


def write_unassessable_report(
    path: Path, family: Family, header: Dataset, reason: str, predecessor: Instance | None
) -> None:
    source = Instance.of(header)
    conclusions = [
        content.text(codes.CONCLUSION, "This loop could not be assessed, and has no score."),
        content.text(codes.REASON, reason),
        *_which_loop(family, header),
    ]
    whole_loop = [*loop_scores(None), content.image(codes.SOURCE_IMAGE, source)]
    groups = [content.group(family, "Whole loop", whole_loop)]
    report = content.document(family, "report", conclusions, groups, [source], predecessor)
    write_document(path, report)


def conclusion(scores: Scores) -> str:
    verdict = wording.VERDICTS[scores.verdict]
    return f"{verdict}. {wording.score_line(scores.severity, scores.abnormal)}."


def loop_scores(scores: Scores | None) -> list[Attributes]:
    if scores is None:
        return [content.code(codes.VERDICT, codes.UNASSESSABLE)]
    return [
        content.code(codes.FINDING_SITE, codes.LUNG, content.MODIFIER),
        content.code(codes.VERDICT, codes.VERDICTS[scores.verdict]),
        *_shared_scores(scores),
        content.number(codes.P_A_LINES, scores.a_lines, codes.PROBABILITY_UNIT),
        content.number(codes.P_B_LINES, scores.b_lines, codes.PROBABILITY_UNIT),
        content.number(codes.B_LINE_COUNT, scores.b_line_count, codes.LINES_UNIT),
    ]


def _shared_scores(scored: Scores | KeyFrame) -> list[Attributes]:
    return [
        content.number(codes.P_ABNORMAL, scored.abnormal, codes.PROBABILITY_UNIT),
        content.number(codes.SEVERITY, scored.severity, codes.SEVERITY_UNIT),
    ]


def _key_frame_group(
    family: Family, number: int, key_frame: KeyFrame, source: Instance, summary: Instance
) -> Attributes:
    items = [
        *_shared_scores(key_frame),
        content.number(codes.IMAGE_QUALITY, round(key_frame.quality, 1), codes.QUALITY_UNIT),
        content.image(codes.SOURCE_IMAGE, source, [key_frame.index + 1]),
        content.image(codes.SOURCE_OF_MEASUREMENT, summary, [number]),
    ]
    return content.group(family, f"Key frame {number} (source frame {key_frame.index + 1})", items)


def _which_loop(family: Family, header: Dataset) -> Iterable[Attributes]:
    yield content.text(codes.LOOP, family.name)
    yield from (content.text(codes.LABEL, label) for label in inherited.labels(header))


def _findings(scores: Scores) -> str:
    return (
        f"Probability of A-lines {wording.percent(scores.a_lines)}, "
        f"of B-lines {wording.percent(scores.b_lines)}. "
        f"Most B-lines in one rib space: {scores.b_line_count}."
    )


def _runs(numbers: Sequence[int]) -> str:
    """1, 2, 3, 7 as "1-3, 7"."""
    grouped = groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0])
    runs = ([number for _, number in run] for _, run in grouped)
    return ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
