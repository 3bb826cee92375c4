import queue

import pytest

from dicom_node.settings import SettingsFile

ONE = "senders: [{ae_title: A, host: a}]\ndestinations: [{name: one, folder: one}]\n"
TWO = ONE.replace("one", "two")


@pytest.fixture
def file(tmp_path):
    (tmp_path / "node.yaml").write_text(ONE)
    return SettingsFile(tmp_path / "node.yaml")


def test_a_file_that_an_editor_replaces_is_applied(file):
    changes = queue.Queue()
    with file.watching(changes.put):
        draft = file.path.with_suffix(".tmp")
        draft.write_text(TWO)
        draft.replace(file.path)
        assert changes.get(timeout=30).destinations[0].name == "two"
    assert file.current.destinations[0].name == "two"


@pytest.mark.parametrize("edit", [TWO + "prot: 1", ""])
def test_a_bad_edit_keeps_the_old_settings_and_says_so(file, edit, caplog):
    before = file.current
    file.path.write_text(edit)
    assert not file.reload()
    assert file.current is before
    assert "old settings stay in force" in caplog.text
    assert ", line " in file.problem

    file.path.write_text(TWO)
    assert file.reload()
    assert file.problem is None


def test_a_bad_edit_that_is_undone_is_reported_as_over(file, caplog):
    caplog.set_level("INFO", "dicom_node")
    for content in (ONE + "prot: 1", ONE):
        file.path.write_text(content)
        file.reload()
    assert caplog.messages[-1] == "Settings reloaded"


def test_what_needs_a_restart_is_named_and_the_rest_applied(file):
    file.path.write_text(TWO + "port: 104")
    assert file.reload()
    assert (file.current.port, file.current.destinations[0].name) == (11112, "two")
    assert file.problem == "Restart the node to apply: port"


def test_an_edit_cannot_open_a_listening_node_to_everyone(file):
    file.path.write_text(ONE + "host: 0.0.0.0")
    file = SettingsFile(file.path)
    file.path.write_text("host: 127.0.0.1")
    assert not file.reload()
    assert file.current.senders
    assert "restart" in file.problem
