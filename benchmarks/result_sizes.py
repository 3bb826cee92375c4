"""How much a loop's summary, SEG and report weigh, as a share of a 300-frame JPEG source.

Usage: python benchmarks/result_sizes.py FOLDER_OF_LUNG_VIDEOS [COUNT]
"""

import statistics
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from dicom_node.reading import open_source, write_cine
from sr_writer.loop import write_loop
from summarizer.analyser import Analyser
from summarizer.loop import ArrayLoop, Loop
from summarizer.simulator import simulate

FRAMES = 300
JPEG_QUALITIES = 75, 90


def real_loops(folder: Path, count: int) -> Iterator[Loop]:
    """Evenly spaced videos, each played back and forth until it has enough frames."""
    videos = sorted(folder.rglob("*.mp4"))
    for video in videos[:: max(1, len(videos) // count)][:count]:
        with open_source(video) as source:
            frames = np.stack(list(source.grey(range(min(source.frame_count, FRAMES)))))
            order = np.pad(np.arange(len(frames)), (0, FRAMES - len(frames)), "reflect")
            yield ArrayLoop(frames[order], source.frame_rate)


def simulated_loop(severity: int) -> Loop:
    loop = simulate(severity, seconds=FRAMES / 30, severity=severity)
    return ArrayLoop(np.stack(list(loop.grey(range(FRAMES)))), loop.frame_rate)


def shares(loop: Loop, quality: int, analyser: Analyser) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "source.dcm")
        write_cine(loop, path, quality=quality)
        with open_source(path) as source:
            files = write_loop(source, analyser.analyse(source), Path(folder), "seed")
        return {kind: file.stat().st_size / path.stat().st_size for kind, file in files.items()}


def main(folder: str, count: str = "12") -> None:
    analyser = Analyser.load()
    sets: dict[str, list[Loop]] = {
        "real": list(real_loops(Path(folder), int(count))),
        "simulated": [simulated_loop(severity) for severity in range(4)],
    }
    for name, loops in sets.items():
        for quality in JPEG_QUALITIES:
            rows = [row for loop in loops if "seg" in (row := shares(loop, quality, analyser))]
            totals = [row["summary"] + row["seg"] + row["report"] for row in rows]
            medians = [f"{k} {statistics.median(row[k] for row in rows):.1%}" for k in rows[0]]
            print(
                f"{name}, quality {quality}, {len(rows)} of {len(loops)} loops analysed:",
                f"median {statistics.median(totals):.1%}, most {max(totals):.1%},",
                f"{sum(total > 0.25 for total in totals)} over a quarter ({', '.join(medians)})",
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
