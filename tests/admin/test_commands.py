import json
import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from dicom_node.cli import app
from dicom_node.jobs import DeliveryState, JobState
from dicom_node.settings import Settings, load_settings


def lusnode(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_init_writes_a_file_that_passes_check_and_overwrites_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert lusnode("init").exit_code == 0
    assert lusnode("check").exit_code == 0
    (tmp_path / "node.yaml").write_text("port: 104")
    assert lusnode("init").exit_code == 1
    assert (tmp_path / "node.yaml").read_text() == "port: 104"


def test_the_commented_lines_of_init_work_and_show_the_defaults(tmp_path, monkeypatch):
    monkeypatch.setenv("CLOUD_TOKEN", "secret")
    monkeypatch.setenv("LUSNODE_TOKEN", "a-secret-of-some-length")
    (tmp_path / "my-model").mkdir()
    file = tmp_path / "node.yaml"
    lusnode("init", "--config", file)
    file.write_text(re.sub(r"(?m)^# (?=[ a-z])", "", file.read_text()))
    settings, usual = load_settings(file), Settings()
    assert [each.name for each in settings.destinations] == ["archive", "pacs", "cloud"]
    for name in ("device", "summary", "exam", "retention", "port", "mode"):
        assert getattr(settings, name) == getattr(usual, name)
    assert settings.console.port == usual.console.port


def test_jobs_lists_and_shows(site):
    done, stuck = site.receive(PatientName="Private^Person"), site.receive(sender="US\x1b[2J")
    site.analyse(done)
    site.set_aside(stuck, "the analysis died")
    site.settle(done, DeliveryState.REFUSED, "status A900")

    listing = site.jobs_command().output
    assert re.search(rf"{stuck.id[:12]} .* set_aside .* analysis died\n{done.id[:12]}", listing)
    assert "\x1b" not in listing
    older = site.jobs_command("--limit", "1").output
    assert re.search(rf"{done.id[:12]} +original +pacs +refused +status A900", older)
    for only in (["--attention"], ["--state", "set_aside"], ["--limit", "1"]):
        found = json.loads(site.jobs_command("list", "--json", *only).output)
        assert [job["id"] for job in found] == [stuck.id]

    shown = site.jobs_command("show", done.id[:6]).output
    assert "Abnormal lung pattern" in shown
    assert re.search(r"original +pacs +refused .* status A900", shown)
    assert "Private" not in listing + shown


def test_jobs_retries_reanalyses_dismisses_and_abandons(site):
    done, stuck, hopeless = site.receive(), site.receive(), site.receive()
    site.analyse(done)
    for job in (stuck, hopeless):
        site.set_aside(job, "the analysis died")
    for command in (["retry", stuck.id], ["reanalyse", done.id], ["dismiss", hopeless.id]):
        assert site.jobs_command(*command).exit_code == 0
    states = [site.store.job(job.id).state for job in (done, stuck, hopeless)]
    assert states == [JobState.QUEUED, JobState.QUEUED, JobState.SET_ASIDE]
    assert site.store.counts().attention == 0
    assert "given up: 3" in site.jobs_command("abandon", "pacs").output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["show", "none"], "No single job"),
        (["retry", ""], "No single job"),
        (["reanalyse"], "needs a job"),
        (["abandon", "pax"], "Nothing is owed"),
        (["--state", "stuck"], "choose from queued"),
    ],
)
def test_jobs_explains_a_mistake(site, arguments, message):
    result = site.jobs_command(*arguments)
    assert result.exit_code == 1
    assert message in result.output


@pytest.mark.parametrize("data_dir", ["absent", "."])
def test_jobs_makes_no_store(tmp_path, data_dir):
    (tmp_path / "node.yaml").write_text(f"data_dir: {data_dir}")
    assert "No jobs" in lusnode("jobs", "--config", tmp_path / "node.yaml").output
    assert [path.name for path in tmp_path.iterdir()] == ["node.yaml"]


@pytest.mark.parametrize("command", ["--help", "check", "jobs"])
def test_the_quick_commands_import_nothing_slow(site, command):
    arguments = [sys.executable, "-X", "importtime", "-m", "dicom_node", command]
    result = subprocess.run(arguments, cwd=site.folder, capture_output=True, text=True, check=True)
    imported = {line.split()[-1] for line in result.stderr.splitlines() if line}
    assert "typer" in imported
    assert not imported & {"torch", "cv2", "av", "dbos", "fastapi", "highdicom", "sklearn"}
