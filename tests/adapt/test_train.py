"""The whole path for a few steps: the plumbing and the safeguards, not the accuracy."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from typer.testing import CliRunner

from dicom_node.adapt.cohort import HELD_OUT, assign
from dicom_node.adapt.sheet import read_entries
from dicom_node.adapt.training import Adaptation
from dicom_node.cli import app
from summarizer.bundle import Bundle
from summarizer.training.errors import TrainingError
from summarizer.training.examples import Labels
from summarizer.training.manifest import Clip
from tests.adapt.segs import band, write_seg
from tests.adapt.sites import adapt, patient_ids, rows_of, write_loop, write_sheet


def graded(files):
    return [{"file": file, "severity": int(Path(file).stem) % 4} for file in files]


def test_from_an_export_to_results_that_name_the_new_model(analyser, export, tmp_path):
    sheet, out = tmp_path / "labels.csv", tmp_path / "ward-1"
    for _ in range(2):
        adapt("suggest", export, "--count", 6, "--out", sheet)
        write_sheet(sheet, graded(row["file"] for row in rows_of(sheet)))
    write_loop(export / "unlabelled.dcm", 13, patient_ids(1, held_out=False)[0])
    for seed in (0, 8):
        write_seg(export / f"seg{seed}.dcm", export / f"{seed}.dcm", [("Pleura", 1, band(50))])
    train = ["train", export, "--labels", sheet, "--steps", 2, "--out", out]
    assert "too few to tell" in adapt(*train)

    new = Bundle.load(out)
    provenance = new.card.provenance
    assert provenance["started_from"] == str(analyser.identity)
    assert (provenance["loops"], provenance["groups"], provenance["outlined_frames"]) == (9, 4, 1)
    assert provenance["recipe"]["masks"] == "mutual-information"
    held_out = {Clip(export / f"{seed}.dcm", "", 0, Labels()).digest for seed in range(8, 12)}
    assert not held_out & set(new.card.learnt_from)
    assert new.card.calibration != analyser.bundle.card.calibration
    for part in ("net", "policy"):
        before, after = (next(getattr(each, part).parameters()) for each in (analyser.bundle, new))
        assert not torch.equal(before, after)

    report = (out / "report.html").read_text("utf-8")
    assert "severity, Spearman</td><td>4</td><td>2</td>" in report
    assert "Pleural line, Dice</td><td>1</td>" in report
    assert str(new.identity) in report
    assert str(analyser.identity) in report
    everything = b"".join(file.read_bytes() for file in out.iterdir())
    for private in ("mrn-7", "rivate^", "44556677", str(export)):
        assert private.encode() not in everything

    assert "new name" in adapt(*train, exit_code=1)
    shutil.rmtree(out)
    checkpoints = {p: p.stat().st_mtime_ns for p in tmp_path.glob("labels.work/checkpoints/*/*")}
    assert {path.stem.split("-")[0] for path in checkpoints} == {"medaug", "real", "policy"}
    adapt(*train)
    assert Bundle.load(out).identity == new.identity
    assert checkpoints == {path: path.stat().st_mtime_ns for path in checkpoints}

    for line, identity in (("model: ward-1", new.identity), ("", analyser.identity)):
        (tmp_path / "node.yaml").write_text(f"ae_title: LUSNODE\n{line}\n")
        words = [
            export / "8.dcm",
            "--config",
            tmp_path / "node.yaml",
            "--out",
            tmp_path / "results",
        ]
        CliRunner().invoke(app, ["summarize", *map(str, words)], catch_exceptions=False)
        assert json.loads((tmp_path / "results/8/result.json").read_text())["model"] == str(
            identity
        )


def test_from_scratch_nothing_of_the_current_weights_is_left(analyser, export, tmp_path):
    sheet = write_sheet(tmp_path / "labels.csv", graded(export / f"{n}.dcm" for n in range(4)))
    out = tmp_path / "free"
    adapt("train", export, "--labels", sheet, "--steps", 1, "--out", out, "--from-scratch")
    new = Bundle.load(out)
    assert new.card.provenance["started_from"] == "ImageNet"
    heads = (each.net.classifier[1].weight for each in (new, analyser.bundle))
    assert not torch.allclose(*heads, atol=0.03)  # further apart than a few steps could take them
    assert "No held-out patient has a label" in (out / "report.html").read_text("utf-8")


def test_a_patient_stays_on_one_side_even_under_another_name(export, look, tmp_path):
    write_loop(export / "renamed.dcm", 8, patient_ids(9, held_out=False)[-1])
    write_loop(export / "other-zone.dcm", 30, patient_ids(9, held_out=False)[-1])
    sheet = write_sheet(tmp_path / "labels.csv", graded(export / f"{n}.dcm" for n in (0, 2, 8)))
    folds = {path.stem: clip.fold for path, clip in assign(look(), read_entries(sheet)).items()}
    assert not {"renamed", "other-zone"} & set(folds)
    assert {name for name, fold in folds.items() if fold == HELD_OUT} == {"8", "9", "10", "11"}
    assert {folds["0"], folds["2"]} == {0, 1}
    assert all(folds[str(seed)] == folds[str(seed + 1)] for seed in range(0, 12, 2))

    coded = {"file": export / "4.dcm", "patient": patient_ids(9, held_out=True)[-1]}
    clips = assign(look(), read_entries(write_sheet(sheet, [*rows_of(sheet), coded])))
    assert clips[export / "4.dcm"].fold == HELD_OUT
    assert export / "5.dcm" not in clips


def test_labels_that_cannot_be_used_stop_the_run_before_it_starts(
    export, look, shared_data, tmp_path
):
    def assigned(*rows):
        return assign(look(), read_entries(write_sheet(tmp_path / "labels.csv", rows)))

    enough = graded(export / f"{n}.dcm" for n in (0, 2))
    video = shutil.copy(shared_data / "lung/blues/patient_13_L1.mp4", export / "20.mp4")
    with pytest.raises(TrainingError, match="Too few labels"):
        assigned(*graded(export / f"{n}.dcm" for n in (0, 1, 8)))
    with pytest.raises(TrainingError, match=r"line 4, column file.*restore the file"):
        assigned(*enough, *graded([export / "99.dcm"]))
    with pytest.raises(TrainingError, match="line 4, column patient"):
        assigned(*enough, *graded([video]))
    assert video not in assigned(*enough)
    assert assigned(*enough, {"file": video, "severity": 1, "patient": "B7"})[video].group == "b7"


def test_a_second_model_does_not_start_from_one_that_knows_its_labels(analyser):
    clips = [Clip(Path(__file__), "a", 0, Labels(lung=True))]

    def start(started_from, learnt_from):
        known = {"provenance": {"started_from": started_from}, "learnt_from": learnt_from}
        site = replace(analyser.bundle, card=analyser.bundle.card.model_copy(update=known))
        current = SimpleNamespace(bundle=site, identity=site.identity)
        return Adaptation(None, {}, [], current, None)._start(clips).identity

    assert start(str(analyser.identity), (clips[0].digest,)) == analyser.identity
    assert start(str(analyser.identity), ()) != analyser.identity
    with pytest.raises(TrainingError, match="--from-scratch"):
        start("ImageNet", (clips[0].digest,))
