"""Real loops, cut down to what the networks see and cached on disk."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open

from summarizer.loop import Loop, Pixels
from summarizer.sampling import sampled_indices
from summarizer.scan_area import SIDE, find_scan_area
from summarizer.training.fitting import progress, save_tensors
from summarizer.training.manifest import Clip

Opener = Callable[[Path], AbstractContextManager[Loop]]
_MOST_STEPS = 300  # 20 s; keeps an archive of long loops within memory


@dataclass(frozen=True)
class Footage:
    clip: Clip
    frames: Pixels  # (steps, SIDE, SIDE)
    step_rate: float

    def random_frame(self, rng: np.random.Generator) -> Pixels:
        frame: Pixels = self.frames[rng.integers(len(self.frames))]
        return frame


@contextmanager
def opened(clip: Clip, open_loop: Opener) -> Iterator[Loop]:
    """A reader's errors do not name the file, and a manifest lists hundreds."""
    try:
        with open_loop(clip.path) as loop:
            yield loop
    except Exception as error:
        error.add_note(str(clip.path))
        raise


def load_footage(clips: Sequence[Clip], open_loop: Opener, cache: Path) -> list[Footage]:
    """Leaves out the clips whose screen shows no scan."""
    loaded = [_footage(clip, open_loop, cache) for clip in progress(clips, "reading loops")]
    return [footage for footage in loaded if len(footage.frames)]


def _footage(clip: Clip, open_loop: Opener, cache: Path) -> Footage:
    path = cache / f"{clip.digest}.safetensors"
    if not path.exists():
        with opened(clip, open_loop) as loop:
            area = find_scan_area(loop)
            indices = sampled_indices(loop)
            indices = indices[:: -(-len(indices) // _MOST_STEPS)]
            cuts = [area.cut(frame) for frame in loop.grey(indices)] if area else []
            frames = torch.from_numpy(np.array(cuts, np.uint8).reshape(-1, SIDE, SIDE))
            rate = torch.tensor(loop.frame_rate / indices.step)
        save_tensors(path, {"frames": frames, "step_rate": rate})
    with safe_open(path, "np") as stored:
        return Footage(clip, stored.get_tensor("frames"), float(stored.get_tensor("step_rate")))
