import numpy as np
import pytest

from summarizer.masks import count_b_lines, finding_margins
from summarizer.networks.frame_net import MASK_CLASSES
from summarizer.results import Finding


def margins(pleura, b_lines, drawn=tuple(Finding)):
    classes = np.zeros((128, 128), int)
    for columns in pleura:
        classes[30:34, columns] = MASK_CLASSES[Finding.PLEURAL_LINE]
    for place in b_lines:
        classes[place] = MASK_CLASSES[Finding.B_LINES]
    return finding_margins(np.eye(5, dtype=np.float32)[classes].transpose(2, 0, 1), drawn)


@pytest.mark.parametrize(
    ("columns", "count"),
    [([], 0), ([(20, 23)], 1), ([(15, 18), (30, 33), (90, 93)], 2), ([(12, 48)], 3)],
)
def test_b_lines_are_counted_for_each_rib_space(columns, count):
    streaks = [np.s_[34:120, left:right] for left, right in columns]
    assert count_b_lines(margins([np.s_[10:50], np.s_[80:120]], streaks)) == count


@pytest.mark.parametrize("place", [np.s_[70:120, 20:24], np.s_[34:44, 20:24], np.s_[34:120, 90:94]])
def test_a_streak_that_is_short_or_does_not_start_at_the_pleura_is_no_b_line(place):
    assert set(margins([np.s_[10:50]], [place])) == {Finding.PLEURAL_LINE}


def test_a_finding_that_the_model_does_not_draw_is_left_out():
    found = margins([np.s_[10:50]], [np.s_[34:120, 20:24]], drawn=[Finding.B_LINES])
    assert set(found) == {Finding.B_LINES}
