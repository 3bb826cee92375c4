"""The `summarize` command: its inputs, folders, messages and exit status."""

import json
import os
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from dicom_node.cli import app
from dicom_node.processing.batch import assign_folders, find_inputs
from tests.reading.encodings import ENCODINGS, write_plain
from tests.support import make_object


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def summarize(*arguments):
    outcome = CliRunner().invoke(app, ["summarize", *map(str, arguments), "--out", "out"])
    assert outcome.exception is None or isinstance(outcome.exception, SystemExit)
    return outcome


def results():
    return {path.parent.name: json.loads(path.read_text()) for path in Path().glob("out/*/*.json")}


def test_it_carries_on_past_bad_inputs_and_exits_with_one(lung):
    Path("in/deep").mkdir(parents=True)
    Path("in/broken.dcm").write_text("not DICOM")
    Path("in/notes.txt").write_text("not an input")
    make_object(Path("in/IM0001"))
    ENCODINGS["mp4"](Path("in/deep/video [1].MP4"), lung, 15)
    os.mkfifo("pipe")
    outcome = summarize("missing.dcm", "pipe", "in")
    assert {name: result["status"] for name, result in results().items()} == {
        "missing": "unreadable",
        "pipe": "unreadable",
        "broken": "unreadable",
        "IM0001": "not_a_loop",
        "video [1]": "analysed",
    }
    assert outcome.exit_code == 1
    assert "in/notes.txt: skipped" in outcome.output
    assert "missing.dcm: unreadable: the file cannot be opened: No such file" in outcome.output
    assert "Not assessed: pneumothorax" in outcome.output
    files = sorted(path.stem for path in Path("out/video [1]").iterdir())
    assert files == ["overlay", "report", "result", "seg", "summary"]


def test_options_apply_and_a_later_call_replaces_the_results(lung):
    write_plain(Path("loop.dcm"), lung, rate=15, PatientAge="012Y")
    Path("node.yaml").write_text("score_children: true\ndevice: cuda:7\n")
    outcome = summarize("loop.dcm", "--config", "node.yaml", "--device", "cpu", "--latents")
    assert (outcome.exit_code, results()["loop"]["status"]) == (0, "analysed")
    assert Path("out/loop/latents.h5").exists()
    assert summarize("loop.dcm").exit_code == 0
    assert sorted(path.name for path in Path("out/loop").iterdir()) == ["report.dcm", "result.json"]


def test_colliding_names_get_their_own_folders_and_keep_them():
    inputs = [make_object(Path(name)) for name in ("a/x.dcm", "b/x.dcm", "b/X.dicom", "c/x-2.dcm")]
    summarize(*inputs, "a/../a/x.dcm")
    folders = {Path(result["input"]): name for name, result in results().items()}
    assert [folders[path.resolve()] for path in inputs] == ["x", "x-3", "X-4", "x-2"]
    Path("b/x.dcm").write_text("damaged since")
    summarize("b/x.dcm")
    assert (results()["x"]["status"], results()["x-3"]["status"]) == ("not_a_loop", "unreadable")


def test_links_to_one_file_each_get_the_folder_of_their_own_name():
    loop = make_object(Path("loop.dcm"))
    for name in "abc":
        Path(f"{name}.dcm").symlink_to(loop)
    summarize("a.dcm", "b.dcm")
    summarize("c.dcm")
    assert sorted(results()) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("name", "folder"),
    [("...dcm", "input"), ("out/summary/summary.dcm", "summary-2"), ("out/IM1", "IM1-2")],
)
def test_results_never_leave_the_folder_or_replace_an_input(name, folder):
    Path("out").mkdir()
    path = make_object(Path(name))
    assert assign_folders([path], Path("out")) == {path: Path("out", folder)}


def test_earlier_results_and_hidden_files_in_a_folder_are_no_inputs():
    loop = make_object(Path("loop.dcm"))
    for name in ("out/loop/summary.dcm", "out/loop/result.json", "._loop.dcm", ".trash/old.dcm"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(loop, name)
    assert find_inputs([Path()]) == ([loop], [])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["empty"], "found no DICOM or video files"),
        (["loop.dcm", "--device", "gpu"], "--device: 'gpu' is not a device"),
        (["loop.dcm", "--model", "empty"], "cannot be used"),
        (["loop.dcm", "--model", "absent"], "--model: "),
        (["loop.dcm", "--config", "absent.yaml"], "absent.yaml"),
    ],
)
def test_a_mistake_in_the_call_is_named_and_nothing_is_written(arguments, message):
    make_object(Path("loop.dcm"))
    Path("empty").mkdir()
    outcome = summarize(*arguments)
    assert (outcome.exit_code, message in outcome.output) == (1, True)
    assert not Path("out").exists()


def test_an_output_folder_that_cannot_be_made_is_named():
    Path("out").touch()
    outcome = summarize(make_object(Path("loop.dcm")))
    assert (outcome.exit_code, "cannot write the results to out" in outcome.output) == (1, True)
