"""python -m benchmarks.adaptation.curves: label efficiency, with known labels as the rater."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from matplotlib.figure import Figure
from sklearn.metrics import accuracy_score

from dicom_node.reading import open_source
from summarizer.analyser import Analyser
from summarizer.loop import Floats
from summarizer.training.active.classifiers import Classifier, Learner
from summarizer.training.active.sampler import SAMPLERS, Query, Sampler, Thinning
from summarizer.training.active.sketches import sketch
from summarizer.training.augment import degrade
from summarizer.training.corpus import load_footage
from summarizer.training.evaluation.statistics import Column, spearman
from summarizer.training.evaluation.tables import table
from summarizer.training.fitting import progress
from summarizer.training.manifest import Clip, read_manifests

TESTED_SHARE = 0.3
FRAMES_A_LOOP = 5
# The default is chosen and reported on different patients: each kind of split tests on its own.
CHOOSING, REPORTING = range(100, 105), range(10)
CHOOSING_FOLDS = (0, 1)


@dataclass(frozen=True)
class Task:
    name: str
    measure: str
    counts: range  # labels after each round
    score: Callable[[Column, Classifier, Floats], float]
    samples: Callable[[list[Clip], Analyser, Path], tuple[list[Clip], Floats, Floats]]


def _loops(clips: list[Clip], analyser: Analyser, _: Path) -> tuple[list[Clip], Floats, Floats]:
    sketches = {}
    for clip in progress(clips, "sketching"):
        with open_source(clip.path) as loop:
            if made := sketch(analyser.runner, loop):
                sketches[clip] = made.latent
    grades = np.array([clip.labels.severity for clip in sketches], np.float32)
    return list(sketches), np.array(list(sketches.values())), grades


def _frames(clips: list[Clip], analyser: Analyser, work: Path) -> tuple[list[Clip], Floats, Floats]:
    """Nobody has graded the quality of public frames, so they are spoiled to a known grade."""
    rng = np.random.default_rng(0)
    loops = load_footage(clips, open_source, work / "cache") * FRAMES_A_LOOP
    grades = rng.integers(1, 6, len(loops))
    frames = [
        degrade(loop.random_frame(rng), grade, rng)
        for loop, grade in zip(loops, grades, strict=True)
    ]
    latents = analyser.runner.describe(frames)[1].reshape(len(frames), -1)
    return [loop.clip for loop in loops], latents, grades.astype(np.float32)


def _correlation(truth: Column, classifier: Classifier, points: Floats) -> float:
    return float(np.nan_to_num(spearman(truth, classifier.chances(points) @ classifier.grades)))


def _accuracy(truth: Column, classifier: Classifier, points: Floats) -> float:
    return float(
        accuracy_score(truth, classifier.grades[classifier.chances(points).argmax(axis=1)])
    )


TASKS = (
    Task("severity", "Spearman", range(10, 181, 10), _correlation, _loops),
    Task("quality", "accuracy", range(50, 451, 40), _accuracy, _frames),
)


def tested_rows(clips: list[Clip], split: int) -> Column:
    groups = np.array([clip.group for clip in clips])
    eligible = {c.group for c in clips if (c.fold in CHOOSING_FOLDS) == (split in CHOOSING)}
    count = round(TESTED_SHARE * len(set(groups)))
    return np.isin(groups, np.random.default_rng(split).permutation(sorted(eligible))[:count])


def curve(
    task: Task, sampler: Sampler, points: Floats, grades: Floats, tested: Column, split: int
) -> list[float]:
    """The score after each round. All samplers start from the same labels."""
    pool, truth = points[~tested], grades[~tested]
    known, rng = np.full(len(pool), np.nan, np.float32), np.random.default_rng(split)
    asked = list(rng.permutation(len(pool))[: task.counts.start])
    scores = []
    for _ in task.counts:
        known[asked] = truth[asked]
        classifier = sampler.teach(pool, known)
        scores.append(task.score(grades[tested], classifier, points[tested]) if classifier else 0)
        ranked = sampler.ranked(pool, classifier, rng)
        asked = sampler.batch(pool, iter(ranked[np.isnan(known[ranked])]), task.counts.step)
    return scores


def measure(task: Task, clips: list[Clip], analyser: Analyser, work: Path) -> dict[int, dict]:
    """By split and sampler: the curve, then the all-labels figure. A stopped run resumes."""
    samples = cache(lambda: task.samples(clips, analyser, work))
    points = cache(lambda learner: learner.project(samples()[1]))  # uses no labels
    results = {}
    for split in progress([*CHOOSING, *REPORTING], task.name):
        path = work / f"{task.name}-{analyser.identity.digest[:12]}-{split}.json"
        if not path.exists():
            owners, _, grades = samples()
            tested = tested_rows(owners, split)
            curves = {}
            for learner in Learner:
                seen = points(learner)
                classifier = learner.fit(seen[~tested], grades[~tested])
                with_all_labels = task.score(grades[tested], classifier, seen[tested])
                curves |= {
                    name: [*curve(task, sampler, seen, grades, tested, split), with_all_labels]
                    for name, sampler in SAMPLERS.items()
                    if sampler.learner is learner
                }
            path.write_text(json.dumps(curves))
        results[split] = json.loads(path.read_text())
    return results


def areas(curves: Column) -> Column:
    """Under each split's curve, over the width of the plot: so, its mean height."""
    return np.trapezoid(curves[:, :-1], axis=1) / (curves.shape[1] - 2)


