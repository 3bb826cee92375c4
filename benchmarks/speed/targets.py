"""The node from the first byte of C-STORE to the last object stored, against its targets."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median
from time import sleep

import numpy as np

from benchmarks.speed.loops import CODECS, Clip
from benchmarks.speed.rig import Passage, Rig
from benchmarks.speed.table import held, show

HEADS = ("case", "measured", "beside", "ratio", "target", "held")
FRAMES, SHORT, LONG = 900, 100, 9000
GIGABYTE = 10**9
REST_SECONDS = 3

Row = tuple[str, str, str, str, str, str]


def _passage(rig: Rig, clip: Clip, frames: int, folder: Path, repeats: int) -> Passage:
    runs = [rig.send_through(clip.write(folder / "loop.dcm", frames)) for _ in range(repeats)]
    return Passage(median(run.received for run in runs), median(run.delivered for run in runs))


def _faster(case: str, ours: float, prototype: float, target: int) -> Row:
    ratio = prototype / ours
    beside = f"prototype: {show(prototype)}"
    return case, show(ours), beside, f"{ratio:.1f}×", f"≥ {target}×", held(ratio >= target)


def _within(case: str, measured: str, beside: str, ratio: float, target: float) -> Row:
    return case, measured, beside, f"{ratio:.2f}×", f"≤ {target}×", held(ratio <= target)


def _receiving(rig: Rig, codec: str, ours: float, path: Path) -> Row:
    floor = median(rig.send_past(path) for _ in range(5))
    case = f"receiving {path.stat().st_size / 1e6:.0f} MB, {codec}"
    return _within(case, show(ours), f"storescp and fsync: {show(floor)}", ours / floor, 1.5)


def _size(size: int) -> str:
    return f"{size / GIGABYTE:.2f} GB"


def _memory(case: str, size: int) -> Row:
    return case, _size(size), "", "", "< 1 GB", held(size < GIGABYTE)


def jpeg_rows(
    rig: Rig, clip: Clip, folder: Path, prototype_frame: float, gpu: bool
) -> tuple[list[Row], float]:
    """The rows of JPEG loops, and the time of 900 frames."""
    at_start = rig.node.memory()
    first = _passage(rig, clip, FRAMES, folder, repeats=1)
    short = _passage(rig, clip, SHORT, folder, repeats=5)
    usual = _passage(rig, clip, FRAMES, folder, repeats=5)
    receiving = _receiving(rig, "JPEG", usual.received, folder / "loop.dcm")
    usual_peak = rig.node.memory("VmHWM")
    long = _passage(rig, clip, LONG, folder, repeats=1)
    long_peak = rig.node.memory("VmHWM")
    sleep(REST_SECONDS)
    at_rest = rig.node.memory()
    time, prototype = usual.delivered, prototype_frame * FRAMES
    rows = [
        _faster("900 frames, JPEG", time, prototype, 30),
        _faster("900 frames, the first loop after start-up", first.delivered, prototype, 30),
        _faster("100 frames, JPEG", short.delivered, prototype_frame * SHORT, 15),
        receiving,
        _within(
            "9,000 frames, time",
            show(long.delivered),
            f"900 frames: {show(time)}",
            long.delivered / time,
            11,
        ),
        _within(
            "9,000 frames, peak memory",
            _size(long_peak),
            f"900 frames: {_size(usual_peak)}",
            long_peak / usual_peak,
            1.3,
        ),
        _memory("node at rest, model loaded", at_start),
        _memory("node at rest, after these loops", at_rest),
    ]
    if gpu:
        rows.append(("900 frames, on the GPU", show(time), "", "", "< 0.5 s", held(time < 0.5)))
    return rows, time


def codec_rows(rig: Rig, screens: np.ndarray, folder: Path, jpeg_time: float) -> Iterator[Row]:
    for codec in list(CODECS)[1:]:
        clip = Clip.encode(codec, screens, folder)
        bare = clip.bare_decoding(FRAMES, folder)
        passage = _passage(rig, clip, FRAMES, folder, repeats=1 if bare > 3 else 5)
        path = folder / "loop.dcm"
        yield _within(
            f"900 frames, {codec} ({path.stat().st_size / 1e6:.0f} MB)",
            show(passage.delivered),
            f"JPEG time, and {show(bare)} of decoding",
            passage.delivered / (jpeg_time + bare),
            1.5,
        )
        if codec == "uncompressed":
            yield _receiving(rig, codec, passage.received, path)
