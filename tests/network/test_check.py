import subprocess
import sys

import pytest
import yaml
from pydicom import uid
from pynetdicom import build_context
from typer.testing import CliRunner

from dicom_node.cli import app
from tests.network.peers import scripted_pacs


@pytest.fixture
def check(tmp_path):
    def run(**settings):
        (tmp_path / "node.yaml").write_text(yaml.safe_dump(settings))
        return CliRunner().invoke(app, ["check", "--config", str(tmp_path / "node.yaml")])

    return run


def pacs(port, **settings):
    return {"name": "pacs", "ae_title": "PACS", "host": "127.0.0.1", "port": port, **settings}


def test_working_destinations_pass_and_get_nothing(check, orthanc, tmp_path):
    web = {"name": "web", "url": orthanc.dicomweb_url}
    folder = {"name": "disk", "folder": "out"}
    result = check(destinations=[pacs(orthanc.dicom_port, storage_commitment=True), web, folder])
    assert result.exit_code == 0, result.output
    assert "warning" not in result.output
    for passed in "echo", "seg (Segmentation Storage)", "storage commitment", "STOW-RS answers":
        assert f"ok      {passed}" in result.output
    assert not orthanc.instances()
    assert [path.name for path in tmp_path.iterdir()] == ["node.yaml"]


def test_each_fault_is_named(check, storescp, orthanc, free_port):
    result = check(
        destinations=[
            pacs(free_port(), name="down"),
            pacs(storescp("--refuse").port, name="closed"),
            pacs(storescp("+xi").port, name="old", storage_commitment=True),
            {"name": "web", "url": f"{orthanc.url}/wrong"},
            {"name": "disk", "folder": "node.yaml/out"},
        ]
    )
    assert result.exit_code == 1
    for fault in [
        "Connection refused",
        "it rejected the association",
        "is accepted only uncompressed",
        "does not offer storage commitment",
        "HTTP 404",
        "is not a folder that this user can write to",
        "5 checks failed",
    ]:
        assert fault in result.output


def test_a_refused_class_is_named_only_if_it_would_be_sent(check):
    classes = [uid.UltrasoundImageStorage, uid.UltrasoundMultiFrameImageStorage]
    with scripted_pacs(contexts=list(map(build_context, classes))) as port:
        assert "seg (Segmentation Storage) is refused" in check(destinations=[pacs(port)]).output
        assert "is refused" not in check(destinations=[pacs(port, send=["original"])]).output


@pytest.mark.parametrize(
    ("settings", "remark"),
    [
        ({}, "they stay on this disk for good"),
        ({"discard_originals": True}, "they are deleted"),
        ({"destinations": [{"name": "a", "folder": "a", "send": "report"}]}, "takes the originals"),
        ({"senders": [{"ae_title": "US", "host": "10.1.2.3"}]}, "US cannot reach 127.0.0.1"),
        ({"mode": "shadow"}, "shadow mode"),
        ({"tls": {"certificate": "node.yaml", "key": "node.yaml"}}, "must be in PEM form"),
        ({"console": {"tls": {"certificate": "node.yaml", "key": "node.yaml"}}}, "PEM form"),
        ({"console": {"host": "0.0.0.0"}}, "console travels in the clear"),
        ({"limits": {"min_free_disk": "9000 TB"}}, "every object is refused"),
        ({"model": "."}, "cannot be used"),
        ({"prot": 104}, "port"),
    ],
)
def test_a_doubtful_set_up_is_pointed_out(check, settings, remark):
    assert remark in check(**settings).output


def test_nothing_slow_is_imported(tmp_path):
    (tmp_path / "node.yaml").write_text("destinations: [{name: disk, folder: out}]")
    command = [sys.executable, "-X", "importtime", "-m", "dicom_node", "check"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "pynetdicom" in imported
    assert not imported & {"torch", "cv2", "av", "highdicom", "dbos", "fastapi"}
