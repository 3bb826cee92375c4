"""The figures of the model card and of the page on summaries."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.special import expit
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_curve

from summarizer.analyser import keep_logits
from summarizer.bundle import Bundle
from summarizer.networks.frame_net import SEVERITY
from summarizer.results import Budget
from summarizer.selection import Candidates, select
from summarizer.training.evaluation.cases import Case
from summarizer.training.evaluation.scores import MEASURES, Scored
from summarizer.training.evaluation.statistics import auroc


def plot_scores(scored: Sequence[Scored], path: Path) -> None:
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    severity, roc, reliability = figure.subplots(1, 3)
    _, truth, predicted = MEASURES[0].columns(scored)
    severity.boxplot([predicted[truth == grade] for grade in range(4)], positions=range(4))
    severity.set(xlabel="experts' Soldati score", ylabel="predicted severity", ylim=(0, 3))
    for measure in (each for each in MEASURES if each.metric is auroc):
        _, truth, predicted = measure.columns(scored)
        if len(set(truth)) == 2:
            roc.plot(*roc_curve(truth, predicted)[:2], label=measure.name.split(",")[0])
    roc.set(xlabel="false positive rate", ylabel="true positive rate")
    roc.legend(frameon=False)
    observed, stated = calibration_curve(
        *MEASURES[-1].columns(scored)[1:], n_bins=5, strategy="quantile"
    )
    reliability.plot(stated, observed, "o-")
    reliability.set(xlabel="stated probability of abnormal, by fifths", ylabel="share abnormal")
    for axes in (roc, reliability):
        axes.plot([0, 1], [0, 1], ":", color="grey")
    figure.savefig(path, dpi=90)


def plot_summary(case: Case, bundle: Bundle, path: Path) -> None:
    seen, keep = case.seen, keep_logits(bundle.policy, case.seen)
    seconds = np.arange(seen.frame_count) / seen.frame_rate
    kept = np.isin(np.arange(seen.frame_count), select(Candidates.of(seen, Budget()), keep))
    finding = np.isin(np.arange(seen.frame_count), [i for each in case.stretches for i in each])
    severity = bundle.card.calibration.probabilities(seen.logits)[:, SEVERITY].sum(axis=1)

    figure = Figure(figsize=(12, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.fill_between(seconds, 0, 1, kept.tolist(), color="#56b4e9", alpha=0.4, lw=0, label="kept")
    for truth, colour, name in ((finding, "#d55e00", "finding"), (case.junk, "grey", "no image")):
        axes.fill_between(
            seconds, -0.1, -0.03, truth.tolist(), color=colour, label=f"{name} (truth)"
        )
    axes.plot(seconds[:: seen.stride], severity / 3, color="black", label="severity ÷ 3")
    axes.plot(seconds[:: seen.stride], expit(keep), color="#009e73", label="policy")
    axes.set(xlabel="seconds", xlim=(0, seconds[-1]))
    figure.legend(loc="outside upper center", ncols=5, frameon=False)
    figure.savefig(path, dpi=90)
