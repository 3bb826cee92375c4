"""The exam's report: the conclusion and the total, then a line and the scores for each loop."""

from pathlib import Path

from sr_writer.dicom import codes, content
from sr_writer.dicom.encoding import Attributes
from sr_writer.dicom.files import write_document
from sr_writer.dicom.instances import Family, Instance
from sr_writer.exam.loops import Exam, ExamLoop
from sr_writer.report import conclusion, loop_scores


def write_report(path: Path, family: Family, exam: Exam, predecessor: Instance | None) -> None:
    page = family.instance("exam_page")
    conclusions = [
        content.text(codes.CONCLUSION, f"{exam.conclusion} {exam.total}"),
        *(content.text(codes.FINDINGS, _line(loop)) for loop in exam.loops),
    ]
    whole_exam = [
        content.code(codes.VERDICT, codes.VERDICTS[exam.verdict]),
        content.number(codes.ZONES_COVERED, len(exam.zone_scores), codes.ZONES_UNIT),
    ]
    if exam.zone_scores:
        total = sum(exam.zone_scores.values())
        whole_exam.append(content.number(codes.TOTAL, total, codes.POINTS_UNIT))
    groups = [
        content.group(
            family, "Whole exam", [*whole_exam, content.image(codes.BEST_ILLUSTRATION, page)]
        ),
        *(_loop_group(family, loop) for loop in exam.loops),
    ]
    evidence = [page, *(loop.source for loop in exam.loops), *(loop.report for loop in exam.loops)]
    report = content.document(family, "exam_report", conclusions, groups, evidence, predecessor)
    write_document(path, report)


def _line(loop: ExamLoop) -> str:
    outcome = conclusion(loop.scores) if loop.scores else f"Could not be assessed: {loop.reason}"
    return f"{loop.title}. {outcome}"


def _loop_group(family: Family, loop: ExamLoop) -> Attributes:
    items = [content.text(codes.ZONE, loop.zone)] if loop.zone else []
    items += loop_scores(loop.scores)
    items.append(content.image(codes.SOURCE_IMAGE, loop.source))
    return content.group(family, loop.title, items, key=loop.report.uid)
