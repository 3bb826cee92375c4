import cv2
import numpy as np
import pytest

from summarizer.loop import ArrayLoop, Box
from summarizer.scan_area import find_scan_area, shrink


def speckle(frames=8, size=(200, 240)):
    return np.random.default_rng(0).integers(40, 160, (frames, *size), dtype=np.uint8)


def on_screen(scan):
    screen = np.zeros((len(scan), 480, 640), np.uint8)
    screen[:, 100 : 100 + scan.shape[1], 200 : 200 + scan.shape[2]] = scan
    screen[:, :40] = 90
    screen[:, 100:300, 10:40] = np.linspace(255, 0, 200)[:, None]
    for number, frame in enumerate(screen):
        cv2.putText(frame, f"MI 0.7 frame {number}", (450, 200), 0, 0.5, (255,))
        cv2.line(frame, (100, 420), (200 + 40 * number, 400 + 5 * number), (200,), 2)
    return screen


class Coloured(ArrayLoop):
    def rgb(self, indices):
        return (self.frames[index] for index in indices)


def edges(box):
    return [box.left, box.top, box.right, box.bottom]


@pytest.mark.parametrize("frames", [1, 8])
def test_banner_grey_bar_text_and_trace_are_left_out(frames):
    area = find_scan_area(ArrayLoop(on_screen(speckle(frames)), 30))
    assert edges(area.box) == pytest.approx([200, 100, 440, 300], abs=3)


def test_a_still_chest_wall_above_black_fluid_belongs_to_the_scan():
    scan = speckle()
    scan[:, :40] = scan[0, :40]
    scan[:, 40:110] = 0
    area = find_scan_area(ArrayLoop(on_screen(scan), 30))
    assert edges(area.box) == pytest.approx([200, 100, 440, 300], abs=3)


def test_a_frozen_scan_is_found_though_the_clock_and_the_trace_run_on():
    screens = on_screen(speckle(1).repeat(8, axis=0))
    jpegs = [cv2.imencode(".jpg", screen, [cv2.IMWRITE_JPEG_QUALITY, 75])[1] for screen in screens]
    decoded = np.array([cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE) for jpeg in jpegs])
    area = find_scan_area(ArrayLoop(decoded, 30))
    assert edges(area.box) == pytest.approx([200, 100, 440, 300], abs=6)


@pytest.mark.parametrize("size", [(16, 16), (7, 500), (42, 400)])
def test_a_speck_or_a_strip_is_no_scan(size):
    assert find_scan_area(ArrayLoop(speckle(size=size), 30)) is None


def test_the_scanners_region_limits_the_search():
    area = find_scan_area(ArrayLoop(speckle(), 30, Box(20, 30, 150, 180)))
    assert area.box == Box(20, 30, 150, 180)


def test_a_blank_screen_has_no_scan():
    assert find_scan_area(ArrayLoop(np.zeros((4, 100, 100), np.uint8), 30)) is None


def test_doppler_is_told_from_a_tinted_grey_map():
    sepia = (speckle()[..., None] * [1.0, 0.75, 0.4]).astype(np.uint8)
    assert not find_scan_area(Coloured(sepia, 30)).shows_doppler
    sepia[:, 50:90, 50:90] = (20, 60, 230)
    assert find_scan_area(Coloured(sepia, 30)).shows_doppler


def test_shrinking_keeps_a_thin_line_wherever_it_lies():
    for row in range(400, 408):
        image = np.zeros((900, 900), np.uint8)
        image[row : row + 2] = 255
        assert shrink(image, (128, 128))[:, 64].sum() == pytest.approx(
            255 * 2 * 128 / 900, rel=0.25
        )
