import pytest

from sr_writer.zones import DEFAULT_ZONES, find_zone


@pytest.mark.parametrize(
    ("label", "zone"),
    [
        ("R1", "Right 1"),
        ("lung_l4_clip", "Left 4"),
        ("LUNG R 6", "Right 6"),
        ("Left lung zone 7", "Left 7"),
        ("Right upper BLUE point", "Right upper BLUE"),
        ("BLUE lower, left", "Left lower BLUE"),
        ("L PLAPS", "Left PLAPS"),
        ("PLAPS-point (right)", "Right PLAPS"),
        ("RT ANT SUP", "Right anterior upper"),
        ("left lower lateral", "Left lateral lower"),
        ("Right posterior middle", "Right posterior middle"),
        ("Soldati area 1", "Right Soldati area 1"),
        ("Soldati area 14", "Left Soldati area 14"),
        ("R1 right anterior upper", "Right 1"),
        ("L12-4 R2", "Right 2"),
    ],
)
def test_default_patterns(label, zone):
    assert find_zone([label], DEFAULT_ZONES) == zone


@pytest.mark.parametrize(
    "label",
    [
        *("", "Lung", "Right lung", "PLAPS", "Zone 3", "R8", "R12", "VR1", "Soldati 2"),
        *("L3-12", "L4-12t", "L7.5", "L5 MHz", "R1-R6", "R1 L1", "R1-6", "R1 left anterior upper"),
        *("left and right PLAPS", "R/O PLAPS", "L12-4 PLAPS", "r/o 2 B-lines"),
    ],
)
def test_a_zone_is_never_guessed(label):
    assert find_zone([label], DEFAULT_ZONES) is None


def test_labels_must_agree():
    assert find_zone(["R2", "Lung", "Protocol R1 R2 L1 L2"], DEFAULT_ZONES) == "Right 2"
    assert find_zone(["R2", "L2"], DEFAULT_ZONES) is None


def test_a_sites_own_patterns():
    assert find_zone(["Rechts oben"], {"Right top": "rechts.*oben", "Back": "^r$"}) == "Right top"
