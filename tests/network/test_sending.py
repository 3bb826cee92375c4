import os
import shutil
import socket
import stat
import threading

import pytest
from pydicom import dcmread, uid

from dicom_node.network import State
from dicom_node.settings import FolderDestination
from tests.network.peers import deliver, faulty_line, pacs, scripted_pacs, states
from tests.support import data_set_bytes, make_object

STORED, REFUSED, LATER, UNREACHABLE = State


@pytest.fixture
def files(tmp_path):
    return [make_object(tmp_path / f"{number}.dcm", frames=2) for number in range(3)]


def test_a_set_goes_over_one_association(storescp, files):
    peer = storescp("-v")
    assert states(deliver(pacs(peer.port), *files)) == [STORED] * 3
    assert sorted(map(data_set_bytes, peer.files())) == sorted(map(data_set_bytes, files))
    assert peer.log.read_text().count("Association Acknowledged (Max Send PDV") == 1


def test_scanner_files_go_byte_for_byte(storescp, shared_data):
    peer = storescp()
    for file in (shared_data / "scanners").glob("*.dcm"):
        assert states(deliver(pacs(peer.port), file)) == [STORED], file.name
        [arrived] = peer.files()
        assert data_set_bytes(arrived) == data_set_bytes(file), file.name
        arrived.unlink()


def test_what_pydicom_could_not_write_back_passes_through(start_node, storescp, files):
    stray_delimiter, pixel_data = b"\xfe\xff\x0d\xe0\0\0\0\0", b"\xe0\x7f\x10\x00"
    pixels = dcmread(files[0]).PixelData
    files[0].write_bytes(files[0].read_bytes().replace(pixel_data, stray_delimiter + pixel_data, 1))
    node, wide, narrow = start_node(), storescp(), storescp("+xi")
    deliver(pacs(node.port, ae_title="LUSNODE"), files[0])
    for peer in wide, narrow:
        assert states(deliver(pacs(peer.port), node.objects[0].path)) == [STORED]
    assert data_set_bytes(wide.files()[0]) == data_set_bytes(files[0])
    assert dcmread(narrow.files()[0]).PixelData == pixels


@pytest.mark.parametrize("spare", [-2, 0, 2])
@pytest.mark.parametrize("fragments", [1, 300])
def test_a_data_set_that_ends_at_a_fragments_edge(storescp, tmp_path, fragments, spare):
    peer = storescp("--max-pdu", 4096)
    file = make_object(tmp_path / "edge.dcm", size=(2, 2))
    padding = fragments * 4090 + spare - len(data_set_bytes(file)) - 12
    dataset = dcmread(file)
    dataset.EncapsulatedDocument = bytes(padding)
    dataset.save_as(file)
    assert states(deliver(pacs(peer.port), file)) == [STORED]
    assert data_set_bytes(peer.files()[0]) == data_set_bytes(file)


def test_more_classes_than_one_association_can_name(start_node, tmp_path):
    node = start_node()
    files = [make_object(tmp_path / f"{n}", SOPClassUID=f"2.25.{n}") for n in range(70)]
    assert states(deliver(pacs(node.port, ae_title="LUSNODE"), *files)) == [STORED] * 70


def test_a_pacs_that_refuses_a_class_gets_the_rest(start_orthanc, files, tmp_path):
    unknown = make_object(tmp_path / "private.dcm", SOPClassUID="2.25.1")
    orthanc = start_orthanc()
    outcomes = deliver(pacs(orthanc.dicom_port), files[0], unknown, files[1])
    assert states(outcomes) == [STORED, REFUSED, STORED]
    assert "it accepts 2.25.1 neither in Explicit VR Little Endian" in outcomes[1].cause
    assert len(orthanc.instances()) == 2
    assert states(deliver(pacs(orthanc.dicom_port), unknown)) == [REFUSED]


def test_a_pacs_that_is_out_of_resources_is_tried_later(storescp, files):
    peer = storescp("-B")
    shutil.rmtree(peer.folder)
    outcomes = deliver(pacs(peer.port), *files)
    assert states(outcomes) == [LATER] * 3
    assert "A700 (Refused: Out of Resources)" in outcomes[0].cause


def test_every_status_is_read(tmp_path):
    meanings = {
        STORED: [0x0000, 0xB000, 0xB006, 0xB007, 0x0107],
        LATER: [0xA700, 0xA7FF, 0x0110, 0x0124, 0x0213],
        REFUSED: [0xA900, 0xC000, 0xCFFF, 0x0111, 0x0117, 0x0122, 0xFE00, 0xFF00, 0x1234],
    }
    expected = {code: state for state, codes in meanings.items() for code in codes}
    files = [make_object(tmp_path / f"{code}", SOPInstanceUID=f"{code}") for code in expected]
    with scripted_pacs(lambda event: int(event.request.AffectedSOPInstanceUID)) as port:
        assert states(deliver(pacs(port), *files)) == list(expected.values())


