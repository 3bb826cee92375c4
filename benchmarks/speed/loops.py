"""The loops that are timed: a few seconds of frames, repeated to length, in each encoding."""

import copy
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import av
import cv2
import imagecodecs
import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.encaps import encapsulate, generate_frames

from dicom_node.reading import open_source
from summarizer.simulator import simulate
from tests.reading.encodings import ENCODINGS

ROWS, COLUMNS, FRAME_RATE = 600, 800, 30
DISTINCT_FRAMES = 60  # nothing in lusnode gains from a frame that comes again

# The table's name for each encoding, the name of its recipe, and its bare decoder.
CODECS: dict[str, tuple[str, Callable[[bytes], object] | None]] = {
    "JPEG": ("jpeg", lambda data: cv2.imdecode(np.frombuffer(data, np.uint8), 0)),
    "uncompressed": ("explicit", None),
    "RLE": ("rle", partial(imagecodecs.dicomrle_decode, dtype=np.uint8)),
    "JPEG-LS": ("jpeg-ls", imagecodecs.jpegls_decode),
    "JPEG 2000": ("jpeg 2000", imagecodecs.jpeg2k_decode),
    "H.264": ("h.264 elementary", None),
}


def screens(real: Path | None) -> np.ndarray:
    """Grey frames of a simulated screen, or of a real loop scaled to the same size."""
    indices = range(DISTINCT_FRAMES)
    if real is None:
        loop = simulate(7, seconds=DISTINCT_FRAMES / FRAME_RATE, size=(ROWS, COLUMNS), severity=2)
        return np.stack(list(loop.grey(indices)))
    with open_source(real) as source:
        frames = source.grey(indices[: source.frame_count])
        return np.stack([cv2.resize(frame, (COLUMNS, ROWS)) for frame in frames])


@dataclass(frozen=True)
class Clip:
    """The distinct frames in one encoding, made by DCMTK, GDCM or ffmpeg."""

    codec: str
    dataset: Dataset

    @classmethod
    def encode(cls, codec: str, frames: np.ndarray, folder: Path) -> "Clip":
        write = ENCODINGS[CODECS[codec][0]]
        return cls(codec, dcmread(write(folder / "clip", frames, FRAME_RATE)))

    def _bitstreams(self, count: int) -> list[bytes]:
        data, frames = self.dataset.PixelData, self.dataset.NumberOfFrames
        if self.codec == "uncompressed":
            length = ROWS * COLUMNS
            pieces = [data[index * length : (index + 1) * length] for index in range(frames)]
        elif self.codec == "H.264":  # elementary streams can be joined, but only whole
            [stream] = generate_frames(data, number_of_frames=1)
            return [stream] * (count // frames)
        else:
            pieces = list(generate_frames(data, number_of_frames=frames))
        return list(islice(cycle(pieces), count))

    def write(self, path: Path, count: int) -> Path:
        """A loop that the node has never seen, in a study of its own, flushed to the disk."""
        dataset, pieces = copy.deepcopy(self.dataset), self._bitstreams(count)
        for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
            setattr(dataset, keyword, uid.generate_uid())
        whole_clips = len(pieces) * dataset.NumberOfFrames
        dataset.NumberOfFrames = whole_clips if self.codec == "H.264" else count
        plain = self.codec == "uncompressed"
        fragments = [b"".join(pieces)] if plain or self.codec == "H.264" else pieces
        dataset.PixelData = fragments[0] if plain else encapsulate(fragments, has_bot=False)
        dataset.save_as(path, enforce_file_format=True)
        os.sync()
        return path

    def bare_decoding(self, count: int, folder: Path) -> float:
        """Seconds for the codec alone to decode `count` frames on all cores, from a sample."""
        decode, sample = CODECS[self.codec][1], 2 * self.dataset.NumberOfFrames
        pieces = self._bitstreams(sample)
        (folder / "stream").write_bytes(b"".join(pieces))
        start = time.perf_counter()
        if decode:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                list(pool.map(decode, pieces))
        elif self.codec == "H.264":
            with av.open(folder / "stream") as container:
                container.streams.video[0].thread_type = "AUTO"
                sample = sum(1 for _ in container.decode(video=0))
        return (time.perf_counter() - start) * count / sample
