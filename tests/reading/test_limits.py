"""What is past a limit is refused before decoding; what is within them streams."""

import os
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from pydicom import dcmread
from pydicom.encaps import encapsulate, generate_frames
from pydicom.uid import DeflatedExplicitVRLittleEndian

from dicom_node.reading import UnreadableError, open_source
from dicom_node.settings import Limits
from tests.reading.encodings import ENCODINGS, write_plain
from tests.support import data_set_bytes

# Reads every tenth frame, with 300 MB of memory beyond what the imports take.
CAPPED_READER = """
import resource, sys, pathlib, psutil
from dicom_node.reading import UnreadableError, open_source
cap = psutil.Process().memory_info().data + 300 * 2**20
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
for name in sys.argv[1:]:
    try:
        with open_source(pathlib.Path(name)) as source:
            print(sum(1 for _ in source.grey(range(0, source.frame_count, 10))), "frames read")
    except UnreadableError as error:
        print(error)
"""


def read_capped(*paths):
    command = [sys.executable, "-c", CAPPED_READER, *paths]
    return subprocess.check_output(command, text=True, timeout=120).splitlines()


def black_loop(path, frames, rows, columns):
    """A sparse file: its pixels take no room on the disk."""
    tiny = np.zeros((2, 2, 2), np.uint8)
    write_plain(path, tiny, NumberOfFrames=frames, Rows=rows, Columns=columns, PixelData=None)
    length = min(frames * rows * columns, 2**32 - 2)
    with path.open("ab") as file:
        file.write(b"\xe0\x7f\x10\x00OB\0\0" + struct.pack("<L", length))
    os.truncate(path, path.stat().st_size + length)
    return path


def deflated_black_loop(path, frames, rows, columns):
    """One deflated frame, repeated."""
    black_loop(path, frames, rows, columns)
    os.truncate(path, path.stat().st_size - min(frames * rows * columns, 2**32 - 2))
    header, dataset = data_set_bytes(path), dcmread(path, stop_before_pixels=True)
    dataset.file_meta.TransferSyntaxUID = DeflatedExplicitVRLittleEndian
    dataset.save_as(path)
    meta = path.read_bytes().removesuffix(data_set_bytes(path))
    deflater = zlib.compressobj(wbits=-15)
    start, frame = (
        deflater.compress(part) + deflater.flush(zlib.Z_FULL_FLUSH)
        for part in (header, bytes(rows * columns))
    )
    path.write_bytes(meta + start + frame * frames + deflater.flush())
    return path


def with_huge_first_frame(original, path, marker, offset, size):
    dataset = dcmread(original)
    frames = list(map(bytearray, generate_frames(dataset.PixelData, number_of_frames=8)))
    place = frames[0].index(marker) + offset
    frames[0][place : place + len(size)] = size
    dataset.PixelData = encapsulate(list(map(bytes, frames)))
    dataset.save_as(path)
    return path


def test_under_a_memory_cap_large_loops_stream_and_larger_ones_are_refused(tmp_path, encoded):
    words, longs = struct.pack(">2H", 30000, 30000), struct.pack(">2L", 30000, 30000)
    expected = {
        black_loop(tmp_path / "2 GB", 2000, 1000, 1000): "200 frames read",
        black_loop(tmp_path / "most frames", 20_000, 8, 8): "2000 frames read",
        black_loop(tmp_path / "most pixels", 11, 4096, 4096): "2 frames read",
        deflated_black_loop(tmp_path / "deflated", 400, 1000, 1000): "40 frames read",
        black_loop(tmp_path / "frames", 20_001, 8, 8): "20001 frames, and the limit is 20000",
        black_loop(tmp_path / "pixels", 2, 4097, 4096): "limits.max_frame_pixels",
        black_loop(tmp_path / "bytes", 5000, 1000, 1000): "limits.max_object_size",
        deflated_black_loop(tmp_path / "bomb", 30_000, 300, 300): "limits.max_frames",
        with_huge_first_frame(encoded("jpeg"), tmp_path / "j", b"\xff\xc0", 5, words): "30000×",
        with_huge_first_frame(encoded("jpeg-ls"), tmp_path / "l", b"\xff\xf7", 5, words): "30000×",
        with_huge_first_frame(encoded("jpeg 2000"), tmp_path / "k", b"\xffQ", 6, longs): "30000×",
    }
    for line, (path, text) in zip(read_capped(*expected), expected.items(), strict=True):
        assert text in line, path.name


@pytest.mark.parametrize("name", ["explicit", "deflated", "jpeg", "h.264", "mp4", "gif"])
@pytest.mark.parametrize(
    "limit", [{"max_frames": 7}, {"max_frame_pixels": 48 * 64 - 1}, {"max_object_size": 1000}]
)
def test_each_limit_can_be_set_and_is_named(name, limit, encoded):
    with open_source(encoded(name), Limits(max_frames=8, max_frame_pixels=48 * 64)):
        pass
    named = pytest.raises(UnreadableError, match=f"limits.{next(iter(limit))}")
    with named, open_source(encoded(name), Limits(**limit)):
        pass


def test_a_deflated_file_is_held_to_the_limit_once_inflated(tmp_path):
    path = ENCODINGS["deflated"](tmp_path / "a", np.zeros((30, 300, 300), np.uint8), 25)
    named = pytest.raises(UnreadableError, match="max_object_size")
    with named, open_source(path, Limits(max_object_size=2_000_000)):
        pass
