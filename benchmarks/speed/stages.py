"""Each stage of one JPEG loop on its own, beside the least that its work could take."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2

from benchmarks.speed.loops import Clip
from benchmarks.speed.rig import Rig
from benchmarks.speed.table import seconds, show
from dicom_node.network import send
from dicom_node.reading import open_source
from dicom_node.settings import load_settings
from sr_writer.loop import write_loop
from summarizer.analyser import Analyser
from summarizer.sampling import sampled_indices
from summarizer.scan_area import find_scan_area
from tests.support.dcmtk import Dcmtk

HEADS = ("stage", "time", "floor", "the floor is")
REPEATS = 3


def _opening(path: Path) -> None:
    with open_source(path):
        pass


def stage_rows(rig: Rig, clip: Clip, path: Path, analyser: Analyser) -> Iterator[tuple[str, ...]]:
    def time(work: Callable[[], object]) -> float:
        return seconds(work, REPEATS)

    yield (
        "open and check",
        show(time(lambda: _opening(path))),
        show(time(path.read_bytes)),
        "reading the file",
    )
    with open_source(path) as source:
        analysis, area = analyser.analyse(source), find_scan_area(source)
        indices = sampled_indices(source)
        decoding = clip.bare_decoding(len(indices), path.parent)
        ours = time(lambda: deque(source.grey(indices), 0))
        yield f"decode {len(indices)} frames", show(ours), show(decoding), "OpenCV alone"

        cuts = [area.cut(frame) for frame in source.grey(indices)]
        keys = [frame.index for frame in analysis.summary.key_frames]
        describing = time(lambda: analyser.runner.describe(cuts))
        segmenting = time(lambda: analyser.runner.segment(cuts[: len(keys) // indices.step]))
        yield (
            "analyse, decoding included",
            show(time(lambda: analyser.analyse(source))),
            show(decoding + describing + segmenting),
            f"decoding, and the networks alone ({len(cuts) / describing:,.0f} frames/s)",
        )

        results = path.parent / "results"
        ours = time(lambda: write_loop(source, analysis, results, "seed"))
        pictures = list(source.rgb(keys))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            encoding = time(lambda: list(pool.map(lambda rgb: cv2.imencode(".jpg", rgb), pictures)))
        floor = encoding + decoding * len(keys) / len(indices)
        yield f"write {len(keys)} key frames", show(ours), show(floor), "decoding and encoding them"

    files = sorted(results.glob("*.dcm"))
    [destination] = load_settings(rig.site.config).destinations
    ours = time(lambda: send(destination, files, ae_title="LUSNODE"))
    floor = time(lambda: Dcmtk().store(rig.pacs.port, *files))
    yield "deliver the four results", show(ours), show(floor), "dcmsend, its start included"
