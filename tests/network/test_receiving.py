import errno
import os
import random
import socket
import stat
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pytest
from pydicom import dcmread, uid
from pynetdicom import AE, build_context
from pynetdicom.dimse_messages import C_STORE_RQ
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.pdu import P_DATA_TF

from dicom_node.network import State
from dicom_node.network.protocol.association import associate
from dicom_node.network.protocol.link import Link
from dicom_node.reading import content_digest
from tests.network.peers import deliver, faulty_line, pacs, states
from tests.support import data_set_bytes, make_object, wait_until

RETIRED_LOOP = "1.2.840.10008.5.1.4.1.1.3"
RETIRED_STILL = "1.2.840.10008.5.1.4.1.1.6"
PRIVATE = "1.2.826.0.1.3680043.8.498.1"


@pytest.fixture
def loop(tmp_path):
    return make_object(tmp_path / "loop.dcm", frames=30, size=(300, 400))


def echo(dcmtk, node):
    dcmtk.run("echoscu", "-aec", "LUSNODE", "127.0.0.1", node.port)


def test_an_object_is_kept_as_it_came_in_a_private_file(start_node, dcmtk, loop):
    node = start_node()
    dcmtk.store(node.port, loop)
    [received] = node.objects
    assert data_set_bytes(received.path) == data_set_bytes(loop)
    assert received.digest == content_digest(loop)
    assert received.size == received.path.stat().st_size
    assert received.sop_instance_uid == dcmread(loop).SOPInstanceUID
    assert dcmread(received.path).file_meta.SourceApplicationEntityTitle == "US_ED1"
    assert stat.S_IMODE(received.path.stat().st_mode) == 0o600


def test_every_scanner_file_is_accepted_in_its_own_syntax(start_node, dcmtk, storescp, shared_data):
    node, reference = start_node(), storescp()
    files = sorted((shared_data / "scanners").glob("*.dcm"))
    for file in files:  # DCMTK tidies what it sends, so its own receiver gives the true bytes
        dcmtk.store(node.port, file)
        dcmtk.store(reference.port, file)
        [expected] = reference.files()
        assert content_digest(expected) == node.objects[-1].digest, file.name
        expected.unlink()
    assert len(node.objects) == len(files) > 0


def test_retired_and_private_classes_are_accepted(start_node, dcmtk, tmp_path):
    node = start_node()
    classes = [RETIRED_LOOP, RETIRED_STILL, PRIVATE, "1.2.840.10008.5.1.4.1.1.9999"]
    dcmtk.store(node.port, *(make_object(tmp_path / each, SOPClassUID=each) for each in classes))
    assert [received.sop_class_uid for received in node.objects] == classes


def test_each_context_gets_the_callers_first_standard_syntax(start_node):
    alone = [[syntax] for syntax in (*uid.AllTransferSyntaxes, PRIVATE)]
    both = [uid.JPEGBaseline8Bit, uid.ExplicitVRLittleEndian]
    offers = [*alone, both, both[::-1], [PRIVATE, uid.RLELossless]]
    contexts = [build_context(uid.UltrasoundMultiFrameImageStorage, offer) for offer in offers]
    association = AE().associate("127.0.0.1", start_node().port, contexts, "LUSNODE")
    association.release()
    agreed = [context.transfer_syntax for context in association.accepted_contexts]
    assert agreed == [*alone, both[:1], both[1:], [uid.RLELossless]]


def test_a_refused_context_is_logged(start_node, dcmtk, caplog):
    query = ["-W", "-k", "PatientName", "-aec", "LUSNODE", "127.0.0.1", start_node().port]
    assert dcmtk.run("findscu", *query, check=False).returncode != 0
    assert "Refused Modality Worklist Information Model - FIND to FINDSCU" in caplog.text


def test_the_answer_comes_after_the_file_is_durable_and_handed_over(
    start_node, dcmtk, loop, monkeypatch
):
    events = []
    monkeypatch.setattr(os, "fsync", lambda file: events.append(os.fstat(file).st_size))
    node = start_node(on_object=lambda received: events.append(received.size))
    dcmtk.store(node.port, loop)
    assert events[0] == events[1] > len(data_set_bytes(loop))
    assert not list(node.incoming.iterdir())


@pytest.mark.parametrize(
    ("limits", "error", "status", "logged"),
    [
        ({"max_object_size": "1 MB"}, None, "a700", "larger than max_object_size"),
        ({"min_free_disk": "900000 TB"}, None, "a700", "the disk is nearly full"),
        ({}, OSError(errno.ENOSPC, "No space left on device"), "a700", "No space left on device"),
        ({}, RuntimeError(), "110", "Could not keep an object"),
    ],
)
def test_an_object_that_cannot_be_kept_is_refused(
    start_node, dcmtk, loop, caplog, limits, error, status, logged
):
    def fail(received):
        raise error

    node = start_node(on_object=fail, limits=limits)
    options = ["-d", "-R", "-aec", "LUSNODE", "127.0.0.1", node.port]
    result = dcmtk.run("storescu", *options, loop, check=False)
    assert f"0x{status:0>4}" in result.stdout + result.stderr
    assert logged in caplog.text
    assert not list(node.incoming.iterdir())
    echo(dcmtk, node)


def test_the_association_carries_on_after_a_refusal(start_node, loop, tmp_path):
    node = start_node(limits={"max_object_size": "1 MB"})
    still = make_object(tmp_path / "still.dcm")
    outcomes = deliver(pacs(node.port, ae_title="LUSNODE"), loop, still)
    assert states(outcomes) == [State.LATER, State.STORED]


