"""Timing, regions, names and the oddities of real scanners' headers."""

import csv

import cv2
import numpy as np
import pytest
from pydicom import Dataset, dcmread
from pydicom.pixels import apply_color_lut, pixel_array
from pydicom.tag import Tag

from dicom_node.reading import content_digest, open_source, read_header
from summarizer.loop import Box
from tests.reading.encodings import H264, region, run, video, write_plain

FRAMES = np.zeros((4, 100, 200), np.uint8)
VECTOR = Tag("FrameTimeVector")


@pytest.mark.parametrize(
    ("attributes", "times"),
    [
        ({"FrameTime": 50, "CineRate": 10}, [0, 50, 100, 150]),
        ({"FrameTimeVector": [0, 10, 20, 30], "FrameIncrementPointer": VECTOR}, [0, 10, 30, 60]),
        ({"FrameTimeVector": [0, 10, 20, 30], "FrameTime": 50}, [0, 50, 100, 150]),
        ({"FrameTimeVector": [20, 20, 20, 20], "FrameTime": None}, [0, 20, 40, 60]),
        ({"FrameTimeVector": [10, 20, 30], "FrameTime": None}, [0, 10, 30, 60]),
        ({"FrameTimeVector": [0, 0, 0, 0], "FrameIncrementPointer": VECTOR}, [0, 40, 80, 120]),
        ({"FrameTimeVector": [0, 10], "FrameIncrementPointer": VECTOR}, [0, 40, 80, 120]),
        ({"FrameTime": 0, "CineRate": 10}, [0, 100, 200, 300]),
        ({"FrameTime": "", "RecommendedDisplayFrameRate": 20}, [0, 50, 100, 150]),
        ({"FrameTime": None, "FrameIncrementPointer": None}, [0, 100 / 3, 200 / 3, 100]),
    ],
)
def test_timing_follows_the_frame_increment_pointer_where_credible(attributes, times, tmp_path):
    with open_source(write_plain(tmp_path / "a", FRAMES, **attributes)) as source:
        assert source.frame_times == pytest.approx(times)
        assert source.frame_rate == pytest.approx(3000 / times[-1])


@pytest.mark.parametrize(
    ("regions", "expected"),
    [
        ([region(10, 5, 149, 89)], Box(10, 5, 150, 90)),
        ([region(10, 5, 200, 100)], Box(10, 5, 200, 100)),
        ([region(0, 0, 199, 99, 4, 10), region(10, 5, 99, 89)], Box(10, 5, 100, 90)),
        ([region(0, 0, 40, 40), region(50, 0, 199, 99)], Box(50, 0, 200, 100)),
        ([region(10, 5, 399, 199)], None),
        ([region(150, 5, 10, 89)], None),
        ([region(0, 0, 0, 0)], None),
        ([region(0, 0, 199, 99, 2)], None),
        ([Dataset()], None),
        ([], None),
    ],
)
def test_only_a_sane_tissue_region_is_believed(regions, expected, tmp_path):
    path = write_plain(tmp_path / "a", FRAMES, SequenceOfUltrasoundRegions=regions)
    with open_source(path) as source:
        assert source.region == expected


@pytest.mark.parametrize(
    ("character_set", "name"),
    [
        ("ISO_IR 100", "Müller^Zoë"),
        ("ISO_IR 144", "Иванов^Пётр"),
        ("ISO_IR 192", "王^小東"),
        ("GB18030", "王^小东"),
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎"),
    ],
)
def test_names_are_read_in_their_character_set(character_set, name, tmp_path):
    path = write_plain(tmp_path / "a", FRAMES, SpecificCharacterSet=character_set, PatientName=name)
    assert read_header(path).PatientName == name


