"""MedAug's rules for which of a patient's images count as showing the same thing."""

from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the command line lists these rules, and must not import torch
    from summarizer.training.manifest import Clip


class Pairing(StrEnum):
    SAME_FRAME = "same-frame"  # plain MoCo
    SAME_LOOP = "same-loop"
    SAME_STUDY_SAME_SIDE = "same-study-same-side"
    SAME_STUDY_DISTINCT_SIDES = "same-study-distinct-sides"
    SAME_STUDY_ALL_SIDES = "same-study-all-sides"
    DISTINCT_STUDIES_SAME_SIDE = "distinct-studies-same-side"
    DISTINCT_STUDIES_DISTINCT_SIDES = "distinct-studies-distinct-sides"
    DISTINCT_STUDIES_ALL_SIDES = "distinct-studies-all-sides"
    ALL_STUDIES_SAME_SIDE = "all-studies-same-side"
    ALL_STUDIES_DISTINCT_SIDES = "all-studies-distinct-sides"
    ALL_STUDIES_ALL_SIDES = "all-studies-all-sides"

    def pairs(self, clip: "Clip", other: "Clip") -> bool:
        if self in (Pairing.SAME_FRAME, Pairing.SAME_LOOP):
            return clip.path == other.path
        studies, _, sides, _ = self.split("-")
        sides_known = sides == "all" or bool(clip.side and other.side)
        return (
            clip.group == other.group
            and _holds(studies, clip.study == other.study)
            and sides_known
            and _holds(sides, clip.side == other.side)
        )


def _holds(rule: str, equal: bool) -> bool:
    return rule == "all" or equal == (rule == "same")
