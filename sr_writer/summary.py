"""The summary: the key frames, pixel for pixel as in the source, as a loop of their own."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from statistics import fmean

from pydicom import Dataset
from pydicom.tag import Tag

from sr_writer.dicom import codes
from sr_writer.dicom.calibration import calibration
from sr_writer.dicom.encoding import Attributes
from sr_writer.dicom.files import write_image
from sr_writer.dicom.instances import Family, Instance
from sr_writer.source import Source


def write_summary(path: Path, family: Family, source: Source, indices: Sequence[int]) -> Dataset:
    """Returns the description of its pixels."""
    stored = source.stored(indices)
    attributes = {
        **family.image_header("summary"),
        **key_frame_attributes(source, indices),
        **calibration(source.header),
        **{element.keyword: element for element in stored.description},
        "DerivationDescription": "Key frames chosen by a model, with nothing drawn in",
    }
    write_image(path, attributes, stored.transfer_syntax, stored.frames)
    return stored.description


def key_frame_attributes(source: Source, indices: Sequence[int]) -> Attributes:
    """Where the frames came from, and timing that plays each run at its true speed.

    The timing is always one Frame Time, because viewers commonly ignore a Frame Time Vector.
    """
    times = source.frame_times
    steps = [times[b] - times[a] for a, b in pairwise(indices) if b == a + 1]
    frame_time = fmean(steps) if sum(steps) > 0 else 1000 / source.frame_rate
    rate = max(1, round(1000 / frame_time))
    origin = Instance.of(source.header).reference([index + 1 for index in indices])
    return {
        "NumberOfFrames": len(indices),
        "FrameIncrementPointer": Tag("FrameTime"),
        "FrameTime": f"{frame_time:.6g}",
        "CineRate": rate,
        "RecommendedDisplayFrameRate": rate,
        "SourceImageSequence": [
            {**origin, "PurposeOfReferenceCodeSequence": codes.sequence(codes.SOURCE_IMAGE)}
        ],
    }
