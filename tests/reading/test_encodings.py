"""The same loop gives the same picture, whatever it is encoded as."""

import shutil

import numpy as np
import pytest
from pydicom import dcmread
from pydicom.encaps import encapsulate, generate_frames

from dicom_node.reading import open_source, open_uncompressed, pipeline, write_cine
from summarizer.loop import ArrayLoop, Box
from tests.reading import encodings
from tests.reading.encodings import (
    COLOUR,
    ENCODINGS,
    LOSSLESS_COLOUR,
    LOSSLESS_GREY,
    VIDEO_FILES,
    edit,
    run,
    to_luma,
    write_plain,
)

DICOM = [name for name in ENCODINGS if name not in VIDEO_FILES]


def read(path, indices=None):
    with open_source(path) as source:
        indices = indices or range(source.frame_count)
        return np.stack(list(source.grey(indices))), np.stack(list(source.rgb(indices)))


def error(actual, expected):
    assert actual.shape == expected.shape
    assert actual.dtype == np.uint8
    return actual.astype(int) - expected


def rewrite(original, stored, frames, path):
    """The header of `original` over frames that reading handed out."""
    with open_source(original) as source:
        dataset = source.header
    content = list(stored.frames)
    dataset = type(dataset)({element.tag: element for element in dataset})
    dataset.update(stored.description)
    dataset.NumberOfFrames = frames
    compressed = stored.transfer_syntax.is_compressed
    dataset.add_new("PixelData", "OB", encapsulate(content) if compressed else b"".join(content))
    dataset.ensure_file_meta()
    dataset.file_meta.TransferSyntaxUID = stored.transfer_syntax
    dataset.save_as(path, enforce_file_format=True)
    return path


@pytest.mark.parametrize("name", ENCODINGS)
def test_every_encoding_shows_the_same_picture(name, encoded, picture):
    grey, rgb = read(encoded(name))
    expected_rgb = picture if name in COLOUR else np.stack([to_luma(picture)] * 3, axis=-1)
    grey_error, rgb_error = error(grey, to_luma(picture)), error(rgb, expected_rgb)
    if name in LOSSLESS_GREY | LOSSLESS_COLOUR:
        assert not rgb_error.any()
        assert abs(grey_error).max() <= 1
    else:
        assert abs(grey_error.mean()) < 1
        assert abs(grey_error).mean() < 3
        assert abs(rgb_error).mean() < (5 if name == "gif" else 3)


@pytest.mark.parametrize("name", ENCODINGS)
def test_stored_frames_are_the_sources_own(name, encoded, tmp_path):
    keys = [1, 2, 6]
    with open_source(encoded(name)) as source:
        assert source.frame_rate == pytest.approx(25)
        copy = rewrite(encoded(name), source.stored(keys), len(keys), tmp_path / "copy")
    difference = error(read(copy)[1], read(encoded(name), keys)[1])
    if name in VIDEO_FILES | encodings.EMBEDDED_VIDEO:
        assert abs(difference).mean() < 3
    else:
        assert not difference.any()


@pytest.mark.parametrize("name", DICOM)
def test_uncompressed_frames_show_the_same_picture(name, encoded, picture, tmp_path):
    with open_uncompressed(encoded(name)) as stored:
        assert not stored.transfer_syntax.is_compressed
        copy = rewrite(encoded(name), stored, len(picture), tmp_path / "copy")
    assert np.array_equal(read(copy)[1], read(encoded(name))[1])


def test_deep_frames_keep_their_window(encoded):
    with open_source(encoded("signed and windowed")) as source:
        description = source.stored([0]).description
    assert (description.WindowCenter, description.WindowWidth) == (-489.5, 1021)


def test_compressed_frames_are_copied_byte_for_byte(encoded):
    originals = list(generate_frames(dcmread(encoded("jpeg")).PixelData))
    with open_source(encoded("jpeg")) as source:
        assert list(source.stored([0, 5]).frames) == [originals[0], originals[5]]


def test_a_ybr_jpeg_is_converted_once_even_if_its_header_says_rgb(encoded, picture, tmp_path):
    path = edit(shutil.copy(encoded("jpeg"), tmp_path / "a"), PhotometricInterpretation="RGB")
    assert abs(error(read(path)[1], picture)).mean() < 3


def test_frames_are_found_among_fragments_without_an_offset_table(encoded, picture):
    data = dcmread(encoded("jpeg fragmented")).PixelData
    assert data[4:8] == bytes(4)
    assert data.count(b"\xfe\xff\x00\xe0") > 1 + len(picture)
    assert np.array_equal(read(encoded("jpeg fragmented"))[1], read(encoded("jpeg"))[1])


@pytest.mark.parametrize("name", ["big-endian", "rle", "jpeg-ls", "palette big-endian"])
def test_frames_of_an_odd_length(name, picture, tmp_path):
    frames = to_luma(picture)[:3, :7, :9]
    assert np.array_equal(read(ENCODINGS[name](tmp_path / "a", frames, 25))[0], frames)


def test_bytes_sent_as_big_endian_words_are_swapped_back(picture, tmp_path):
    frames = to_luma(picture)[:3, :7, :9]
    run("dcmconv", "+tb", ENCODINGS["implicit"](tmp_path / "a", frames, 25), tmp_path / "b")
    assert dcmread(tmp_path / "b")["PixelData"].VR == "OW"
    assert np.array_equal(read(tmp_path / "b")[0], frames)


def test_bits_above_those_stored_are_ignored(picture, tmp_path):
    frames = to_luma(picture)
    path = write_plain(tmp_path / "a", frames.astype(np.uint16))
    edit(path, PixelData=(frames.astype("<u2") | 0x8000).tobytes())
    assert np.array_equal(read(path)[0], frames)


@pytest.mark.parametrize("name", ["h.264", "gif", "jpeg 2000"])
def test_frames_past_the_cache_are_decoded_again_and_equal(name, encoded, monkeypatch):
    cached = read(encoded(name), [0, 3, 4, 7])
    monkeypatch.setattr(pipeline, "CACHE_BYTES", 20_000)
    for actual, expected in zip(read(encoded(name), [0, 3, 4, 7]), cached, strict=True):
        assert np.array_equal(actual, expected)


def test_a_phones_rotated_video_is_turned_upright(encoded, tmp_path):
    turned, upright = tmp_path / "turned.mp4", tmp_path / "upright.mp4"
    dataset = bytearray(encoded("mp4").read_bytes())
    matrix = dataset.index(b"tkhd") + 44
    quarter_turn = np.array([0, 1, 0, -1, 0], ">i4") * 65536
    dataset[matrix : matrix + 20] = quarter_turn.astype(">i4").tobytes()
    turned.write_bytes(dataset)
    run("ffmpeg", "-i", turned, *encodings.H264, upright)
    assert read(upright)[0].shape == (8, 64, 48)
    assert abs(error(read(turned)[0], read(upright)[0])).mean() < 2.5


def test_a_written_cine_is_valid_and_reads_back(picture, tmp_path):
    loop = ArrayLoop(to_luma(picture), 20.0, Box(4, 2, 60, 40))
    write_cine(loop, tmp_path / "a", attributes={"PatientID": "7"})
    run("dciodvfy", tmp_path / "a")
    with open_source(tmp_path / "a") as source:
        assert (source.frame_rate, source.region, source.header.PatientID) == (20, loop.region, "7")
    assert abs(error(read(tmp_path / "a")[0], loop.frames)).mean() < 1.5
