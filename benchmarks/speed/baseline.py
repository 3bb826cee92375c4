"""The published prototype's networks, rebuilt from their description. Weights are random."""

import os
import subprocess
import sys
from itertools import pairwise
from statistics import quantiles
from timeit import repeat

import torch
from segmentation_models_pytorch import Unet
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

SIDE = 128


def _pooling_blocks(*widths: int) -> nn.Sequential:
    blocks = (
        nn.Sequential(nn.Conv2d(before, after, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2))
        for before, after in pairwise(widths)
    )
    return nn.Sequential(*blocks)


class Prototype(nn.Module):
    """A ResNet-34 U-Net, its encoder twice more, a classifier and a small autoencoder."""

    def __init__(self) -> None:
        super().__init__()
        self.segmenter = Unet(
            "resnet34", encoder_weights=None, decoder_channels=(256, 128, 64, 32, 16)
        )
        self.classifier = _pooling_blocks(3, 64, 128, 256, 512)
        self.autoencoder = nn.Sequential(
            _pooling_blocks(3, 16, 8, 8), nn.ConvTranspose2d(8, 3, 8, stride=8)
        )

    def forward(self, frame: Tensor) -> list[Tensor]:
        encoder = self.segmenter.encoder
        networks = self.segmenter, encoder, encoder, self.classifier, self.autoencoder
        return [network(frame) for network in networks]


def time_prototype(frames: int) -> tuple[float, float]:
    """Seconds and GFLOP a frame: on the CPU, in fp32, one at a time, with no decoding.

    It runs in its own process, with torch's default threading: lusnode's would slow it down.
    """
    environment = {name: value for name, value in os.environ.items() if name != "OMP_WAIT_POLICY"}
    output = subprocess.check_output([sys.executable, __file__, str(frames)], env=environment)
    seconds, gigaflop = map(float, output.split())
    return seconds, gigaflop


@torch.inference_mode()
def _measure(frames: int) -> tuple[float, float]:
    """The time is that of the quickest tenth, so that other load does not flatter the ratios."""
    prototype, frame = Prototype().eval(), torch.rand(1, 3, SIDE, SIDE)
    with FlopCounterMode(display=False) as counter:
        prototype(frame)
    times = repeat(lambda: prototype(frame), repeat=frames, number=1)
    return quantiles(times, n=10)[0], counter.get_total_flops() / 1e9


if __name__ == "__main__":
    print(*_measure(int(sys.argv[1])))
