"""Writes the results of a whole exam from the stored results of its loops."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from sr_writer.dicom import content
from sr_writer.dicom.inherited import exam_key, patient_and_study
from sr_writer.dicom.instances import Family
from sr_writer.exam.loops import Exam, read_loop
from sr_writer.exam.page import write_page
from sr_writer.exam.report import write_report
from sr_writer.zones import DEFAULT_ZONES


def write_exam(
    loop_folders: Sequence[Path],
    folder: Path,
    zones: Mapping[str, str] = DEFAULT_ZONES,
    predecessor: Path | None = None,
) -> dict[str, Path]:
    """Write the exam's report and picture page, if at least two of its loops were analysed.

    `predecessor` is the exam report that the new one replaces. Returns the files by kind.
    """
    loops = {loop.report: loop for loop in (read_loop(each, zones) for each in loop_folders)}
    if len({exam_key(loop.header) for loop in loops.values()}) > 1:
        raise ValueError("these loops are not all of one patient and one study")
    exam = Exam.of(loops.values(), list(zones))
    if len(exam.scored) < 2:
        return {}
    earlier = content.earlier_report(predecessor)
    family = Family(
        seed=repr(([(loop.report.uid, loop.zone) for loop in exam.loops], earlier)),
        patient_and_study=patient_and_study(exam.loops[0].header),
        model=", ".join(sorted({loop.model for loop in exam.loops})),
        first_series_number=min(loop.series_number for loop in exam.loops) // 10 * 10,
        name=f"{len(exam.loops)} loops",
    )
    paths = {kind: folder / f"{kind}.dcm" for kind in ("exam_page", "exam_report")}
    folder.mkdir(parents=True, exist_ok=True)
    write_page(paths["exam_page"], family, exam)
    write_report(paths["exam_report"], family, exam, earlier)
    return paths
