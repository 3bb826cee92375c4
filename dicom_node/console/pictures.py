"""Pictures and curves for a browser, read back from the objects that a PACS would get."""

import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import cv2
import h5py
import numpy as np

from dicom_node.reading import open_source
from dicom_node.reading.attributes import integer
from dicom_node.reading.cine import encode_jpeg
from dicom_node.reading.dicom_file import open_dicom
from sr_writer.drawing import COLOURS
from summarizer.results import Finding

_QUALITY = 92
_COLLAGE_COLUMNS, _COLLAGE_ROWS, _TILE_WIDTH = 3, 4, 640


def frame(path: Path, position: int) -> bytes:
    with open_source(path) as source:
        if not 0 <= position < source.frame_count:
            raise IndexError(position)
        [rgb] = source.rgb([position])
    return encode_jpeg(rgb, _QUALITY)


def playback(folder: Path, result: dict[str, Any]) -> dict[str, Any]:
    """What the player needs besides the frames and their outlines."""
    with open_source(folder / "summary.dcm") as summary, h5py.File(folder / "latents.h5") as file:
        header = summary.header
        height, width = header.get("PixelAspectRatio") or (1, 1)
        return {
            "rows": integer(header, "Rows"),
            "columns": integer(header, "Columns"),
            "pixel_width": float(width) / float(height),
            "times": list(summary.frame_times),
            "key_frames": result["key_frame_scores"],
            "runs": _runs(result["key_frames"]),
            "worst_frame": result["worst_frame"],
            "frames": result["frames"],
            "curve": [
                [int(number), round(float(abnormal), 3)]
                for number, abnormal in zip(file["frame"][:], file["abnormal"][:], strict=True)
                if not np.isnan(abnormal)
            ],
            "colours": [
                [name, f"#{bytes(COLOURS[Finding(name)][::-1]).hex()}"]
                for name in result["findings"]
            ],
        }


def outlines(seg: Path) -> dict[int, dict[str, str]]:
    """Each finding's outline as an SVG path, by position in the summary."""
    paths: dict[int, dict[str, str]] = defaultdict(dict)
    with open_dicom(seg) as dicom:
        header, file = dicom.header, dicom.pixel_file()
        assert dicom.pixel_data
        pixels = header.Rows * header.Columns
        for plane, item in enumerate(header.PerFrameFunctionalGroupsSequence):
            byte, bit = divmod(plane * pixels, 8)  # planes are not padded to whole bytes
            file.seek(dicom.pixel_data.offset + byte)
            packed = np.frombuffer(file.read(pixels // 8 + 2), np.uint8)
            mask = np.unpackbits(packed, bitorder="little")[bit : bit + pixels]
            contours, _ = cv2.findContours(
                mask.reshape(header.Rows, header.Columns), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
            )
            segment = item.SegmentIdentificationSequence[0].ReferencedSegmentNumber
            number = item.DerivationImageSequence[0].SourceImageSequence[0].ReferencedFrameNumber
            paths[number - 1][header.SegmentSequence[segment - 1].SegmentLabel] = "".join(
                f"M{' '.join(map(str, contour.ravel().tolist()))}Z" for contour in contours
            )
    return paths


def collage(overlay: Path, result: dict[str, Any]) -> bytes:
    """A JPEG of key frames from the whole summary, in order, the worst among them."""
    positions = _spread(result["key_frames"], result["worst_frame"])
    with open_source(overlay) as source:
        size = _TILE_WIDTH, math.ceil(_TILE_WIDTH * source.header.Rows / source.header.Columns)
        tiles = [
            np.pad(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), ((2, 2), (2, 2), (0, 0)))
            for rgb in source.rgb(positions)
        ]
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % _COLLAGE_COLUMNS)
    rows = np.split(np.stack(tiles), len(tiles) // _COLLAGE_COLUMNS)
    return encode_jpeg(np.vstack([np.hstack(list(row)) for row in rows]), _QUALITY)


def _runs(key_frames: list[int]) -> list[tuple[int, int]]:
    """The first and last number of each unbroken run."""
    cuts = np.flatnonzero(np.diff(key_frames) > 1) + 1
    return [(int(run[0]), int(run[-1])) for run in np.split(np.array(key_frames), cuts)]


def _spread(key_frames: list[int], worst: int) -> list[int]:
    """About one for each run, since the frames of a run look alike."""
    rows = min(math.ceil(len(_runs(key_frames)) / _COLLAGE_COLUMNS), _COLLAGE_ROWS)
    count = min(rows * _COLLAGE_COLUMNS, len(key_frames))
    worst_position = key_frames.index(worst)
    return [
        worst_position if worst_position in part else int(part[len(part) // 2])
        for part in np.array_split(np.arange(len(key_frames)), count)
    ]
