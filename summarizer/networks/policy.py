"""Fuses each frame's latents, and reads the loop both ways to say which frames to keep."""

import torch
from torch import Tensor, nn

from summarizer.networks.frame_net import LATENT_WIDTH
from summarizer.results import LATENT_NAMES

# The policy's say is bounded, so that a stretch unlike all kept ones gets in whatever it thinks.
LOGIT_BOUND = 3.0
_HEADS = 8
_MEMORY = 256


class Fusion(nn.Module):
    """Self-attention across the latents of one frame, then their learned weighted sum."""

    def __init__(self, latents: int) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(LATENT_WIDTH, _HEADS, batch_first=True)
        self.residual_norm = nn.LayerNorm(LATENT_WIDTH)
        self.weights = nn.Parameter(torch.zeros(latents, 1))
        self.output_norm = nn.LayerNorm(LATENT_WIDTH)

    def forward(self, latents: Tensor) -> Tensor:
        """(frames, latents, width) to (frames, width)."""
        attended, _ = self.attention(latents, latents, latents, need_weights=False)
        mixed = self.residual_norm(latents + attended)
        fused: Tensor = self.output_norm((self.weights.softmax(dim=0) * mixed).sum(dim=1))
        return fused


class Policy(nn.Module):
    def __init__(self, latents: tuple[str, ...] = LATENT_NAMES) -> None:
        super().__init__()
        self.used = [LATENT_NAMES.index(name) for name in latents]
        self.fusion = Fusion(len(latents))
        self.lstm = nn.LSTM(LATENT_WIDTH, _MEMORY, batch_first=True, bidirectional=True)
        self.head = nn.Linear(2 * _MEMORY, 1)

    def forward(self, latents: Tensor) -> Tensor:
        """(loops, steps, 3, width) to the logit of keeping each step, (loops, steps)."""
        fused = self.fusion(latents[:, :, self.used].flatten(0, 1))
        context, _ = self.lstm(fused.unflatten(0, latents.shape[:2]))
        return LOGIT_BOUND * torch.tanh(self.head(context)[..., 0] / LOGIT_BOUND)
