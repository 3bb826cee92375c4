"""What a site's folders hold: the loops that the node would analyse, and masks drawn on them."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from pydicom import Dataset
from safetensors.numpy import load_file

from dicom_node.adapt.sheet import fits_in_a_cell
from dicom_node.processing.batch import find_inputs
from dicom_node.processing.gates import is_child, refusal_of_loop, refusal_of_object
from dicom_node.reading import UnreadableError, is_dicom, open_source, read_header
from dicom_node.settings import Settings
from sr_writer.dicom import inherited
from sr_writer.identity import is_own
from sr_writer.zones import find_zone, side_of
from summarizer.analyser import Analyser
from summarizer.loop import Floats
from summarizer.training.active.sketches import Sketch, sketch
from summarizer.training.errors import TrainingError
from summarizer.training.fitting import progress, save_tensors

_CACHE_FORMAT = 2


@dataclass(frozen=True)
class SiteLoop:
    path: Path
    sketch: Sketch
    uid: str
    patient: str  # empty for a video
    study: str
    side: str  # L, R or empty


@dataclass(frozen=True)
class Archive:
    loops: list[SiteLoop] = field(default_factory=list)
    segmentations: list[Path] = field(default_factory=list)
    # For each of our summaries and overlays, by UID: its source's UID and frame numbers.
    excerpts: dict[str, tuple[str, list[int]]] = field(default_factory=dict)
    skipped: dict[Path, str] = field(default_factory=dict)

    @property
    def textures(self) -> Floats:
        return np.array([loop.sketch.texture for loop in self.loops])

    def describe(self) -> list[str]:
        reasons = Counter(self.skipped.values()).most_common()
        return [
            f"Loops found: {len(self.loops)}",
            *(f"Skipped {count}: {reason}" for reason, count in reasons),
        ]


class _UnfitError(Exception):
    pass


def work_folder(sheet: Path) -> Path:
    """Beside the sheet. It holds patients' images, so only its owner may enter."""
    folder = sheet.with_name(f"{sheet.stem}.work")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def survey(
    folders: Sequence[Path],
    listed: Iterable[Path],
    analyser: Analyser,
    settings: Settings,
    work: Path,
) -> Archive:
    """Every file under `folders`, and the `listed` ones wherever they are."""
    files, others = find_inputs(folders)
    archive = Archive(skipped=dict.fromkeys(others, "it is neither DICOM nor video"))
    for path in progress(sorted({*map(Path.resolve, files), *listed}), "looking through the files"):
        try:
            _take_in(path, archive, analyser, settings, work)
        except _UnfitError as error:
            archive.skipped[path] = str(error)
        except UnreadableError as error:
            archive.skipped[path] = f"unreadable: {error}"
    if not archive.loops:
        raise TrainingError(
            "\n".join(["There are no ultrasound loops to use.", *archive.describe()])
        )
    return archive


def _take_in(
    path: Path, archive: Archive, analyser: Analyser, settings: Settings, work: Path
) -> None:
    if not fits_in_a_cell(path):
        raise _UnfitError("its name has characters that a sheet cannot hold")
    header = Dataset()
    if is_dicom(path):
        header = read_header(path, settings.limits)
        if not is_own(header) and "SegmentSequence" in header:
            return archive.segmentations.append(path)
        if is_own(header):
            archive.excerpts.update(_origin(header))
        if refusal := refusal_of_object(header):
            raise _UnfitError(refusal.reason)
        if is_child(header) and not settings.score_children:
            raise _UnfitError("the patient is under 18 (see score_children)")
    loop = SiteLoop(
        path,
        _cached_sketch(path, analyser, settings, work),
        inherited.text(header, "SOPInstanceUID"),
        _patient(header),
        inherited.text(header, "StudyInstanceUID"),
        _side(header, settings.exam.zones),
    )
    return archive.loops.append(loop)


def _cached_sketch(path: Path, analyser: Analyser, settings: Settings, work: Path) -> Sketch:
    stat = path.stat()
    key = repr((_CACHE_FORMAT, path, stat.st_size, stat.st_mtime_ns, analyser.identity.digest))
    cached = work / "sketches" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.safetensors"
    if not cached.exists():
        with open_source(path, settings.limits) as source:
            if refusal := refusal_of_loop(source.header, source.frame_count):
                raise _UnfitError(refusal.reason)
            if (made := sketch(analyser.runner, source)) is None:
                raise _UnfitError("it shows no plain B-mode image")
        save_tensors(cached, {name: torch.tensor(value) for name, value in vars(made).items()})
    stored = load_file(cached)
    return Sketch(stored["latent"], stored["texture"], bool(stored["looks_like_lung"]))


def _origin(header: Dataset) -> dict[str, tuple[str, list[int]]]:
    return {
        inherited.text(header, "SOPInstanceUID"): (
            inherited.text(source, "ReferencedSOPInstanceUID"),
            inherited.values(source, "ReferencedFrameNumber"),
        )
        for source in inherited.values(header, "SourceImageSequence")[:1]
    }


def _patient(header: Dataset) -> str:
    """The ID alone where there is one: taking two people for one is the safe mistake here."""
    keywords = ("PatientID", "PatientName", "StudyInstanceUID")
    names = (inherited.text(header, keyword).strip("^= ").casefold() for keyword in keywords)
    return next(filter(None, names), "")


def _side(header: Dataset, zones: Mapping[str, str]) -> str:
    zone_side = side_of(find_zone(inherited.labels(header), zones) or "") or ""
    stated = (inherited.text(header, keyword) for keyword in ("ImageLaterality", "Laterality"))
    return next((side for side in (zone_side[:1], *stated) if side in ("L", "R")), "")
