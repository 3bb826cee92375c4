"""python -m benchmarks.adaptation.hospital: the blues set plays a hospital that is new to us."""

import csv
from dataclasses import replace
from pathlib import Path

import typer
from pydicom.uid import generate_uid

from dicom_node.adapt.cohort import HELD_OUT, is_held_out
from dicom_node.adapt.comparison import compare_scores, verdict
from dicom_node.adapt.sheet import answer, read_entries
from dicom_node.reading import open_source, write_cine
from summarizer.analyser import Analyser
from summarizer.training.evaluation.scores import score_clips
from summarizer.training.evaluation.tables import table
from summarizer.training.fitting import progress
from summarizer.training.manifest import Clip, read_manifests

OTHER_ORGANS = Path(__file__).parents[2] / "recipes" / "other-organs.csv"
EXPORTED_LOOPS = 200

app = typer.Typer()


def _blues(manifest: Path) -> tuple[list[Clip], list[Clip]]:
    """The loops in the hospital's export, and those of the patients who come later."""
    clips = [clip for clip in read_manifests([manifest]) if clip.set == "blues"]
    clips.sort(key=lambda clip: (clip.fold, clip.group))
    exported = clips[:EXPORTED_LOOPS]
    patients = {clip.group for clip in exported}
    return exported, [clip for clip in clips if clip.group not in patients]


@app.command()
def prepare(manifest: Path, folder: Path) -> None:
    """Write the hospital's DICOM export, and a manifest of all the data but blues."""
    (folder / "export").mkdir(parents=True, exist_ok=True)
    with (folder / "without-blues.csv").open("w", encoding="utf-8", newline="") as file:
        names = ("lung", "abnormal", "severity", "a_lines", "b_lines")
        writer = csv.writer(file)
        writer.writerow(["file", "set", "group", "fold", *names])
        for clip in read_manifests([manifest, OTHER_ORGANS]):
            if clip.set != "blues":
                labels = (getattr(clip.labels, name) for name in names)
                writer.writerow([clip.path, clip.set, clip.group, clip.fold % 2, *labels])
    for clip in progress(_blues(manifest)[0], "exporting"):
        attributes = {
            "PatientID": clip.group,
            "StudyInstanceUID": generate_uid(entropy_srcs=[clip.group]),
            "SeriesDescription": clip.path.stem.split("_")[2],
        }
        with open_source(clip.path) as loop:
            write_cine(loop, folder / "export" / f"{clip.path.stem}.dcm", attributes=attributes)


@app.command()
def label(manifest: Path, sheet: Path) -> None:
    """Fill in the sheet with the set's own labels."""
    known = {clip.path.stem: clip.labels for clip in _blues(manifest)[0]}
    for path in read_entries(sheet):
        given = {
            name: getattr(known[path.stem], name) for name in ("severity", "a_lines", "b_lines")
        }
        answer(sheet, path, {name: str(int(v)) for name, v in given.items() if v is not None})


@app.command()
def gain(manifest: Path, before: Path, after: Path) -> None:
    """Compare two models on every loop of the patients that `adapt train` did not learn from."""
    exported, later = _blues(manifest)
    unseen = later + [clip for clip in exported if is_held_out(clip.group)]
    clips = [replace(clip, fold=HELD_OUT) for clip in unseen]
    scored = (
        score_clips(clips, {HELD_OUT: Analyser.load(m)}, open_source) for m in (before, after)
    )
    contests = list(compare_scores(*scored))
    rows = [[c.name, c.samples, c.patients, c.current, c.new, c.gain] for c in contests]
    print(table(["measure", "loops", "patients", "before", "after", "gain"], rows))
    print(verdict(contests)[1])


if __name__ == "__main__":
    app()
