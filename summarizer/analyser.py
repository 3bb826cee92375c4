"""A loop in, an Analysis out."""

from pathlib import Path

import numpy as np
import torch
from scipy.special import expit

from summarizer.bundle import Bundle
from summarizer.device import choose_device
from summarizer.loop import Floats, Loop
from summarizer.masks import count_b_lines, finding_margins, steady_logits
from summarizer.networks.frame_net import SEVERITY, Head
from summarizer.networks.policy import Policy
from summarizer.networks.runner import Runner
from summarizer.observations import Observations, observe
from summarizer.results import Analysis, Budget, KeyFrame, Status, Summary, Timeline
from summarizer.sampling import sampled_indices
from summarizer.scan_area import ScanArea, find_scan_area
from summarizer.scoring import pooled_logits, refusal, worst_step
from summarizer.selection import Candidates, select

DEFAULT_BUDGET = Budget()


class Analyser:
    def __init__(self, bundle: Bundle, device: str = "auto", *, reference: bool = False) -> None:
        self.bundle = bundle
        self.identity = bundle.identity
        self.runner = Runner(
            bundle.net, choose_device(device), bundle.card.readout, reference=reference
        )

    @classmethod
    def load(cls, bundle: Path | None = None, device: str = "auto") -> "Analyser":
        """Loads the shipped model unless given a bundle's folder."""
        return cls(Bundle.load(bundle), device)

    def analyse(self, loop: Loop, budget: Budget = DEFAULT_BUDGET) -> Analysis:
        def refused(status: Status, reason: str) -> Analysis:
            return Analysis(status, loop.frame_count, self.identity, reason)

        if loop.frame_count < 2:
            return refused(Status.NOT_A_LOOP, "it is a single frame")
        area = find_scan_area(loop)
        if area is None:
            return refused(Status.NOT_LUNG, "the screen shows no ultrasound image")
        if area.shows_doppler:
            return refused(Status.NOT_LUNG, "it shows colour Doppler, not plain B-mode")
        seen = self.observe(loop, area)
        if why_not := refusal(seen):
            return refused(*why_not)
        summary = self._summarize(seen, area, budget)
        return Analysis(Status.ANALYSED, loop.frame_count, self.identity, summary=summary)

    def observe(self, loop: Loop, area: ScanArea) -> Observations:
        indices = sampled_indices(loop)
        cuts = map(area.cut, loop.grey(indices))
        return observe(self.runner, cuts, loop.frame_count, loop.frame_rate, indices.step)

    def _summarize(self, seen: Observations, area: ScanArea, budget: Budget) -> Summary:
        card = self.bundle.card
        keep = keep_logits(self.bundle.policy, seen)
        frames = select(Candidates.of(seen, budget), keep)
        probabilities = card.calibration.probabilities(seen.logits)
        key_frames = {}
        for frame, logits in zip(frames, steady_logits(self.runner, seen, frames), strict=True):
            step = seen.step_of(frame)
            margins = finding_margins(logits, card.findings)
            key_frames[frame] = KeyFrame(
                frame,
                abnormal=float(probabilities[step, Head.ABNORMAL]),
                severity=float(probabilities[step, SEVERITY].sum()),
                quality=float(seen.quality[step]),
                b_line_count=count_b_lines(margins),
                coarse_masks=margins,
            )
        b_line_count = max(key_frame.b_line_count for key_frame in key_frames.values())
        timeline = Timeline(
            tuple(range(0, seen.frame_count, seen.stride)),
            np.where(seen.usable, probabilities[:, Head.ABNORMAL], np.float32(np.nan)),
            seen.quality,
            expit(keep),
            seen.latents,
        )
        return Summary(
            card.calibration.scores(pooled_logits(seen), b_line_count),
            tuple(key_frames.values()),
            key_frames[worst_step(seen) * seen.stride],
            area.box,
            area.mask,
            card.findings,
            timeline,
        )


@torch.inference_mode()
def keep_logits(policy: Policy, seen: Observations) -> Floats:
    return np.asarray(policy(torch.from_numpy(seen.latents)[None])[0].numpy(), np.float32)
