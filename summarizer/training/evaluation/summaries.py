"""How well each way of choosing frames keeps what matters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from summarizer.loop import Mask
from summarizer.results import Budget
from summarizer.selection import SHORTEST_RUN, Candidates
from summarizer.training.evaluation.baselines import Selector
from summarizer.training.evaluation.cases import Case
from summarizer.training.evaluation.tables import table


@dataclass(frozen=True)
class Outcomes:
    """One selector's summaries. Every share is pooled over their frames or stretches."""

    pairs: list[tuple[Case, Mask]]

    @classmethod
    def of(cls, cases: Sequence[Case], selector: Selector) -> "Outcomes":
        chosen = (selector(case, Candidates.of(case.seen, Budget())) for case in cases)
        return cls(
            [
                (case, np.isin(np.arange(case.seen.frame_count), frames))
                for case, frames in zip(cases, chosen, strict=True)
            ]
        )

    def only(self, *kinds: str) -> "Outcomes":
        return Outcomes([pair for pair in self.pairs if pair[0].kind in kinds])

    def mixed(self) -> "Outcomes":
        """The sweeps that have both severe and other zones."""
        sweeps = self.only("sweep").pairs
        return Outcomes([(c, k) for c, k in sweeps if 0 < c.wanted.sum() < (~c.junk).sum()])

    @property
    def reached(self) -> float:
        kept = [mask[stretch].sum() for case, mask in self.pairs for stretch in case.stretches]
        return _percent(sum(count >= SHORTEST_RUN for count in kept), len(kept))

    @property
    def precision(self) -> float:
        return _percent(self._kept_and_wanted, self._kept)

    @property
    def recall(self) -> float:
        return _percent(self._kept_and_wanted, sum(case.wanted.sum() for case, _ in self.pairs))

    @property
    def f1(self) -> float:
        return 2 * self.precision * self.recall / (self.precision + self.recall)

    @property
    def best_precision(self) -> float:
        """With a perfect classifier, and nothing spent on showing the other zones."""
        best = sum(min(mask.sum(), case.wanted.sum()) for case, mask in self.pairs)
        return _percent(best, self._kept)

    @property
    def junk(self) -> float:
        return _percent(sum((mask & case.junk).sum() for case, mask in self.pairs), self._kept)

    @property
    def removed(self) -> float:
        return 100 - _percent(self._kept, sum(len(mask) for _, mask in self.pairs))

    @property
    def _kept(self) -> int:
        return sum(mask.sum() for _, mask in self.pairs)

    @property
    def _kept_and_wanted(self) -> int:
        return sum((mask & case.wanted).sum() for case, mask in self.pairs)


def _percent(part: float, whole: float) -> float:
    return float(100 * part / whole) if whole else np.nan


def summary_table(cases: Sequence[Case], selectors: Mapping[str, Selector]) -> str:
    outcomes = {name: Outcomes.of(cases, selector) for name, selector in selectors.items()}
    uniform = outcomes["uniform runs"].mixed()
    rows = []
    for name, each in outcomes.items():
        simulated, needles, controls = (each.only(k) for k in ("simulated", "needle", "control"))
        figures = [simulated.reached, simulated.precision, needles.reached, controls.reached]
        figures += [needles.recall, controls.recall, each.only("sweep").reached]
        figures += [each.only("simulated", "sweep").junk, each.removed]
        cells = [f"{figure:.1f}" for figure in figures]
        rows.append([name, *cells[:7], each.mixed().precision / uniform.precision, *cells[7:]])
    header = ["method", "findings kept", "key frames", "needles kept", "controls kept"]
    header += ["needle frames", "control frames", "zones", "severe ÷ uniform", "junk", "removed"]
    counts = {
        kind: sum(len(case.stretches) for case in cases if case.kind == kind)
        for kind in ("simulated", "needle", "sweep")
    }
    return (
        f"{table(header, rows)}\nPer cent, of {counts['simulated']} simulated findings, "
        f"{counts['needle']} needles and {counts['sweep']} zones. A perfect classifier gives "
        f"{uniform.best_precision / uniform.precision:.2f} for severe ÷ uniform.\n"
    )
