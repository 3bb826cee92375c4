"""Writes all the results of one loop."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from sr_writer.dicom import content, inherited
from sr_writer.dicom.instances import Family
from sr_writer.drawing import jpeg
from sr_writer.overlay import Overlay
from sr_writer.report import write_report, write_unassessable_report
from sr_writer.seg import SegWriter
from sr_writer.source import Source
from sr_writer.summary import write_summary
from summarizer.loop import Mask, Pixels
from summarizer.results import Analysis, Finding, Status, Summary

_THREADS = 2
_FRAMES_IN_FLIGHT = 4  # bounds the memory, however many key frames there are


def write_loop(
    source: Source, analysis: Analysis, folder: Path, seed: str, predecessor: Path | None = None
) -> dict[str, Path]:
    """Write an analysed loop's four objects, or the report of one that could not be assessed.

    All UIDs follow from `seed`. `predecessor` is the report that the new one replaces. Returns
    the files by kind; the report is written last.
    """
    summary, header = analysis.summary, source.header
    if summary is None and analysis.status is not Status.NOT_ASSESSABLE:
        return {}
    family = _family(source, analysis, seed)
    earlier = content.earlier_report(predecessor)
    paths = {kind: folder / f"{kind}.dcm" for kind in ("summary", "overlay", "seg", "report")}
    folder.mkdir(parents=True, exist_ok=True)
    if summary is None:
        write_unassessable_report(paths["report"], family, header, str(analysis.reason), earlier)
        return {"report": paths["report"]}

    indices = [key_frame.index for key_frame in summary.key_frames]
    overlay, seg = Overlay(source, summary), SegWriter(family, header, summary)
    summary_pixels = write_summary(paths["summary"], family, source, indices)
    frames = _draw_and_segment(source.grey(indices), summary, overlay, seg)
    overlay.write(paths["overlay"], family, frames)
    seg.write(paths["seg"], summary_pixels)
    write_report(paths["report"], family, header, summary, overlay.scan_box, earlier)
    return paths


def _family(source: Source, analysis: Analysis, seed: str) -> Family:
    series = inherited.whole_number(source.header, "SeriesNumber")
    image = inherited.whole_number(source.header, "InstanceNumber")
    # After the originals, and in their order whether loops share a series or have one each.
    first_series_number = 9000 + 10 * min(series + image, 10**8)
    study = inherited.patient_and_study(source.header)
    return Family(seed, study, str(analysis.model), first_series_number, f"loop {series}.{image}")


def _draw_and_segment(
    frames: Iterator[Pixels], summary: Summary, overlay: Overlay, seg: SegWriter
) -> Iterator[bytes]:
    """Yield the overlay's frames and fill the SEG, so that each full-size mask is made once."""

    def draw(position: int, grey: Pixels) -> tuple[int, dict[Finding, Mask], bytes]:
        masks = summary.masks(summary.key_frames[position])
        return position + 1, masks, jpeg(overlay.draw(position, grey, masks))

    def finish_oldest() -> bytes:
        number, masks, picture = in_flight.popleft().result()
        seg.add(number, masks)
        return picture

    in_flight: deque[Future[tuple[int, dict[Finding, Mask], bytes]]] = deque()
    with ThreadPoolExecutor(_THREADS) as pool:
        for position, grey in enumerate(frames):
            in_flight.append(pool.submit(draw, position, grey))
            if len(in_flight) == _FRAMES_IN_FLIGHT:
                yield finish_oldest()
        while in_flight:
            yield finish_oldest()