@pytest.mark.parametrize(("stall", "logged"), [(False, "closed"), (True, "stalled for 0.5 s")])
def test_a_transfer_that_breaks_off_leaves_nothing(start_node, dcmtk, loop, caplog, stall, logged):
    node = start_node(limits={"idle_seconds": 0.5})
    with faulty_line(node.port, after=2_000_000, stall=stall) as port:
        options = ["-R", "-ts", 1, "-td", 1, "-ta", 1, "-aec", "LUSNODE", "127.0.0.1", port]
        assert dcmtk.run("storescu", *options, loop, check=False).returncode != 0
        wait_until(lambda: "midway through an object, which was discarded" in caplog.text)
    assert logged in caplog.text
    assert not node.objects
    assert not list(node.incoming.iterdir())
    dcmtk.store(node.port, loop)


def test_a_caller_that_falls_silent_is_dropped(start_node, caplog):
    node = start_node(limits={"idle_seconds": 0.3})
    with socket.create_connection(("127.0.0.1", node.port), timeout=30) as silent:
        assert silent.recv(1) == b""
    assert "did not answer in time" in caplog.text
    association = AE().associate("127.0.0.1", node.port, [build_context(PRIVATE)], "LUSNODE")
    wait_until(lambda: association.is_aborted and "it stalled for 0.3 s" in caplog.text)


def test_time_spent_keeping_an_object_is_not_the_callers_idle_time(start_node, dcmtk, loop, caplog):
    node = start_node(lambda _: threading.Event().wait(1.2), limits={"idle_seconds": 1})
    dcmtk.store(node.port, loop)
    assert "Lost" not in caplog.text


def test_two_dozen_senders_at_once_are_all_served(start_node, dcmtk, tmp_path):
    together = threading.Barrier(24, timeout=60)
    node = start_node(on_object=lambda _: together.wait())
    file = make_object(tmp_path / "still.dcm")
    with ThreadPoolExecutor(24) as pool:
        list(pool.map(lambda _: dcmtk.store(node.port, file), range(24)))
    assert not together.broken


def test_a_command_and_its_data_set_may_share_a_pdu(start_node, tmp_path):
    node = start_node()
    content = data_set_bytes(make_object(tmp_path / "still.dcm"))
    request, message = C_STORE(), C_STORE_RQ()
    request.MessageID, request.Priority = 1, 0
    request.AffectedSOPClassUID = request.AffectedSOPInstanceUID = PRIVATE
    message.primitive_to_message(request)
    message.command_set.CommandDataSetType = 1
    [packed] = message.encode_msg(1, 0)
    packed.presentation_data_value_list.extend(
        [(1, b"\0" + content[:10]), (1, b"\2" + content[10:])]
    )
    peer = pacs(node.port, ae_title="LUSNODE")
    with associate(peer, [build_context(PRIVATE)], ae_title="US", timeout=30) as association:
        association.link.write(P_DATA_TF(packed).encode())
        assert association.dimse.get_msg(block=True)[1].Status == 0
    assert data_set_bytes(node.objects[0].path) == content


@pytest.mark.parametrize(
    ("greeting", "logged"),
    [
        (b"GET / HTTP/1.1\r\n\r\n", "does not speak DICOM"),
        (b"\x16\x03\x01\x02\x00\x01\x00", "it speaks TLS"),
        (struct.pack(">BxL", 1, 2**32 - 1), "the limit is"),
    ],
)
def test_what_is_not_dicom_is_turned_away(start_node, dcmtk, caplog, greeting, logged):
    node = start_node()
    with socket.create_connection(("127.0.0.1", node.port)) as connection:
        connection.sendall(greeting)
        wait_until(lambda: logged in caplog.text)
    echo(dcmtk, node)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_damaged_conversations_leave_no_file_and_no_thread(
    start_node, dcmtk, tmp_path, monkeypatch
):
    node = start_node(limits={"idle_seconds": 0.2})
    threads = set(threading.enumerate())
    said = []
    with monkeypatch.context() as patch:
        patch.setattr(Link, "write", lambda *call, write=Link.write: record(*call, write, said))
        deliver(pacs(node.port, ae_title="LUSNODE"), make_object(tmp_path / "a.dcm", size=(4, 4)))

    def converse(seed):
        chance = random.Random(seed)
        pdus = [bytearray(pdu) for pdu in said]
        victim = chance.choice(pdus)
        for _ in range(chance.randint(1, 4)):
            victim[chance.randrange(len(victim))] = chance.randrange(256)
        with (
            socket.create_connection(("127.0.0.1", node.port), 30) as line,
            suppress(ConnectionError),
        ):
            line.sendall(pdus[0])
            line.recv(2**16)
            line.sendall(b"".join(pdus[1:]))
            while line.recv(2**16):
                pass

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(converse, range(150)))
    wait_until(lambda: set(threading.enumerate()) <= threads)
    assert not list(node.incoming.iterdir())
    assert 1 < len(node.objects) < 150
    echo(dcmtk, node)


def record(link, data, write, said):
    if link.assoc.is_requestor and data:
        said.append(data)
    write(link, data)


def test_stopping_lets_a_running_transfer_finish(start_node, dcmtk, loop):
    def stop_meanwhile(received):
        stopper.start()
        wait_until(lambda: not node.receiver.is_alive())

    node = start_node(on_object=stop_meanwhile)
    stopper = threading.Thread(target=node.receiver.stop, args=(30,))
    dcmtk.store(node.port, loop)
    stopper.join()


def test_a_start_clears_what_a_crash_left_but_not_a_running_nodes_files(start_node):
    node = start_node()
    partial = node.incoming / "cut.part"
    partial.touch()
    with pytest.raises(OSError, match="in use"):
        replace(node).start()
    assert partial.exists()
    node.receiver.stop()
    node.start()
    assert not partial.exists()
