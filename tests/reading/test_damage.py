"""A damaged file is refused with its cause: never a crash, a hang, or part of a loop."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dicom_node.reading import UnreadableError, open_source
from tests.reading.encodings import ENCODINGS, change_frame, edit

DICOM = [
    *("explicit", "implicit", "deflated", "palette big-endian", "rgb rle", "jpeg"),
    *("jpeg fragmented", "jpeg lossless", "jpeg-ls", "jpeg 2000", "mpeg-2", "h.264"),
]
VIDEO = ["mp4", "mov bt.709", "avi", "mkv", "gif"]
FRAMES = 8

seeded = settings(
    max_examples=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydicom")


def read_whole(path):
    with open_source(path) as source:
        everything = range(source.frame_count)
        shape = source.header.Rows, source.header.Columns
        assert {frame.shape for frame in source.grey(everything)} == {shape}
        assert {frame.shape for frame in source.rgb(everything)} == {(*shape, 3)}
        assert source.frame_rate > 0
        assert source.region is None
        return len(list(source.stored(everything).frames))


def frames_or_none(path):
    try:
        return read_whole(path)
    except UnreadableError as error:
        message = str(error)
    assert "PRIVATE" not in message.upper()
    return None


def opening(path):
    with open_source(path):
        pass


@pytest.fixture
def copy(encoded, tmp_path):
    return lambda name: Path(shutil.copy(encoded(name), tmp_path / "copy"))


@pytest.mark.parametrize("name", DICOM + VIDEO)
def test_a_file_cut_in_its_pixels_says_truncated(name, copy):
    path = copy(name)
    data = path.read_bytes()
    path.write_bytes(data[: len(data) * 3 // 4])
    with pytest.raises(UnreadableError, match="truncated"):
        opening(path)


@pytest.mark.parametrize("name", DICOM + VIDEO)
@seeded
@given(share=st.floats(0, 1))
def test_a_file_cut_anywhere_is_never_part_of_a_loop(name, encoded, tmp_path, share):
    data = encoded(name).read_bytes()
    (tmp_path / "cut").write_bytes(data[: int(len(data) * share)])
    assert frames_or_none(tmp_path / "cut") in (None, FRAMES)


@pytest.mark.parametrize("name", DICOM)
@seeded
@given(data=st.data(), in_header=st.booleans())
def test_overwritten_bytes_give_the_whole_loop_or_a_refusal(name, copy, data, in_header):
    path = copy(name)
    content = bytearray(path.read_bytes())
    for _ in range(data.draw(st.integers(1, 3))):
        offset = data.draw(st.integers(128, 1000 if in_header else len(content) - 1))
        noise = data.draw(st.binary(min_size=1, max_size=4 if in_header else 64))
        content[offset : offset + len(noise)] = noise
    path.write_bytes(content)
    assert frames_or_none(path) in (None, FRAMES)


@pytest.mark.parametrize("name", VIDEO)
@seeded
@given(share=st.floats(0, 1), noise=st.binary(min_size=1, max_size=64))
def test_overwritten_bytes_never_crash_the_video_reader(name, copy, share, noise):
    path = copy(name)
    with path.open("r+b") as file:
        file.seek(int(path.stat().st_size * share))
        file.write(noise)
    assert frames_or_none(path) != 0


@pytest.mark.parametrize("name", DICOM)
@pytest.mark.parametrize("stated", [1, 7, 9])
def test_a_wrong_frame_count_is_refused_with_both_numbers(name, stated, copy):
    with pytest.raises(UnreadableError, match=f"NumberOfFrames is {stated}, .* holds 8"):
        opening(edit(copy(name), NumberOfFrames=stated))


@pytest.mark.parametrize("name", ["jpeg", "jpeg lossless", "jpeg-ls", "jpeg 2000"])
def test_one_cut_frame_is_noticed_without_being_decoded(name, copy):
    with pytest.raises(UnreadableError, match="frame 4 is truncated"):
        opening(change_frame(copy(name), 3, lambda frame: frame[: len(frame) // 2]))


@pytest.mark.parametrize("name", ["rgb rle", "jpeg", "jpeg-ls", "jpeg 2000"])
def test_one_blanked_frame_is_noticed_without_being_decoded(name, copy):
    with pytest.raises(UnreadableError, match="frame 4 is damaged"):
        opening(change_frame(copy(name), 3, lambda frame: bytes(len(frame))))


@pytest.mark.parametrize("name", ["rgb rle", "jpeg", "jpeg lossless", "jpeg-ls"])
def test_a_frame_that_breaks_off_inside_is_not_painted_over(name, copy):
    path = change_frame(copy(name), 3, lambda frame: frame[: len(frame) * 3 // 4] + b"\xff\xd9")
    with pytest.raises(UnreadableError, match="frame 4"):
        read_whole(path)


@pytest.mark.parametrize("name", ["jpeg", "jpeg lossless"])
def test_a_frame_that_really_is_mid_grey_is_no_damage(name, tmp_path):
    assert read_whole(ENCODINGS[name](tmp_path / "a", np.full((2, 40, 40), 128, np.uint8), 25)) == 2


def test_noise_in_a_jpeg_frame_is_noticed(copy):
    noise = np.random.default_rng(0).bytes(2000)
    path = change_frame(copy("jpeg"), 3, lambda frame: frame[:-200] + noise + frame[-200:])
    with pytest.raises(UnreadableError, match="frame 4"):
        read_whole(path)


@pytest.mark.parametrize("name", DICOM)
def test_a_header_that_misstates_the_size_is_refused(name, copy):
    with pytest.raises(UnreadableError, match=r"64×47|frame 1 .* damaged"):
        read_whole(edit(copy(name), Rows=47))


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"PixelData": None}, "no pixel data"),
        ({"Rows": None}, "Rows is missing"),
        ({"NumberOfFrames": -3}, "NumberOfFrames"),
        ({"BitsAllocated": 32}, "BitsAllocated 32"),
        ({"PhotometricInterpretation": "HSV"}, "'HSV'"),
        ({"PhotometricInterpretation": "PALETTE COLOR"}, "palette"),
    ],
)
def test_an_impossible_header_names_the_attribute(attributes, cause, copy):
    with pytest.raises(UnreadableError, match=cause):
        opening(edit(copy("explicit"), **attributes))


def test_an_unknown_syntax_is_named(copy):
    path = copy("jpeg")
    path.write_bytes(path.read_bytes().replace(b"10008.1.2.4.50", b"10008.1.2.4.49"))
    with pytest.raises(UnreadableError, match=r"transfer syntax '1\.2\.840\.10008\.1\.2\.4\.49'"):
        opening(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"Dear colleague,\n" * 100, "not a DICOM file"),
        (np.random.default_rng(0).bytes(5000), "not a DICOM file"),
        (bytes(128) + b"DICM" + bytes(5000), "header is damaged"),
    ],
    ids=["empty", "text", "noise", "zeros"],
)
def test_what_is_no_loop_at_all(content, cause, tmp_path):
    (tmp_path / "loop.dcm").write_bytes(content)
    with pytest.raises(UnreadableError, match=cause):
        opening(tmp_path / "loop.dcm")


def test_a_playlist_does_not_open_the_files_that_it_names(copy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "list.mp4").write_text(f"ffconcat version 1.0\nfile {copy('mp4').name}\n")
    with pytest.raises(UnreadableError, match="not a video"):
        opening(tmp_path / "list.mp4")
