"""The answer belongs to the patient's lung, not to the way the loop was recorded."""

import cv2
import numpy as np
import pytest
from pydicom import dcmread
from pydicom.encaps import encapsulate, generate_frames

from dicom_node.processing import process
from dicom_node.settings import AnalysisSettings
from tests.reading.encodings import ENCODINGS, edit, region, write_plain

# The lossless ones that are left out are shown elsewhere to decode to the very same pixels.
COMPARED = [
    *("deflated", "monochrome1", "12 bits jpeg lossless", "palette rle", "jpeg-ls", "jpeg 2000"),
    *("rgb planar", "ybr 4:2:2", "jpeg", "jpeg grey", "mpeg-2", "h.264", "hevc", "mp4", "gif"),
]


@pytest.fixture(scope="module")
def reference(real_lung, analyser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    path = write_plain(folder / "loop.dcm", real_lung, rate=15)
    return process(path, folder, analyser, AnalysisSettings())


def assert_agrees(result, reference):
    assert result["status"] == reference["status"] == "analysed"
    assert result["verdict"] == reference["verdict"]
    assert result["abnormal"] == pytest.approx(reference["abnormal"], abs=0.1)


def on_a_screen(frames):
    """With a banner, text, a grey bar and a moving ECG trace around the scan."""
    screens = np.zeros((len(frames), 600, 800), np.uint8)
    screens[:, :40] = 70
    screens[:, 100:400, 760:780] = np.linspace(255, 0, 300)[:, None]
    screens[:, 70:510, 180:620] = [cv2.resize(frame, (440, 440)) for frame in frames]
    for index, screen in enumerate(screens):
        cv2.putText(screen, f"GENERAL HOSPITAL 12:00:{index:02}", (10, 28), 0, 0.7, 255, 2)
        for line, text in enumerate(["C5-2", "Gain 54", "MI 0.9", "12 cm"]):
            cv2.putText(screen, text, (10, 100 + 26 * line), 0, 0.6, 220)
        x = np.arange(100, 700)
        trace = np.column_stack([x, 570 - 30 * ((x + 9 * index) % 120 < 6)]).astype(np.int32)
        cv2.polylines(screen, [trace], False, 200, 2)
    return screens


@pytest.mark.parametrize("name", COMPARED)
def test_each_encoding_gets_the_same_verdict(name, real_lung, reference, run, tmp_path):
    rate = 30 if name == "mpeg-2" else 15  # MPEG-2 has no slower rates
    frames = np.repeat(real_lung, rate // 15, axis=0)
    assert_agrees(run(ENCODINGS[name](tmp_path / "loop", frames, rate)), reference)


@pytest.mark.parametrize(
    "regions",
    [[], [region(180, 70, 619, 509)], [region(300, 100, 1599, 1199)]],
    ids=["no region", "true region", "region off the screen"],
)
def test_a_whole_screen_gets_the_same_verdict(regions, real_lung, reference, run, tmp_path):
    path = ENCODINGS["jpeg"](tmp_path / "loop", on_a_screen(real_lung), 15)
    assert_agrees(run(edit(path, SequenceOfUltrasoundRegions=regions)), reference)


def test_sixty_frames_a_second_get_the_same_verdict(real_lung, reference, run, tmp_path):
    path = write_plain(tmp_path / "loop", np.repeat(real_lung, 4, axis=0), rate=60)
    assert_agrees(run(path), reference)


@pytest.mark.parametrize("count", [2, 5])
def test_the_shortest_loops_are_kept_whole(count, real_lung, run, tmp_path):
    result = run(write_plain(tmp_path / "loop", real_lung[:count], rate=30))
    assert result["key_frames"] == list(range(1, count + 1))


def test_ten_thousand_frames(real_lung, run, tmp_path):
    small = np.stack([cv2.resize(frame, (176, 176), interpolation=3) for frame in real_lung])
    path = ENCODINGS["jpeg grey"](tmp_path / "loop", small, 120)
    frames = list(generate_frames(dcmread(path).PixelData))
    long = [frames[index // 8 % len(frames)] for index in range(10_000)]
    result = run(edit(path, NumberOfFrames=len(long), PixelData=encapsulate(long)))
    assert (result["status"], result["frames"]) == ("analysed", 10_000)
    assert 30 <= len(result["key_frames"]) <= 360


def test_no_scanner_file_is_scored_or_unreadable(shared_data, run, tmp_path):
    paths = sorted((shared_data / "scanners").glob("*.dcm"))
    statuses = {path.name: run(path)["status"] for path in paths}
    assert len(statuses) == 16
    assert statuses == {
        name: "not_a_loop" if name.startswith("sf_") else "not_lung" for name in statuses
    }
