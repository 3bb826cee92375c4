"""Which lung zone a loop shows, from the text that the operator left in its header."""

import re
from collections.abc import Iterable, Mapping

SIDES = ("Right", "Left")

_SIDE_WORDS = {"Right": "right|rt|r(?!/o)", "Left": "left|lt|l"}  # R/O is "rule out"
_UPPER, _LOWER = "upper|superior|sup|apical", "lower|inferior|inf|basal"
_NAMED_ZONES = {
    "upper BLUE": (_UPPER, "blue"),
    "lower BLUE": (_LOWER, "blue"),
    "phrenic": ("phrenic",),
    "PLAPS": ("plaps",),
    "anterior upper": ("anterior|ant", _UPPER),
    "anterior lower": ("anterior|ant", _LOWER),
    "lateral upper": ("lateral|lat", _UPPER),
    "lateral lower": ("lateral|lat", _LOWER),
    "posterior upper": ("posterior|post", _UPPER),
    "posterior middle": ("posterior|post", "middle|mid"),
    "posterior lower": ("posterior|post", _LOWER),
}
_SOLDATI_AREAS = {"Right": (1, 2, 3, 7, 8, 11, 12), "Left": (4, 5, 6, 9, 10, 13, 14)}


def _word(choices: str) -> str:
    """Like \\b, but an underscore parts words too."""
    return rf"(?<![^\W_])(?:{choices})(?![^\W_])"


def _numbered(side: str, number: str) -> str:
    not_a_probe = r"(?![-./]\d| ?mhz)"  # linear probes have names such as L3-12
    return _word(rf"(?:{_SIDE_WORDS[side]})(?:[ _-]?(?:lung|zone))*[ _-]?{number}") + not_a_probe


def _named(side: str, words: Iterable[str]) -> str:
    """All the words in any order. Where a zone's number is given too, the number decides."""
    present = "".join(f"(?=.*{_word(word)})" for word in (_SIDE_WORDS[side], *words))
    return f"^(?!.*{_numbered(side, '[1-7]')}){present}"


def _default_zones(side: str) -> dict[str, str]:
    return {
        **{f"{side} {number}": _numbered(side, str(number)) for number in range(1, 8)},
        **{f"{side} {name}": _named(side, words) for name, words in _NAMED_ZONES.items()},
        **{
            f"{side} Soldati area {area}": _word(f"soldati[ _-](?:area|zone|landmark)[ _-]?{area}")
            for area in _SOLDATI_AREAS[side]
        },
    }


DEFAULT_ZONES = _default_zones("Right") | _default_zones("Left")


def find_zone(labels: Iterable[str], zones: Mapping[str, str]) -> str | None:
    """The one zone that all labels allow. Labels that disagree, or name several, give none."""
    named = (
        {zone for zone, pattern in zones.items() if re.search(pattern, label, re.IGNORECASE)}
        for label in labels
    )
    opinions = [candidates for candidates in named if candidates]
    agreed = set.intersection(*opinions) if opinions else set()
    return agreed.pop() if len(agreed) == 1 else None


def side_of(zone: str) -> str | None:
    return next((side for side in SIDES if zone.lower().startswith(side.lower())), None)
