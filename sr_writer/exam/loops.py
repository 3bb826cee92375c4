"""An exam's loops, read back from their reports, and what they add up to."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset, dcmread
from pydicom.sr.coding import Code

from sr_writer import wording
from sr_writer.dicom import codes
from sr_writer.dicom.content import children
from sr_writer.dicom.instances import Instance
from sr_writer.zones import find_zone
from summarizer.loop import Box
from summarizer.results import Finding, Scores, Verdict

_VERDICTS = {code.value: verdict for verdict, code in codes.VERDICTS.items()}


@dataclass(frozen=True)
class WorstFrame:
    overlay: Path
    number: int
    scan_box: Box
    findings: tuple[Finding, ...]  # those that the model outlines


@dataclass(frozen=True)
class ExamLoop:
    header: Dataset  # the report's, without its content
    name: str
    zone: str | None
    model: str
    source: Instance
    reason: str = ""  # why it has no scores
    scores: Scores | None = None
    worst: WorstFrame | None = None

    @property
    def report(self) -> Instance:
        return Instance.of(self.header)

    @property
    def series_number(self) -> int:
        return int(self.header.SeriesNumber)

    @property
    def title(self) -> str:
        return f"{self.zone or 'No zone'} ({self.name})"


@dataclass(frozen=True)
class Exam:
    loops: tuple[ExamLoop, ...]  # by zone, those without one last

    @classmethod
    def of(cls, loops: Iterable[ExamLoop], zones: Sequence[str]) -> "Exam":
        def order(loop: ExamLoop) -> tuple[int, int, str]:
            return [*zones, None].index(loop.zone), loop.series_number, loop.report.uid

        return cls(tuple(sorted(loops, key=order)))

    @property
    def scored(self) -> list[tuple[ExamLoop, Scores]]:
        return [(loop, loop.scores) for loop in self.loops if loop.scores]

    @property
    def zone_scores(self) -> dict[str, float]:
        """A zone that was scanned more than once counts once, with its highest score."""
        ascending = sorted(self.scored, key=lambda pair: pair[1].severity)
        return {loop.zone: scores.severity for loop, scores in ascending if loop.zone}

    @property
    def verdict(self) -> Verdict:
        verdicts = {scores.verdict for _, scores in self.scored}
        worst_first = Verdict.ABNORMAL, Verdict.INDETERMINATE, Verdict.NORMAL
        return next(verdict for verdict in worst_first if verdict in verdicts)

    @property
    def conclusion(self) -> str:
        counts = Counter(loop.scores.verdict if loop.scores else None for loop in self.loops)
        verdict, agreeing = wording.VERDICTS[self.verdict], counts.pop(self.verdict)
        sentences = [f"{verdict} in {agreeing} of {len(self.loops)} loops."]
        if unsure := counts[Verdict.INDETERMINATE]:
            sentences.append(f"{unsure} indeterminate.")
        if unscored := counts[None]:
            sentences.append(f"{unscored} could not be assessed.")
        return " ".join(sentences)

    @property
    def total(self) -> str:
        zones = self.zone_scores
        if not zones:
            return "No total: no scored loop is labelled with a lung zone."
        sentence = (
            f"Total Soldati score {sum(zones.values()):.1f} of {3 * len(zones)}, "
            f"over {wording.count(len(zones), 'zone')}."
        )
        if left_out := sum(loop.zone is None for loop, _ in self.scored):
            return f"{sentence} Not counted: {wording.count(left_out, 'loop')} with no zone."
        return sentence


def read_loop(folder: Path, zones: Mapping[str, str]) -> ExamLoop:
    report = dcmread(folder / "report.dcm")
    [evaluations] = children(report, codes.QUALITATIVE_EVALUATIONS)
    [measurements] = children(report, codes.IMAGING_MEASUREMENTS)
    whole_loop = children(measurements, codes.MEASUREMENT_GROUP)[0]
    del report.ContentSequence
    reason = "".join(_texts(evaluations, codes.REASON))
    return ExamLoop(
        header=report,
        name=_texts(evaluations, codes.LOOP)[0],
        zone=find_zone(_texts(evaluations, codes.LABEL), zones),
        model=_texts(measurements, codes.ALGORITHM_VERSION)[0],
        source=_source(report),
        reason=reason,
        scores=None if reason else _scores(whole_loop),
        worst=None if reason else _worst_frame(folder, evaluations, whole_loop),
    )


def _texts(parent: Dataset, name: Code) -> list[str]:
    return [item.TextValue for item in children(parent, name)]


def _source(report: Dataset) -> Instance:
    """A loop's report names its source first."""
    series = report.CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence[0]
    item = series.ReferencedSOPSequence[0]
    uids = series.SeriesInstanceUID, item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID
    return Instance(report.StudyInstanceUID, *uids)


def _scores(group: Dataset) -> Scores:
    def number(name: Code) -> float:
        return float(children(group, name)[0].MeasuredValueSequence[0].NumericValue)

    return Scores(
        verdict=_VERDICTS[children(group, codes.VERDICT)[0].ConceptCodeSequence[0].CodeValue],
        abnormal=number(codes.P_ABNORMAL),
        severity=number(codes.SEVERITY),
        a_lines=number(codes.P_A_LINES),
        b_lines=number(codes.P_B_LINES),
        b_line_count=round(number(codes.B_LINE_COUNT)),
    )


def _worst_frame(folder: Path, evaluations: Dataset, group: Dataset) -> WorstFrame:
    [rectangle] = children(group, codes.BEST_ILLUSTRATION)
    left, top, _, _, right, bottom, *_ = map(int, rectangle.GraphicData)
    number = rectangle.ContentSequence[0].ReferencedSOPSequence[0].ReferencedFrameNumber
    undrawn = "".join(_texts(evaluations, codes.NOT_OUTLINED))
    findings = tuple(finding for finding in Finding if finding.value not in undrawn)
    return WorstFrame(folder / "overlay.dcm", int(number), Box(left, top, right, bottom), findings)
