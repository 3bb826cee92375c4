"""Other ways to choose a summary, each under the same frame budget as ours."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy import ndimage
from scipy.special import expit

from summarizer.analyser import keep_logits
from summarizer.loop import Floats
from summarizer.networks.frame_net import SEVERITY
from summarizer.networks.policy import LOGIT_BOUND, Policy
from summarizer.selection import Candidates, select
from summarizer.training.evaluation.cases import Case

Selector = Callable[[Case, Candidates], list[int]]


def with_policy(policies: Mapping[int, Policy]) -> Selector:
    return lambda case, runs: select(runs, keep_logits(policies[case.fold], case.seen))


def selectors(ours: Mapping[int, Policy], dr_dsn: Mapping[int, Policy]) -> dict[str, Selector]:
    """The policies are by fold."""

    def top_of_dr_dsn(case: Case, runs: Candidates) -> list[int]:
        return _top_runs(runs, keep_logits(dr_dsn[case.fold], case.seen))

    def prototype(case: Case, runs: Candidates) -> list[int]:
        return _top_windows(case, runs, expit(keep_logits(ours[case.fold], case.seen)))

    def rule_with_classifier(case: Case, runs: Candidates) -> list[int]:
        return select(runs, LOGIT_BOUND * (2 * _unhealthy(case) - 1))

    return {
        "uniform runs": _uniform,
        "random runs": _random,
        "top by classifier": lambda case, runs: _top_runs(runs, _unhealthy(case)),
        "k-medoids": _k_medoids,
        "DR-DSN": top_of_dr_dsn,
        "prototype's rule": prototype,
        "our rule, no policy": lambda case, runs: select(runs, np.zeros_like(_unhealthy(case))),
        "our rule, classifier for policy": rule_with_classifier,
        "our rule and policy": with_policy(ours),
    }


def _unhealthy(case: Case) -> Floats:
    return np.asarray(expit(case.seen.logits[:, SEVERITY]).mean(axis=1), np.float32)


def _in_order(runs: Candidates, preferred: list[int]) -> list[int]:
    """As many as the budget allows, passing over those that overlap an earlier one."""
    kept: list[int] = []
    for run in preferred:
        if (np.abs(runs.starts[kept] - runs.starts[run]) >= runs.length).all():
            kept.append(run)
        if len(kept) == runs.allowed:
            break
    return runs.frames(np.array(kept))


def _uniform(_: Case, runs: Candidates) -> list[int]:
    middles = (np.arange(runs.allowed) + 0.5) * len(runs.starts) / runs.allowed
    return _in_order(runs, middles.astype(int).tolist())


def _random(case: Case, runs: Candidates) -> list[int]:
    rng = np.random.default_rng([len(runs.starts), *(each.start for each in case.stretches)])
    return _in_order(runs, rng.permutation(len(runs.starts)).tolist())


def _top_runs(runs: Candidates, step_scores: Floats) -> list[int]:
    return _in_order(runs, np.argsort(-step_scores[runs.steps].mean(axis=1)).tolist())


def _k_medoids(_: Case, runs: Candidates) -> list[int]:
    """PAM's greedy build; medoids that overlap give way to the next best."""
    distances = 1 - runs.looks @ runs.looks.T
    nearest = np.full(len(distances), 2.0, np.float32)
    free = np.ones(len(distances), bool)
    medoids = []
    for _round in range(runs.allowed):
        medoid = int(np.where(free, np.minimum(distances, nearest).sum(axis=1), np.inf).argmin())
        nearest = np.minimum(nearest, distances[medoid])
        free &= np.abs(runs.starts - runs.starts[medoid]) >= runs.length
        medoids.append(medoid)
    return _in_order(runs, medoids)


def _top_windows(case: Case, runs: Candidates, step_scores: Floats) -> list[int]:
    """The union of the best five-frame windows: up to the budget, instead of the top 15%."""
    scores = np.repeat(step_scores, case.seen.stride)[: case.seen.frame_count]
    kept: set[int] = set()
    for start in np.argsort(-ndimage.uniform_filter1d(scores, 5)[2:-2]):
        if len(wider := kept | set(range(start, start + 5))) > runs.allowed * runs.length:
            break
        kept = wider
    return sorted(kept)
