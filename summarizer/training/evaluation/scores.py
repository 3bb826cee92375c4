"""Loop scores against the labels, through the code that serves."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from summarizer.analyser import Analyser
from summarizer.loop import ArrayLoop
from summarizer.results import Scores, Verdict
from summarizer.training.corpus import Opener, opened
from summarizer.training.evaluation.statistics import (
    Column,
    auroc,
    calibration_error,
    interval,
    spearman,
)
from summarizer.training.evaluation.tables import table
from summarizer.training.fitting import progress
from summarizer.training.manifest import Clip


@dataclass(frozen=True)
class Scored:
    clip: Clip
    scores: Scores | None  # None where the model gave none


@dataclass(frozen=True)
class Measure:
    name: str
    metric: Callable[[Column, Column], float]
    label: str
    score: str
    at_least: int | None = None

    def columns(self, scored: Sequence[Scored]) -> tuple[list[str], Column, Column]:
        """Groups, truth and prediction. A refused loop is not dropped: it gets the median."""
        rows = [each for each in scored if getattr(each.clip.labels, self.label) is not None]
        truth = np.array([getattr(each.clip.labels, self.label) for each in rows], float)
        predicted = np.array([getattr(each.scores, self.score, np.nan) for each in rows], float)
        given = predicted[~np.isnan(predicted)]
        predicted[np.isnan(predicted)] = np.median(given) if len(given) else 0
        truth = truth if self.at_least is None else truth >= self.at_least
        return [each.clip.group for each in rows], truth, predicted


MEASURES = (
    Measure("severity, Spearman", spearman, "severity", "severity"),
    Measure("severity ≥ 2, AUROC", auroc, "severity", "severity", at_least=2),
    Measure("A-lines, AUROC", auroc, "a_lines", "a_lines"),
    Measure("B-lines, AUROC", auroc, "b_lines", "b_lines"),
    Measure("abnormal, AUROC", auroc, "abnormal", "abnormal"),
    Measure("abnormal, calibration error", calibration_error, "abnormal", "abnormal"),
)


def score_clips(
    clips: Sequence[Clip], analysers: Mapping[int, Analyser], open_loop: Opener
) -> list[Scored]:
    """Each clip goes to the analyser of its fold. A still is judged as a loop of two frames."""
    scored = []
    for clip in progress(clips, "scoring"):
        with opened(clip, open_loop) as loop:
            if loop.frame_count == 1:
                loop = ArrayLoop(np.array([*loop.grey([0])] * 2), loop.frame_rate, loop.region)
            summary = analysers[clip.fold].analyse(loop).summary
        scored.append(Scored(clip, summary.scores if summary else None))
    return scored


def score_tables(scored: Sequence[Scored]) -> str:
    return f"{measure_table(scored)}\n{table(['share', 'count', '(95% CI)'], _shares(scored))}"


def measure_table(scored: Sequence[Scored]) -> str:
    lungs = [each for each in scored if each.clip.labels.lung]
    folds = sorted({each.clip.fold for each in lungs})
    sets = {name: [e for e in lungs if e.clip.set == name] for name in _names(lungs, "set")}
    if len(sets) > 1:
        sets["all"] = lungs
    rows = []
    for name, members in sets.items():
        for measure in MEASURES:
            groups, *columns = measure.columns(members)
            if groups:
                by_fold = [measure.columns([e for e in members if e.clip.fold == f]) for f in folds]
                each = [measure.metric(*fold[1:]) if fold[0] else np.nan for fold in by_fold]
                whole = interval(measure.metric, groups, *columns)
                rows.append([name, measure.name, len(groups), whole, *each])
    header = ["set", "measure", "loops", "pooled (95% CI)", *(f"fold {fold}" for fold in folds)]
    return table(header, rows)


def _shares(scored: Sequence[Scored]) -> Iterator[list[object]]:
    def verdict(each: Scored) -> Verdict | None:
        return each.scores.verdict if each.scores else None

    lungs = [each for each in scored if each.clip.labels.lung]
    others = [each for each in scored if not each.clip.labels.lung]
    severe = [each for each in lungs if (each.clip.labels.severity or 0) >= 2]
    healthy = [each for each in lungs if each.clip.labels.abnormal is False]
    anything, definite = set(Verdict), {Verdict.NORMAL, Verdict.ABNORMAL}
    questions = [
        ("severity ≥ 2 called normal", severe, {Verdict.NORMAL}),
        ("normal loops called normal", healthy, {Verdict.NORMAL}),
        ("normal loops called abnormal", healthy, {Verdict.ABNORMAL}),
        ("lung loops with a definite verdict", lungs, definite),
        ("lung loops scored", lungs, anything),
        ("abnormal loops scored", [each for each in lungs if each.clip.labels.abnormal], anything),
        ("other organs scored", others, anything),
    ]
    for name in _names(lungs, "set"):
        members = [each for each in lungs if each.clip.set == name]
        questions.append((f"lung loops scored: {name}", members, anything))
    for group in _names(others, "group"):
        members = [each for each in others if each.clip.group == group]
        if any(each.scores for each in members):
            questions.append((f"other organs scored: {group}", members, anything))
    for name, members, verdicts in questions:
        if hits := [verdict(each) in verdicts for each in members]:
            share = interval(np.mean, [each.clip.group for each in members], hits)
            yield [name, f"{sum(hits)} of {len(hits)}", share]


def _names(scored: Sequence[Scored], field: str) -> list[str]:
    return sorted({getattr(each.clip, field) for each in scored})
