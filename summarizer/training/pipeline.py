"""A whole training run: one model for each fold, to calibrate and measure, then one on all data."""

import copy
import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path

import torch
from pydantic import JsonValue
from pydantic_core import to_jsonable_python

from summarizer.bundle import Bundle, Card
from summarizer.device import choose_device
from summarizer.networks.frame_net import FrameNet
from summarizer.networks.policy import Policy
from summarizer.networks.runner import Readout, Runner
from summarizer.observations import Observations
from summarizer.results import Finding
from summarizer.scoring import Calibration, pooled_logits, refusal
from summarizer.training.calibrating import fit_scoring, with_readout
from summarizer.training.corpus import Footage
from summarizer.training.errors import TrainingError
from summarizer.training.evaluation.scores import Scored, measure_table
from summarizer.training.examples import Stills
from summarizer.training.finetuning import Lessons, finetune
from summarizer.training.fitting import Schedule
from summarizer.training.manifest import Clip
from summarizer.training.medaug import LEARNING_RATE, medaug
from summarizer.training.outlines import Outlined, as_stills
from summarizer.training.pretraining import pretrain
from summarizer.training.recipe import Recipe
from summarizer.training.reinforce import Pools, observe_footage, policy_schedule, train_policy
from summarizer.training.synthetic import simulated_stills


def bundle_folder(run: Path, held_out: int | None = None) -> Path:
    return run / ("model" if held_out is None else f"without-fold-{held_out}")


@dataclass(frozen=True)
class Run:
    """Every stage checkpoints into `work` under a hash of what it depends on, so running again
    resumes, and changed data or settings never pick up a stale stage."""

    footage: Sequence[Footage]
    outlined: Sequence[Outlined]
    recipe: Recipe
    work: Path
    start: Bundle | None = None  # None starts from ImageNet weights and the simulator
    device: str = "auto"
    notes: dict[str, JsonValue] = field(default_factory=dict)  # for the bundle's provenance

    @cached_property
    def folds(self) -> list[int]:
        folds = sorted({each.clip.fold for each in self.footage if each.clip.labels.lung})
        if len(folds) < 2:
            raise TrainingError("calibration needs lung loops in at least two folds: add patients")
        return folds

    def bundle(self, held_out: int | None = None) -> Bundle:
        """The model that learnt from every fold but `held_out`."""
        (readout, calibration), net = self._scoring(held_out), self.frame_net(held_out)
        taught = self._taught(held_out)
        torch.manual_seed(self.recipe.seed)
        policy = copy.deepcopy(self.start.policy) if self.start else Policy()
        schedule = policy_schedule(self.recipe.policy_steps, self.recipe.seed)
        checkpoint = self._checkpoint("policy", held_out, schedule, readout)
        pools = Pools(Runner(net, self._device, readout), taught, self.recipe.simulated_loops)
        train_policy(policy, pools, schedule, checkpoint)
        provenance = self.notes | {
            "recipe": to_jsonable_python(asdict(self.recipe)),
            "started_from": str(self.start.identity) if self.start else "ImageNet",
            "torch": str(torch.__version__),
            "loops": len(taught),
            "groups": len({each.clip.group for each in taught}),
            "outlined_frames": sum(each.clip.fold != held_out for each in self.outlined),
        }
        hidden = () if self.recipe.draw_consolidation else (Finding.CONSOLIDATION,)
        card = Card(
            name=self.recipe.name + ("" if held_out is None else f"-without-fold-{held_out}"),
            readout=readout,
            calibration=calibration,
            findings=tuple(name for name in Finding if name not in hidden),
            provenance=provenance,
            learnt_from=tuple(sorted({each.clip.digest for each in taught})),
            out_of_fold=self._figures() if held_out is None else "",
        )
        return Bundle(net, policy, card)

    def frame_net(self, held_out: int | None) -> FrameNet:
        recipe, taught = self.recipe, self._taught(held_out)
        net = copy.deepcopy(self._first_net)
        if recipe.medaug:
            lungs = [each for each in taught if each.clip.labels.lung is not False]
            schedule = Schedule(recipe.medaug_steps, LEARNING_RATE, recipe.seed)
            medaug(net, lungs, recipe.medaug, schedule, self._checkpoint("medaug", held_out))
        outlined = as_stills([each for each in self.outlined if each.clip.fold != held_out])
        schedule = Schedule(recipe.real_steps, recipe.real_learning_rate, recipe.seed)
        lessons = Lessons(taught, self._stills, outlined)
        finetune(net, lessons, recipe.masks, schedule, self._checkpoint("real", held_out))
        return net

    def _taught(self, held_out: int | None) -> list[Footage]:
        return [each for each in self.footage if each.clip.fold != held_out]

    def _scoring(self, held_out: int | None) -> tuple[Readout, Calibration]:
        return fit_scoring(
            [(c.labels, seen) for c, seen in self._out_of_fold if c.fold != held_out]
        )

    def _figures(self) -> str:
        by_fold = {fold: self._scoring(fold) for fold in self.folds}
        scored = []
        for clip, seen in self._out_of_fold:
            readout, calibration = by_fold[clip.fold]
            read = with_readout(seen, readout)
            scores = calibration.scores(pooled_logits(read), b_line_count=0)
            scored.append(Scored(clip, None if refusal(read) else scores))
        return measure_table(scored)

    @cached_property
    def _out_of_fold(self) -> list[tuple[Clip, Observations]]:
        """Each lung loop, as seen by the network that did not learn from its fold."""
        runners = {fold: Runner(self.frame_net(fold), self._device) for fold in self.folds}
        lungs = [each for each in self.footage if each.clip.labels.lung]
        return [(each.clip, observe_footage(runners[each.clip.fold], each)) for each in lungs]

    @cached_property
    def _first_net(self) -> FrameNet:
        torch.manual_seed(self.recipe.seed)
        net = copy.deepcopy(self.start.net) if self.start else FrameNet(imagenet=True)
        net.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if not self.start:
            schedule = Schedule(self.recipe.simulator_steps, 2e-3, self.recipe.seed)
            key = _digest(schedule, self.recipe.simulated_stills)
            pretrain(net, self._stills, schedule, self._path("simulator", key))
        return net

    @cached_property
    def _stills(self) -> Stills:
        return simulated_stills(self.recipe.simulated_stills, self.work / "cache")

    @cached_property
    def _device(self) -> torch.device:
        return choose_device(self.device)

    def _checkpoint(self, stage: str, held_out: int | None, *more: object) -> Path:
        part = "all" if held_out is None else f"without-fold-{held_out}"
        return self._path(f"{stage}-{part}", _digest(self._inputs, *more))

    def _path(self, name: str, key: str) -> Path:
        return self.work / "checkpoints" / key / f"{name}.safetensors"

    @cached_property
    def _inputs(self) -> str:
        """A hash of all that the frame network depends on."""
        later = {"name", "policy_steps", "draw_consolidation"}
        return _digest(
            {name: value for name, value in asdict(self.recipe).items() if name not in later},
            self.start and self.start.identity,
            [(each.clip.digest, replace(each.clip, path=Path())) for each in self.footage],
            [(each.clip.fold, _digest(each.classes.tobytes())) for each in self.outlined],
        )


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]
