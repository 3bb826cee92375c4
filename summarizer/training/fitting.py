"""The one training loop: seeded by step, so that a resumed run ends where a whole one would."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from rich.console import Console
from rich.progress import track
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

_Item = TypeVar("_Item")
_WARM_UP = 0.05
_CLIP_NORM = 5


@dataclass(frozen=True)
class Schedule:
    steps: int
    learning_rate: float
    seed: int = 0
    weight_decay: float = 0.05

    def rate_at(self, step: int) -> float:
        warm = min(1, (step + 1) / (_WARM_UP * self.steps))
        return self.learning_rate * warm * (1 + math.cos(math.pi * step / self.steps)) / 2


def progress(items: Sequence[_Item], description: str) -> Iterator[_Item]:
    yield from track(items, description, console=Console(stderr=True))


def fit(
    module: nn.Module,
    loss: Callable[[np.random.Generator, float], Tensor],
    schedule: Schedule,
    checkpoint: Path,
    checkpoint_seconds: float = 20,
) -> None:
    """Minimises `loss(rng, share of the run done)`, carrying on from `checkpoint` if it exists."""
    parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(parameters, weight_decay=schedule.weight_decay, fused=True)
    done = _restore(checkpoint, module, optimizer) if checkpoint.exists() else 0
    saved_at = time.monotonic()
    module.train()
    steps: Iterable[int] = range(done, schedule.steps)
    if done < schedule.steps:
        steps = progress(range(done, schedule.steps), checkpoint.stem)
    for step in steps:
        rng = np.random.default_rng([schedule.seed, step])
        torch.manual_seed(int(rng.integers(2**31)))
        optimizer.param_groups[0]["lr"] = schedule.rate_at(step)
        optimizer.zero_grad()
        torch.autograd.backward(loss(rng, step / schedule.steps))
        nn.utils.clip_grad_norm_(parameters, _CLIP_NORM, error_if_nonfinite=True)
        optimizer.step()
        if step + 1 == schedule.steps or time.monotonic() - saved_at > checkpoint_seconds:
            _save(checkpoint, module, optimizer, step + 1)
            saved_at = time.monotonic()
    module.eval()


def save_tensors(path: Path, tensors: dict[str, Tensor]) -> None:
    """Atomic, so that a run killed at any moment can resume."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, partial)
    partial.replace(path)


def _save(path: Path, module: nn.Module, optimizer: torch.optim.Optimizer, done: int) -> None:
    tensors = {f"module/{name}": tensor for name, tensor in module.state_dict().items()}
    for number, state in optimizer.state_dict()["state"].items():
        tensors |= {f"{number}/{name}": tensor for name, tensor in state.items()}
    save_tensors(path, tensors | {"run/done": torch.tensor(done)})


def _restore(path: Path, module: nn.Module, optimizer: torch.optim.Optimizer) -> int:
    groups: dict[str, dict[str, Tensor]] = {}
    for key, tensor in load_file(path).items():
        group, name = key.split("/")
        groups.setdefault(group, {})[name] = tensor
    module.load_state_dict(groups.pop("module"))
    done = int(groups.pop("run")["done"])
    state = {int(number): tensors for number, tensors in groups.items()}
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    return done


@torch.no_grad()
def follow(average: nn.Module, module: nn.Module, momentum: float) -> None:
    """Moves `average` a step toward `module`: an exponential moving average of its state."""
    for mine, its in zip(average.state_dict().values(), module.state_dict().values(), strict=True):
        if mine.is_floating_point():
            mine.lerp_(its, 1 - momentum)