@pytest.mark.filterwarnings("ignore:The value for the data element")
def test_a_frame_time_vector_too_long_for_its_vr_is_followed(tmp_path):
    vector = ["0"] + ["16.6667"] * 9999
    frames = np.zeros((len(vector), 2, 2), np.uint8)
    path = write_plain(tmp_path / "a", frames, FrameTimeVector=vector, FrameIncrementPointer=VECTOR)
    with open_source(path) as source:
        assert source.frame_rate == pytest.approx(60, abs=0.01)


def test_reading_goes_on_past_a_stray_delimiter(tmp_path):
    path = write_plain(tmp_path / "a", FRAMES, SpecificCharacterSet="ISO_IR 192", PatientName="Ż")
    name_tag, delimiter = b"\x10\x00\x10\x00PN", b"\xfe\xff\x0d\xe0\0\0\0\0"
    path.write_bytes(path.read_bytes().replace(name_tag, delimiter + name_tag))
    with open_source(path) as source:
        assert (source.header.PatientName, source.frame_count) == ("Ż", 4)


def test_a_vendors_huge_private_value_is_not_loaded(tmp_path):
    dataset = dcmread(write_plain(tmp_path / "a", FRAMES))
    dataset.add_new(0x200D1001, "OB", bytes(2**23))
    dataset.save_as(tmp_path / "a")
    with open_source(tmp_path / "a") as source:
        assert 0x200D1001 not in source.header
        assert source.frame_count == 4


def test_the_digest_is_of_the_data_set_alone(tmp_path):
    dataset = dcmread(write_plain(tmp_path / "a", FRAMES))
    dataset.file_meta.SourceApplicationEntityTitle = "ELSEWHERE"
    dataset.save_as(tmp_path / "resent")
    dataset.PatientID = "CORRECTED"
    dataset.save_as(tmp_path / "corrected")
    assert content_digest(tmp_path / "a") == content_digest(tmp_path / "resent")
    assert content_digest(tmp_path / "a") != content_digest(tmp_path / "corrected")


def test_a_video_gets_a_header_of_its_own_with_its_pixel_shape(tmp_path, encoded):
    path = video("mp4", *H264, "-vf", "setsar=9/8")(tmp_path / "a", FRAMES, 25)
    with open_source(path) as one, open_source(path) as again, open_source(encoded("mp4")) as other:
        assert one.header.PixelAspectRatio == [8, 9]
        assert "PixelAspectRatio" not in other.header
        assert one.header == again.header
        assert one.header.StudyInstanceUID != other.header.StudyInstanceUID


def test_a_trimmed_video_has_the_frames_that_play_not_those_in_its_index(encoded, tmp_path):
    run("ffmpeg", "-ss", "0.12", "-i", encoded("mp4"), "-c", "copy", tmp_path / "trimmed.mp4")
    with open_source(tmp_path / "trimmed.mp4") as trimmed, open_source(encoded("mp4")) as whole:
        assert trimmed.frame_count == 5
        assert np.array_equal(*trimmed.grey([0]), *whole.grey([3]))


def test_real_scanners_files_look_as_dcmtk_shows_them(shared_data, tmp_path):
    folder = shared_data / "scanners"
    with (folder / "index.csv").open() as index:
        rows = list(csv.DictReader(index))
    assert rows
    for row in rows:
        path = plain = folder / row["file"]
        with open_source(path) as source:
            assert source.frame_count == int(row["frames"])
            [actual] = source.rgb([0])
        if "JPEG 2000" in row["transfer_syntax"]:  # which DCMTK lacks
            run("gdcmconv", "--raw", path, plain := tmp_path / "plain")
        if "segmented" in row["quirks"]:  # which both lack
            expected = apply_color_lut(pixel_array(path), dcmread(path)) >> 8
        else:
            run("dcmj2pnm", "+ob", "-O", plain, tmp_path / "frame.bmp")
            expected = cv2.imread(tmp_path / "frame.bmp", cv2.IMREAD_COLOR_RGB)
        assert abs(actual.astype(int) - expected).mean() < 1.5, row["file"]
