"""Trains a site's model on some of its patients, and judges it on the others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from dicom_node.adapt.archive import Archive
from dicom_node.adapt.cohort import HELD_OUT, lot
from dicom_node.adapt.comparison import Contest, compare_masks, compare_scores, verdict
from dicom_node.console.rendering import environment
from dicom_node.reading import open_source
from dicom_node.settings import Settings
from summarizer.analyser import Analyser
from summarizer.bundle import Bundle
from summarizer.networks.frame_net import MASK_CLASSES
from summarizer.results import Finding
from summarizer.training.corpus import Opener, load_footage
from summarizer.training.errors import TrainingError
from summarizer.training.evaluation.scores import score_clips
from summarizer.training.manifest import Clip
from summarizer.training.outlines import Outlined
from summarizer.training.pairing import Pairing
from summarizer.training.pipeline import Run
from summarizer.training.recipe import Method, Recipe

REPORT_FILE = "report.html"
_MOST_UNLABELLED = 400  # at up to 5 MB of memory each
_LEAST_CONSOLIDATIONS = 20  # outlined frames, before the model is let draw them


def site_recipe(name: str, steps: int, pairing: Pairing) -> Recipe:
    """Every stage is as long as `steps` makes the main one, in proportion."""
    return Recipe(
        name=name,
        simulated_stills=10 * steps,
        simulator_steps=8 * steps,
        medaug=pairing,
        medaug_steps=max(1, steps // 5),
        real_steps=steps,
        masks=Method.MUTUAL_INFORMATION,
        policy_steps=max(1, steps // 5),
    )


@dataclass(frozen=True)
class Adaptation:
    archive: Archive
    clips: dict[Path, Clip]
    outlined: Sequence[Outlined]
    current: Analyser
    settings: Settings

    def run(self, recipe: Recipe, work: Path, out: Path, *, from_scratch: bool) -> list[Contest]:
        """`out` appears whole, with its report, or not at all."""
        taught = self._taught()
        outlined = [each for each in self.outlined if each.clip.fold != HELD_OUT]
        start = None if from_scratch else self._start(taught)
        consolidations = sum(MASK_CLASSES[Finding.CONSOLIDATION] in e.classes for e in outlined)
        drawn = start is not None and Finding.CONSOLIDATION in start.card.findings
        recipe = replace(
            recipe, draw_consolidation=drawn or consolidations >= _LEAST_CONSOLIDATIONS
        )
        out.parent.mkdir(parents=True, exist_ok=True)
        footage = load_footage(taught, self._open, work / "cache")
        bundle = Run(footage, outlined, recipe, work, start, self.settings.device).bundle()
        with TemporaryDirectory(prefix=".", dir=out.parent) as scratch:
            draft = Path(scratch, "model")
            bundle.save(draft)
            new = Analyser.load(draft, self.settings.device)
            contests = self._compare(new)
            report = self._report(new, contests, taught, len(outlined))
            (draft / REPORT_FILE).write_text(report, encoding="utf-8")
            draft.rename(out)
        return contests

    @property
    def _open(self) -> Opener:
        return partial(open_source, limits=self.settings.limits)

    def _taught(self) -> list[Clip]:
        """The labelled loops, and for MedAug whole patients' worth of the unlabelled."""
        lung = {loop.path for loop in self.archive.loops if loop.sketch.looks_like_lung}
        clips = [clip for clip in self.clips.values() if clip.fold != HELD_OUT]
        unlabelled = [clip for clip in clips if clip.labels.lung is None and clip.path in lung]
        unlabelled.sort(key=lambda clip: lot(clip.group))
        return [c for c in clips if c.labels.lung is not None] + unlabelled[:_MOST_UNLABELLED]

    def _start(self, taught: list[Clip]) -> Bundle:
        """Calibration needs loops that the start has not seen, so a site's model is made anew."""
        current, shipped = self.current.bundle, Bundle.load()
        if current.identity == shipped.identity or not any(
            clip.labels.lung and clip.digest in current.card.learnt_from for clip in taught
        ):
            return current
        if current.card.provenance.get("started_from") == str(shipped.identity):
            return shipped
        raise TrainingError(
            f"{current.identity} has learnt from these loops, so they cannot calibrate a model "
            "that starts from it. Add --from-scratch, or give --model the one it started from."
        )

    @cached_property
    def _known_patients(self) -> set[str]:
        """Those held out now from whom the current model has learnt."""
        learnt = self.current.bundle.card.learnt_from
        return {c.group for c in self.clips.values() if c.fold == HELD_OUT and c.digest in learnt}

    def _is_fair(self, clip: Clip) -> bool:
        return clip.fold == HELD_OUT and clip.group not in self._known_patients

    def _compare(self, new: Analyser) -> list[Contest]:
        tested = [c for c in self.clips.values() if c.labels.lung is not None and self._is_fair(c)]
        scored = (score_clips(tested, {HELD_OUT: each}, self._open) for each in (self.current, new))
        outlined = [each for each in self.outlined if self._is_fair(each.clip)]
        return [*compare_scores(*scored), *compare_masks(self.current, new, outlined)]

    def _report(
        self, new: Analyser, contests: list[Contest], taught: list[Clip], outlined: int
    ) -> str:
        """Counts and figures alone: the report goes wherever the bundle goes."""
        outcome, sentence = verdict(contests)
        labelled = [clip for clip in self.clips.values() if clip.labels.lung is not None]
        page = environment([Path(__file__).with_name("templates")]).get_template(REPORT_FILE)
        return page.render(
            current=self.current.identity,
            new=new.identity,
            started_from=new.bundle.card.provenance["started_from"],
            outcome=outcome.name,
            sentence=sentence,
            contests=contests,
            labelled=sum(clip.labels.lung is not None for clip in taught),
            unlabelled=sum(clip.labels.lung is None for clip in taught),
            patients=len({clip.group for clip in taught}),
            outlined=outlined,
            seen_before=sum(clip.fold == HELD_OUT and not self._is_fair(clip) for clip in labelled),
            has_other_organs=any(clip.labels.lung is False for clip in taught),
        )
