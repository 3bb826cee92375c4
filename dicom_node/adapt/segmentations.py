"""Masks that were drawn in a viewer, read from DICOM Segmentation objects."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset, dcmread

from dicom_node.adapt.archive import Archive
from dicom_node.reading import UnreadableError, open_source, read_header
from dicom_node.reading.attributes import integer, stated_frame_count
from dicom_node.reading.errors import check_limits, reading
from dicom_node.settings import Limits
from sr_writer.dicom.inherited import text, values
from summarizer.loop import Mask
from summarizer.results import Finding
from summarizer.training.manifest import Clip
from summarizer.training.outlines import Outlined, outlined_frame

_FINDINGS = {
    "pleura": Finding.PLEURAL_LINE,
    "pleuralline": Finding.PLEURAL_LINE,
    "aline": Finding.A_LINES,
    "bline": Finding.B_LINES,
    "consolidation": Finding.CONSOLIDATION,
}
_SIZES = ("Rows", "Columns")
_FRAMES_A_LOOP = 20  # neighbours teach little, and a tracked mask can cover hundreds


@dataclass(frozen=True)
class Plane:
    uid: str  # of the image that it was drawn on
    frame: int  # from 1
    finding: Finding
    mask: Mask


def read_masks(
    archive: Archive, clips: dict[Path, Clip], limits: Limits
) -> tuple[list[Outlined], list[str]]:
    """The outlined frames of `clips`, and what was wrong with each object that was left out."""
    by_uid = {loop.uid: clips[loop.path] for loop in archive.loops if loop.path in clips}
    outlined: dict[tuple[Path, int], Outlined] = {}
    problems, taken = [], _frames_to_take(archive, limits)
    for path in archive.segmentations:
        try:
            for uid, frames in _by_source_frame(read_planes(path, limits), archive).items():
                if uid not in by_uid:
                    raise UnreadableError("the loop that it was drawn on is not among those used")
                for index, frame in _outline(by_uid[uid], frames, taken[uid], limits):
                    earlier = outlined.setdefault((frame.clip.path, index), frame)
                    # Some viewers save one object for each segment.
                    earlier.classes[frame.classes > 0] = frame.classes[frame.classes > 0]
        except UnreadableError as error:
            problems.append(f"{path}: masks left out: {error}")
    return list(outlined.values()), problems


def _frames_to_take(archive: Archive, limits: Limits) -> dict[str, list[int]]:
    """The same for all of a loop's objects: a frame with only some of its masks teaches wrong."""
    drawn: dict[str, set[int]] = defaultdict(set)
    for path in archive.segmentations:
        with suppress(UnreadableError):  # named when its masks are read
            for uid, frames in _by_source_frame(read_planes(path, limits), archive).items():
                drawn[uid].update(frames)
    return {uid: sorted(each)[:: -(-len(each) // _FRAMES_A_LOOP)] for uid, each in drawn.items()}


def read_planes(path: Path, limits: Limits) -> list[Plane]:
    """Binary, fractional and label-map objects alike, without their empty planes."""
    header = read_header(path, limits)
    count, rows, columns = stated_frame_count(header), *(integer(header, s) for s in _SIZES)
    check_limits(limits, pixels=rows * columns, size=count * rows * columns)
    with reading("the segmentation"):
        pixels = dcmread(path, force=True).pixel_array.reshape(count, rows, columns)
        names = {each.SegmentNumber: text(each, "SegmentLabel") for each in header.SegmentSequence}
        threshold = integer(header, "MaximumFractionalValue", 1) / 2
        planes = []
        for plane, groups in zip(pixels, header.PerFrameFunctionalGroupsSequence, strict=True):
            if header.SegmentationType == "LABELMAP":
                masks = {number: plane == number for number in names if number}
            else:
                [segment] = _group(header, groups, "SegmentIdentificationSequence")
                masks = {segment.ReferencedSegmentNumber: plane > threshold}
            planes += [
                Plane(*_source(header, groups), _finding(names[number]), mask)
                for number, mask in masks.items()
                if mask.any()
            ]
    return planes


def _group(header: Dataset, frame: Dataset, keyword: str) -> list[Dataset]:
    places = (frame, *values(header, "SharedFunctionalGroupsSequence"))
    return next(filter(None, (values(place, keyword) for place in places)), [])


def _source(header: Dataset, frame: Dataset) -> tuple[str, int]:
    references = [
        (text(source, "ReferencedSOPInstanceUID"), int(number))
        for derivation in _group(header, frame, "DerivationImageSequence")
        for source in values(derivation, "SourceImageSequence")
        for number in values(source, "ReferencedFrameNumber")
    ]
    if len(references) != 1:
        raise UnreadableError("a mask does not say which one frame of a loop it was drawn on")
    return references[0]


def _finding(label: str) -> Finding:
    if finding := _FINDINGS.get(re.sub("[^a-z]", "", label.lower()).removesuffix("s")):
        return finding
    raise UnreadableError(f"the segment {label!r} is not named one of: {', '.join(Finding)}")


def _by_source_frame(planes: list[Plane], archive: Archive) -> dict[str, dict[int, list[Plane]]]:
    """A mask on one of our summaries is moved to the frame that the summary took from its loop."""
    frames: dict[str, dict[int, list[Plane]]] = defaultdict(lambda: defaultdict(list))
    for plane in planes:
        uid, number = plane.uid, plane.frame
        if uid in archive.excerpts:
            uid, numbers = archive.excerpts[uid]
            number = dict(enumerate(numbers, 1)).get(number, 0)
        frames[uid][number - 1].append(plane)
    return frames


def _outline(
    clip: Clip, frames: dict[int, list[Plane]], taken: list[int], limits: Limits
) -> Iterator[tuple[int, Outlined]]:
    with open_source(clip.path, limits) as source:
        if min(frames) < 0 or max(frames) >= source.frame_count:
            raise UnreadableError("it was drawn on a frame that its loop does not have")
        size = tuple(integer(source.header, keyword) for keyword in _SIZES)
        for index in sorted(frames.keys() & taken):
            masks: dict[Finding, Mask] = {}
            for plane in frames[index]:
                if plane.mask.shape != size:
                    raise UnreadableError("its masks are not of the same size as its loop")
                masks[plane.finding] = plane.mask | masks.get(plane.finding, False)
            if frame := outlined_frame(clip, source, index, masks):
                yield index, frame