def labels_needed(task: Task, curves: Column) -> str:
    """For the mean curve to reach 90% of the all-labels figure."""
    *mean, whole = curves.mean(axis=0)
    enough = (str(n) for n, score in zip(task.counts, mean, strict=True) if score >= 0.9 * whole)
    return next(enough, f"over {task.counts[-1]}")


def summary(task: Task, choosing: dict[str, Column], reporting: dict[str, Column]) -> str:
    rows = []
    for name, curves in reporting.items():
        gains = areas(curves) - areas(reporting[f"{SAMPLERS[name].learner}-random"])
        area = (f"{areas(each).mean():.3f}" for each in (choosing[name], curves))
        gain = f"{gains.mean():+.3f} ± {gains.std(ddof=1):.3f}"
        rows.append([name, *area, gain, labels_needed(task, curves), curves[:, -1].mean()])
    header = [
        "sampler",
        "area, choosing",
        "area",
        "over random ± SD",
        "labels for 90%",
        "all labels",
    ]
    active = [name for name, sampler in SAMPLERS.items() if sampler.query is not Query.RANDOM]
    best = max(active, key=lambda name: areas(choosing[name]).mean())
    random = f"{SAMPLERS[best].learner}-random"
    return (
        f"{task.name}, {task.measure}. On the choosing splits, {best} is the best that uses the "
        f"labels; for 90% it needs {labels_needed(task, choosing[best])} there, and {random} "
        f"{labels_needed(task, choosing[random])}.\n\n{table(header, rows)}"
    )


def plot(results: dict[Task, dict[str, Column]], path: Path) -> None:
    colours = dict(zip(Query, ("#555555", "#0072b2", "#d55e00"), strict=True))
    dashes = dict(zip(Thinning, ("-", "--", ":"), strict=True))
    figure = Figure(figsize=(10, 7), layout="constrained")
    grid = figure.subplots(len(results), len(Learner), sharey="row")
    for row, (task, curves) in zip(grid, results.items(), strict=True):
        for axes, learner in zip(row, Learner, strict=True):
            for name, each in SAMPLERS.items():
                if each.learner is learner:
                    *mean, whole = curves[name].mean(axis=0)
                    style = {"color": colours[each.query], "linestyle": dashes[each.thinning]}
                    axes.plot(task.counts, mean, label=name.partition("-")[2], **style)
            axes.axhline(0.9 * whole, color="#009e73", linewidth=1, label="90% of all labels")
            axes.set(title=f"{task.name}, {learner}", xlabel="labels", ylabel=task.measure)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.savefig(path, dpi=90)


def main(
    manifest: Annotated[Path, typer.Argument(help="The public data's clips.csv.")],
    model: Annotated[Path, typer.Option(help="A bundle that never learnt from the blues set.")],
    work: Annotated[Path, typer.Option(help="For results and the plot.")] = Path("runs/curves"),
) -> None:
    analyser = Analyser.load(model)
    clips = [clip for clip in read_manifests([manifest]) if clip.set == "blues"]
    if any(clip.digest in analyser.bundle.card.learnt_from for clip in clips):
        raise typer.BadParameter("this model has learnt from the labels that are asked for")
    work.mkdir(parents=True, exist_ok=True)
    reported = {}
    for task in TASKS:
        results = measure(task, clips, analyser, work)
        choosing, reported[task] = (
            {name: np.array([results[split][name] for split in splits]) for name in SAMPLERS}
            for splits in (CHOOSING, REPORTING)
        )
        print(summary(task, choosing, reported[task]))
    plot(reported, work / "label-efficiency.png")


if __name__ == "__main__":
    typer.run(main)
