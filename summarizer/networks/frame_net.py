"""One small trunk with three necks: a classifier's, a segmenter's and an autoencoder's."""

from enum import IntEnum, auto

import segmentation_models_pytorch as smp
import torch
from segmentation_models_pytorch.decoders.unet.decoder import UnetDecoder
from torch import Tensor, nn
from torch.nn import functional

from summarizer.results import Finding

ENCODER = "tu-mobilenetv4_conv_small"
LATENT_WIDTH = 128
THUMBNAIL_SIDE = 32
_SUBPLEURAL = 4  # rows of 64
# Class 0 is the background.
MASK_CLASSES = {finding: number for number, finding in enumerate(Finding, start=1)}


class Head(IntEnum):
    """The classifier's logits. Severity and quality are ordinal: one logit for each step up."""

    ABNORMAL = 0
    SEVERITY_2 = 1
    SEVERITY_3 = 2
    A_LINES = 3
    B_LINES = 4
    LUNG = 5
    QUALITY_2 = 6
    QUALITY_3 = 7
    QUALITY_4 = 8
    QUALITY_5 = 9


class Sign(IntEnum):
    """Measurements from the masks. In a row of evidence they follow the heads."""

    FEW_A_LINES = len(Head)
    B_LINE_AREA = auto()
    CONSOLIDATED_AREA = auto()
    DARK_UNDER_PLEURA = auto()


SEVERITY = slice(Head.ABNORMAL, Head.SEVERITY_3 + 1)
SCORES = slice(Head.ABNORMAL, Head.B_LINES + 1)
QUALITY = slice(Head.QUALITY_2, Head.QUALITY_5 + 1)


def standardised(frames: Tensor) -> Tensor:
    """(N, H, W) grey levels to (N, 1, H, W), free of gain. Near-black frames stay faint."""
    images = frames.float()[:, None]
    mean = images.mean((2, 3), keepdim=True)
    return (images - mean) / (images.std((2, 3), keepdim=True) + 6)


def _neck(channels: int, width: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(channels, width, 1, bias=False), nn.BatchNorm2d(width), nn.ReLU()
    )


class _DepthwiseConv(nn.Conv2d):
    """Stays out of mixed precision: on a CPU, its bfloat16 gradient is up to 40 times slower."""

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().forward(input.to(self.weight.dtype)).to(input.dtype)


class FrameNet(nn.Module):
    def __init__(self, *, imagenet: bool = False) -> None:
        super().__init__()
        self.trunk = smp.encoders.get_encoder(ENCODER, in_channels=1, weights=imagenet or None)
        for layer in self.trunk.modules():
            if isinstance(layer, nn.Conv2d) and layer.groups > 1:
                layer.__class__ = _DepthwiseConv
        *skips, deepest = self.trunk.out_channels[1:]
        self.classifier_neck = _neck(deepest, LATENT_WIDTH)
        self.classifier = nn.Sequential(nn.Dropout(0.2), nn.Linear(LATENT_WIDTH, len(Head)))
        self.segmenter_neck = _neck(deepest, LATENT_WIDTH)
        self.mask_decoder = UnetDecoder([*skips, LATENT_WIDTH], (64, 48, 32, 16), n_blocks=4)
        self.mask_head = nn.Sequential(
            nn.Conv2d(16, 4 * (len(MASK_CLASSES) + 1), 3, padding=1), nn.PixelShuffle(2)
        )
        self.autoencoder_neck = nn.Sequential(
            _neck(skips[-1], 16), nn.Flatten(), nn.Linear(16 * 8 * 8, LATENT_WIDTH)
        )
        self.image_decoder = nn.Sequential(
            nn.Linear(LATENT_WIDTH, 256), nn.ReLU(), nn.Linear(256, THUMBNAIL_SIDE**2)
        )

    def features(self, frames: Tensor) -> list[Tensor]:
        """(N, 128, 128) grey levels to the trunk's maps at strides 2 to 32."""
        images = standardised(frames).to(next(self.parameters()).dtype)
        return list(self.trunk(images.contiguous(memory_format=torch.channels_last))[1:])

    def describe(self, features: list[Tensor]) -> tuple[Tensor, Tensor]:
        """The logits (N, len(Head)) and the L2-normalised latents (N, 3, LATENT_WIDTH)."""
        classifier = self.classifier_neck(features[-1]).mean((2, 3))
        segmenter = self.segmenter_neck(features[-1]).mean((2, 3))
        autoencoder = self.autoencoder_neck(features[-2])
        latents = torch.stack([classifier, segmenter, autoencoder], dim=1).float()
        return self.classifier(classifier).float(), functional.normalize(latents, dim=2)

    def segment(self, features: list[Tensor]) -> Tensor:
        """Class logits, (N, 1 + len(MASK_CLASSES), 128, 128)."""
        logits: Tensor = self.mask_head(self._decoded(features)).contiguous().float()
        return logits

    def measure(self, features: list[Tensor], frames: Tensor) -> Tensor:
        """The signs of disease in each frame's masks, (N, len(Sign)); more is worse."""
        classes = self.mask_head[0](self._decoded(features))[:, ::4]  # every second pixel will do
        shares = classes.contiguous().float().softmax(dim=1)
        _, _, a_lines, b_lines, consolidation = (shares.mean((2, 3)) + 1e-3).log().T
        pleura, image = shares[:, MASK_CLASSES[Finding.PLEURAL_LINE]], frames[:, ::2, ::2].float()
        on = (pleura * image).sum((1, 2))
        under = (pleura[:, :-_SUBPLEURAL] * image[:, _SUBPLEURAL:]).sum((1, 2))
        darkness = 1 - (under / (on + 5 * pleura.sum((1, 2)) + 5)).clamp(max=1)
        return torch.stack([-a_lines, b_lines, consolidation, darkness], dim=1)

    def _decoded(self, features: list[Tensor]) -> Tensor:
        decoded: Tensor = self.mask_decoder([*features[:-1], self.segmenter_neck(features[-1])])
        return decoded

    def reconstruct(self, latents: Tensor) -> Tensor:
        """The standardised frames, (N, 1, 32, 32), from their autoencoder latents alone."""
        pixels: Tensor = self.image_decoder(latents[:, 2] * LATENT_WIDTH**0.5).float()
        return pixels.view(-1, 1, THUMBNAIL_SIDE, THUMBNAIL_SIDE)
