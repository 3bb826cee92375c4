"""Pairs loops with models that never learnt from them, and runs each kind of measurement."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from summarizer.analyser import Analyser
from summarizer.training.corpus import Opener, load_footage
from summarizer.training.errors import TrainingError
from summarizer.training.evaluation.ablations import DR_DSN, ablation_table
from summarizer.training.evaluation.baselines import selectors
from summarizer.training.evaluation.cases import SIMULATED_FOLD, Case, real_cases, simulated_cases
from summarizer.training.evaluation.masks import outline_table, pleura_table
from summarizer.training.evaluation.plots import plot_scores, plot_summary
from summarizer.training.evaluation.scores import score_clips, score_tables
from summarizer.training.evaluation.summaries import summary_table
from summarizer.training.manifest import Clip
from summarizer.training.outlines import read_outlines
from summarizer.training.pipeline import bundle_folder
from summarizer.training.recipe import Recipe
from summarizer.training.reinforce import Pools

_SIMULATED_SEEDS = range(60)


@dataclass(frozen=True)
class Trial:
    clips: Sequence[Clip]
    open_loop: Opener
    run: Path | None = None
    model: Path | None = None  # without a run; None is the shipped model
    plots: Path | None = None
    device: str = "auto"

    def scores(self) -> str:
        if not any(clip.labels.lung for clip in self._unseen):
            return (
                f"{self._final.identity} learnt from all these lung loops, so figures on them "
                "would flatter it. Give the run that made it with --run. Its figures out of fold, "
                f"as recorded in training:\n\n{self._final.bundle.card.out_of_fold}"
            )
        scored = score_clips(self._unseen, self._by_fold, self.open_loop)
        if self.plots:
            plot_scores(scored, self._plot("scores.png"))
        left_out = len(self.clips) - len(self._unseen)
        note = f"\nLeft out: {left_out} loops of groups that the model learnt from.\n"
        return score_tables(scored) + note * bool(left_out)

    def masks(self, outlines: Path | None, folder: Path, pleura: Path | None) -> str:
        outlined = read_outlines(outlines, folder, self._unseen, self.open_loop)
        tables = [outline_table(outlined, self._by_fold)] if outlined else []
        return "\n".join(tables + ([pleura_table(pleura, self._final)] if pleura else []))

    def summaries(self) -> str:
        analysers = self._by_fold | {SIMULATED_FOLD: self._final}
        ours = {fold: each.bundle.policy for fold, each in analysers.items()}
        dr_dsn = {
            fold: DR_DSN.trained(self._pools(fold), Recipe.policy_steps, 1, self._folder(each))
            for fold, each in analysers.items()
        }
        cases = [*self._simulated, *real_cases(self._unseen, self._by_fold, self.open_loop)]
        if self.plots:
            plot_summary(cases[0], self._final.bundle, self._plot("summary.png"))
        return summary_table(cases, selectors(ours, dr_dsn))

    def ablations(self) -> str:
        pools, folder = self._pools(SIMULATED_FOLD), self._folder(self._final)
        return ablation_table(self._simulated, pools, Recipe.policy_steps, folder)

    @cached_property
    def _final(self) -> Analyser:
        return Analyser.load(bundle_folder(self.run) if self.run else self.model, self.device)

    @cached_property
    def _by_fold(self) -> dict[int, Analyser]:
        folds = sorted({clip.fold for clip in self.clips})
        if not self.run:
            return dict.fromkeys(folds, self._final)
        folders = {fold: bundle_folder(self.run, fold) for fold in folds}
        return {
            fold: Analyser.load(folder, self.device) if folder.exists() else self._final
            for fold, folder in folders.items()
        }

    @cached_property
    def _unseen(self) -> list[Clip]:
        """The clips of those groups that have no file among their model's training data."""
        known = {fold: set(each.bundle.card.learnt_from) for fold, each in self._by_fold.items()}
        seen = {clip.group for clip in self.clips if clip.digest in known[clip.fold]}
        return [clip for clip in self.clips if clip.group not in seen]

    @cached_property
    def _simulated(self) -> list[Case]:
        return list(simulated_cases(self._final, _SIMULATED_SEEDS))

    def _pools(self, fold: int) -> Pools:
        taught = [clip for clip in self.clips if clip.fold != fold]
        footage = load_footage(taught, self.open_loop, self._run / "cache")
        return Pools(self._by_fold.get(fold, self._final).runner, footage, Recipe().simulated_loops)

    def _folder(self, analyser: Analyser) -> Path:
        return self._run / "checkpoints" / analyser.identity.digest[:12]

    @property
    def _run(self) -> Path:
        if not self.run:
            raise TrainingError("this part trains policies to compare with: give a run with --run")
        return self.run

    def _plot(self, name: str) -> Path:
        assert self.plots
        self.plots.mkdir(parents=True, exist_ok=True)
        return self.plots / name
