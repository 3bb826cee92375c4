"""Starting and stopping: what cannot work says why, and what is interrupted is resumed."""

import os
import shutil
import signal
import socket
from pathlib import Path

import pytest

import dicom_node
from dicom_node.jobs import JobState
from tests.node.harness import assert_delivered_once, destination
from tests.support import wait_until
from tests.support.processes import is_listening


def refusal(node):
    assert node.wait() == 1
    assert "Traceback" not in node.log
    return node.log


def test_a_damaged_model_stops_the_node(make_site, tmp_path):
    (tmp_path / "model.json").write_text("{")
    assert "model.json is damaged" in refusal(make_site(model=str(tmp_path)).launch())


def test_a_worker_needs_postgresql(make_site):
    assert "set `database`" in refusal(make_site().launch("worker"))


def test_a_taken_port_stops_the_node(make_site):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        log = refusal(make_site(port=port).launch())
    assert f"Cannot listen on 127.0.0.1:{port}: Address already in use" in log


@pytest.fixture
def upgrade(tmp_path):
    """The package with a change to the job workflow, of which DBOS would make a new version."""
    package = shutil.copytree(Path(dicom_node.__file__).parent, tmp_path / "upgrade/dicom_node")
    workflows = package / "node/workflows.py"
    first_step = 'DBOS.run_step({"name": "analyse"}'
    announcement = 'logging.warning("Upgraded"); '
    workflows.write_text(workflows.read_text().replace(first_step, announcement + first_step))
    return package.parent


def test_sigterm_stops_cleanly_and_an_upgraded_node_resumes(
    make_site, storescp, dcmtk, loops, upgrade
):
    pacs, sent = storescp(), [loops.make() for _ in range(3)]
    pacs.stop()
    with socket.create_server(("127.0.0.1", 0)) as other:  # a taken console port stops nothing
        site = make_site(
            destinations=[destination(pacs)],
            console={"port": other.getsockname()[1]},
            limits={"analysis_attempts": 1},  # so a stop that counted would set the loop aside
        )
        node = site.start()
    assert "Another node is using the data folder" in refusal(site.launch())
    node.analyst.suspend()
    dcmtk.store(site.port, *sent)
    wait_until(lambda: site.store.counts().jobs[JobState.RUNNING])

    for pid in (node.analyst.pid, node.process.pid):  # as systemd does
        os.kill(pid, signal.SIGTERM)
    assert node.wait() == 0
    assert node.events("Stopped")
    assert (node.events('"error"'), "Traceback" in node.log) == ([], False)
    assert not is_listening(site.port)

    pacs.start()
    upgraded = site.launch(source=upgrade).wait_until_ready()
    site.settle()
    assert upgraded.events("Upgraded")
    assert_delivered_once(pacs, sent)
