"""Runs the frame network in batches, as fast as the device allows."""

import copy
import itertools
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from summarizer.device import fast_dtype
from summarizer.loop import Floats, Pixels
from summarizer.networks.frame_net import FrameNet

# A row for each of the first logits: its weight for every head and sign, then its bias.
Readout = tuple[tuple[float, ...], ...]
_Head = Callable[[list[Tensor], Tensor], Sequence[Tensor]]


def read_out(evidence: Floats, readout: Readout) -> Floats:
    logits = evidence.copy()
    for head, (*weights, bias) in enumerate(readout):
        logits[:, head] = evidence @ weights + bias
    return logits


class Runner:
    def __init__(
        self, net: FrameNet, device: torch.device, readout: Readout = (), *, reference: bool = False
    ) -> None:
        """With `reference`, runs the network as trained, in float32: the fast path's yardstick."""
        self._readout = readout
        self.device = device
        self.batch_size = 512 if device.type == "cuda" else 32
        self._net = copy.deepcopy(net).eval()
        if not reference:
            _fold_batch_norms(self._net)
            self._net.to(fast_dtype(device))
        self._net.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def describe(self, frames: Sequence[Pixels] | Pixels) -> tuple[Floats, Floats]:
        """Logits followed by signs, (N, heads + signs), and latents (N, 3, width)."""

        def outputs(features: list[Tensor], batch: Tensor) -> tuple[Tensor, ...]:
            return *self._net.describe(features), self._net.measure(features, batch)

        logits, latents, signs = self._batched(outputs, frames)
        return read_out(np.hstack([logits, signs]), self._readout), latents

    def segment(self, frames: Sequence[Pixels] | Pixels) -> Floats:
        """Class logits, (N, classes, SIDE, SIDE)."""
        return self._batched(lambda features, _: (self._net.segment(features),), frames)[0]

    @torch.inference_mode()
    def _batched(self, head: _Head, frames: Sequence[Pixels] | Pixels) -> list[Floats]:
        results: list[list[Floats]] = []
        done = 0
        while done < len(frames):
            part = np.array(frames[done : done + self.batch_size])
            # Each new batch size costs time and memory for its kernels, so there are only four.
            padding = -len(part) % max(1, self.batch_size // 4)
            try:
                batch = torch.from_numpy(np.pad(part, [(0, padding), (0, 0), (0, 0)]))
                batch = batch.to(self.device)
                outputs = head(self._net.features(batch), batch)
            except torch.OutOfMemoryError:
                if self.batch_size == 1:
                    raise
                self.batch_size //= 2
                continue
            results.append([output[: len(part)].cpu().numpy() for output in outputs])
            done += len(part)
        return [np.concatenate(parts) for parts in zip(*results, strict=True)]


def _fold_batch_norms(module: nn.Module) -> None:
    for parent in list(module.modules()):
        for (name, conv), (norm_name, norm) in itertools.pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, name, fuse_conv_bn_eval(conv, norm))
                # timm keeps the activation inside its norm layer.
                setattr(parent, norm_name, getattr(norm, "act", nn.Identity()))
