import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from dicom_node.adapt.archive import Archive, SiteLoop
from dicom_node.adapt.sheet import Entry
from dicom_node.adapt.suggesting import suggest
from dicom_node.reading import open_source, write_cine
from sr_writer.identity import derived_uid
from summarizer.loop import ArrayLoop
from summarizer.training.active.sampler import SAMPLERS
from summarizer.training.active.sketches import Sketch
from summarizer.training.examples import Labels
from tests import support
from tests.adapt.sites import adapt, rows_of, write_loop, write_sheet


def test_later_rounds_add_new_loops_and_keep_the_labels(export, tmp_path):
    sheet = tmp_path / "labels.csv"
    adapt("suggest", export, "--count", 4, "--out", sheet)
    first = [row | {"severity": str(grade)} for grade, row in enumerate(rows_of(sheet))]
    assert [Path(row["file"]).parent for row in first] == [export] * 4
    assert sheet.stat().st_mode & 0o077 == (tmp_path / "labels.work").stat().st_mode & 0o077 == 0

    write_sheet(sheet, first)
    Path(first[0]["file"]).unlink()  # as when the spool expires it
    adapt("suggest", export, "--count", 3, "--out", sheet)
    assert rows_of(sheet)[:4] == first
    assert len({row["file"] for row in rows_of(sheet)}) == 7
    assert "Fewer than 50" in adapt("suggest", export, "--count", 50, "--out", sheet)
    assert len(rows_of(sheet)) == 12


def test_copies_are_suggested_once_however_they_were_cut_or_packed(shared_data, tmp_path):
    folder, sheet = tmp_path / "loops", tmp_path / "labels.csv"
    folder.mkdir()
    for zone in ("L1", "L2", "R1"):
        video = shutil.copy(
            shared_data / f"lung/blues/patient_10_{zone}.mp4", folder / f"{zone}.mp4"
        )
        with open_source(video) as loop:
            later = np.array([*loop.grey(range(20, 50))])
            write_cine(ArrayLoop(later, loop.frame_rate), folder / f"{zone}-cut.dcm", quality=50)
    small = ["-vf", "scale=240:240", "-t", "2", folder / "L1-small.avi"]
    subprocess.run([support.program("ffmpeg"), "-i", folder / "L1.mp4", *small], check=True)
    for _ in range(2):
        assert "Loops found: 7" in adapt("suggest", folder, "--count", 7, "--out", sheet)
        assert sorted(Path(row["file"]).name[:2] for row in rows_of(sheet)) == ["L1", "L2", "R1"]


def test_what_the_node_would_not_score_is_skipped_and_counted(export, look):
    write_loop(export / "ours.dcm", 20, "x", SOPInstanceUID=derived_uid("summary"))
    write_loop(export / "child.dcm", 21, "x", PatientAge="009Y")
    write_cine(ArrayLoop(np.zeros((5, 64, 64), np.uint8), 15), export / "black.dcm")
    (export / "cut.dcm").write_bytes((export / "0.dcm").read_bytes()[:3000])
    (export / "two\nlines.dcm").write_bytes((export / "0.dcm").read_bytes())
    (export / "notes.txt").write_text("hello")
    archive = look()
    lines = "\n".join(archive.describe())
    assert "Loops found: 12" in lines
    for reason in (
        "own results",
        "under 18",
        "no plain B-mode",
        "unreadable",
        "its name",
        "neither",
    ):
        assert sum(reason in line for line in lines.splitlines() if "Skipped 1:" in line) == 1


def test_patient_study_and_side_come_from_the_headers(export, look):
    write_loop(export / "bare.dcm", 20, "", ImageLaterality="L", StudyInstanceUID="1.2")
    found = {loop.path.stem: (loop.patient, loop.study, loop.side) for loop in look().loops}
    assert found["0"] == (found["1"][0], "1.2.3.44556677.0", "R")
    assert found["1"][2] == "L"
    assert found["2"][0] != found["0"][0]
    assert found["bare"] == ("private^20", "1.2", "L")


def test_mistakes_are_explained_and_write_no_sheet(export, tmp_path):
    sheet = tmp_path / "labels.csv"
    (tmp_path / "empty").mkdir()
    assert "no ultrasound loops" in adapt(
        "suggest", tmp_path / "empty", "--out", sheet, exit_code=1
    )
    assert "svm-bvsb" in adapt("suggest", export, "--out", sheet, "--sampler", "best", exit_code=1)
    assert "cannot be used" in adapt("suggest", export, "--out", sheet, "--model", ".", exit_code=1)
    assert not sheet.exists()


@pytest.fixture
def square():
    """Unlike loops whose latents fill a square."""
    latents = np.random.default_rng(0).uniform(-1, 1, (200, 2))
    sketches = map(Sketch, latents, np.eye(200)[:, None], [True] * 200)
    return [SiteLoop(Path(str(n)), each, "", "", "", "") for n, each in enumerate(sketches)]


@pytest.mark.parametrize(("target", "axis"), [("severity", 0), ("quality", 1)])
def test_the_labels_so_far_steer_the_next_round(square, target, axis):
    def labels(loop):
        severe, sharp = loop.sketch.latent > 0
        return Labels(lung=True, severity=3 * severe, quality=1 + 4 * sharp)

    entries = {loop.path: Entry(loop.path, labels(loop), None) for loop in square[:60]}
    chosen = suggest(Archive(square), entries, 8, target, SAMPLERS["svm-dist-corr"])
    assert len(chosen) == 8
    from_boundary = [abs(square[int(path.name)].sketch.latent[axis]) for path in chosen]
    assert np.mean(from_boundary) < 0.2  # 0.5 at random


@pytest.mark.parametrize(("lungs", "expected"), [(200, 10), (40, 8), (3, 3), (0, 0)])
def test_likely_other_organs_get_a_fifth_of_a_batch_unless_the_lungs_run_out(
    square, lungs, expected
):
    others = [replace(e, sketch=replace(e.sketch, looks_like_lung=False)) for e in square[lungs:]]
    chosen = suggest(Archive(square[:lungs] + others), {}, 10, "severity", SAMPLERS["svm-dist-id"])
    assert len(set(chosen)) == 10
    assert sum(int(path.name) < lungs for path in chosen) == expected


def test_a_trimmed_copy_is_found_where_it_is_given_another_scan_area(shared_data, tmp_path):
    folder, sheet = tmp_path / "loops", tmp_path / "labels.csv"
    folder.mkdir()
    video = shutil.copy(shared_data / "lung/blues/patient_55_R3.mp4", folder / "whole.mp4")
    with open_source(video) as loop:
        middle = np.array([*loop.grey(range(loop.frame_count // 3, loop.frame_count // 3 + 12))])
        write_cine(ArrayLoop(middle, loop.frame_rate), folder / "cut.dcm", quality=60)
    assert "Loops found: 2" in adapt("suggest", folder, "--count", 2, "--out", sheet)
    assert len(rows_of(sheet)) == 1