def test_an_object_that_makes_the_pacs_abort_holds_up_no_other(files):
    def on_store(event):
        if dcmread(files[1]).SOPInstanceUID == event.request.AffectedSOPInstanceUID:
            event.assoc.abort()
        return 0

    with scripted_pacs(on_store) as port:
        assert states(deliver(pacs(port), *files)) == [STORED, LATER, STORED]


def test_a_pacs_that_is_down_or_rejects_us_is_unreachable(storescp, free_port, files):
    for port, cause in [
        (free_port(), "Connection refused"),
        (storescp("--refuse").port, "rejected"),
    ]:
        outcomes = deliver(pacs(port), *files)
        assert states(outcomes) == [UNREACHABLE] * 3
        assert cause in outcomes[0].cause


@pytest.mark.parametrize("when", ["greeting", "transfer", "answer"])
def test_a_pacs_that_stalls_is_given_up_on(storescp, files, tmp_path, when):
    peer = storescp()
    file = make_object(tmp_path / "a.dcm", frames=100 if when == "transfer" else 1, size=(400, 400))
    with faulty_line(peer.port, after=0 if when == "greeting" else 150_000, stall=True) as port:
        outcomes = deliver(pacs(port, timeout_seconds=0.4), file, files[0])

    assert states(outcomes) == [UNREACHABLE if when == "greeting" else LATER, UNREACHABLE]
    assert {outcome.cause for outcome in outcomes} == {"it stalled for 0.4 s"}


def test_a_port_that_speaks_something_else_is_unreachable(files):
    def greet():
        with listener.accept()[0] as connection:
            connection.sendall(b"SSH-2.0-Something\r\n")
            connection.recv(2**16)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=greet).start()
        assert states(deliver(pacs(listener.getsockname()[1]), files[0])) == [UNREACHABLE]


def test_a_missing_or_damaged_file_holds_up_no_other(storescp, files):
    files[0].unlink()
    files[1].write_bytes(files[1].read_bytes()[:150])
    outcomes = deliver(pacs(storescp().port), *files)
    assert states(outcomes) == [REFUSED, REFUSED, STORED]
    assert "missing" in outcomes[0].cause
    assert "damaged" in outcomes[1].cause


@pytest.fixture
def folder(tmp_path):
    return FolderDestination(name="archive", folder=tmp_path / "archive" / "lung")


def test_a_folder_gets_one_private_copy_however_often_it_is_sent(folder, files):
    umask = os.umask(0o077)  # as the node sets it
    outcomes = deliver(folder, files[0]) + deliver(folder, files[0])
    os.umask(umask)
    assert states(outcomes) == [STORED] * 2
    [copy] = folder.folder.iterdir()
    assert copy.name == f"{dcmread(files[0]).SOPInstanceUID}.dcm"
    assert copy.read_bytes() == files[0].read_bytes()
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600


def test_other_content_under_the_same_uid_overwrites_nothing(folder, tmp_path):
    same = {"SOPInstanceUID": uid.generate_uid()}
    files = [make_object(tmp_path / name, PatientID=name, **same) for name in "AB"]
    deliver(folder, *files)
    deliver(folder, *files)
    assert sorted(dcmread(copy).PatientID for copy in folder.folder.iterdir()) == ["A", "B"]


@pytest.mark.filterwarnings("ignore:Invalid value")
@pytest.mark.parametrize("hostile", ["../../escaped", "..", "1.2/3", ".hidden", "1.2\n3"])
def test_a_uid_is_never_a_path(start_node, folder, tmp_path, hostile):
    node = start_node()
    file = make_object(tmp_path / "hostile.dcm", SOPInstanceUID=hostile)
    deliver(pacs(node.port, ae_title="LUSNODE"), file)
    assert states(deliver(folder, node.objects[0].path)) == [STORED]
    [copy] = set(tmp_path.rglob("*.dcm")) - {file}
    assert copy.parent == folder.folder
    assert copy.stem.isalnum()


def test_a_folder_that_cannot_be_written_is_unreachable(folder, files):
    folder.folder.parent.touch()
    outcomes = deliver(folder, *files)
    assert states(outcomes) == [UNREACHABLE] * 3
    assert f"cannot write to {folder.folder}" in outcomes[0].cause
