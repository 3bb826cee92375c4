import socket
from contextlib import ExitStack

import pytest
from pynetdicom import build_context

from dicom_node.network import State, identify
from dicom_node.network.protocol.association import associate
from dicom_node.settings import Settings
from tests.network.peers import deliver, pacs
from tests.support import data_set_bytes, make_object, wait_until

SCANNER = {"ae_title": "US_ED1", "host": "127.0.0.1"}


@pytest.fixture
def still(tmp_path):
    return make_object(tmp_path / "still.dcm", size=(600, 800))


def echo(dcmtk, port, *options, calling="US_ED1", called="LUSNODE"):
    titles = ["-aet", calling, "-aec", called]
    return dcmtk.run("echoscu", *options, *titles, "127.0.0.1", port, check=False)


@pytest.mark.parametrize(
    ("host", "address", "admitted"),
    [
        ("10.1.2.3", "10.1.2.3", True),
        ("10.1.2.3", "10.1.2.30", False),
        ("10.1.2.3", "127.0.0.1", False),
        ("10.1.2.0/24", "10.1.2.200", True),
        ("10.1.2.0/24", "10.1.3.1", False),
        ("10.1.2.0/24", "::1", False),
        ("fd00::/8", "fd00::1", True),
        ("localhost", "127.0.0.1", True),
        ("localhost", "10.1.2.3", False),
    ],
)
def test_a_sender_is_known_by_title_and_address(host, address, admitted):
    settings = Settings(senders=[{"ae_title": "US", "host": host}])
    assert identify(settings, "US", address).may_store is admitted
    assert not identify(settings, "US2", address).may_store


def test_without_senders_only_this_machine_may_send():
    assert identify(Settings(), "ANY", "127.0.0.1").may_store
    assert not identify(Settings(), "ANY", "10.1.2.3").may_store


def test_the_narrowest_entry_decides_a_senders_route():
    ports = {"10.0.0.0/8": 8, "10.1.2.3": 32, "10.1.2.0/24": 24}
    settings = Settings(senders=[{"ae_title": "US", "host": h, "port": ports[h]} for h in ports])
    assert identify(settings, "US", "10.1.2.3").sender.port == 32
    assert identify(settings, "US", "10.1.2.4").sender.port == 24


@pytest.mark.parametrize(
    ("titles", "answer", "logged"),
    [
        ({"calling": "NOBODY"}, "Calling AE Title Not", "NOBODY at 127.0.0.1: unknown sender"),
        ({"calling": "US_ED2"}, "Calling AE Title Not", "US_ED2 at 127.0.0.1: unknown sender"),
        ({"called": "PACS"}, "Called AE Title Not", "it called PACS, and this node is LUSNODE"),
    ],
)
def test_a_stranger_is_rejected_and_logged(start_node, dcmtk, caplog, titles, answer, logged):
    node = start_node(senders=[SCANNER, {"ae_title": "US_ED2", "host": "127.0.0.2"}])
    assert answer in echo(dcmtk, node.port, **titles).stderr
    assert logged in caplog.text
    assert echo(dcmtk, node.port).returncode == 0


def test_an_edit_to_the_senders_applies_to_the_next_caller(start_node, dcmtk):
    node = start_node(senders=[SCANNER])
    node.settings = Settings(senders=[{**SCANNER, "ae_title": "US_NEW"}])
    assert echo(dcmtk, node.port).returncode != 0
    assert echo(dcmtk, node.port, calling="US_NEW").returncode == 0


def test_the_limit_on_associations_counts_only_those_admitted(start_node, dcmtk, caplog):
    node = start_node(limits={"max_associations": 1})
    peer, contexts = pacs(node.port, ae_title="LUSNODE"), [build_context("1.2.840.10008.1.1")]
    with socket.create_connection(("127.0.0.1", node.port)):
        with associate(peer, contexts, ae_title="US_ED1", timeout=30):
            assert "Local Limit Exceeded" in echo(dcmtk, node.port).stderr
        assert echo(dcmtk, node.port).returncode == 0
    assert "too many at once" in caplog.text


def test_one_address_cannot_take_every_connection(start_node, dcmtk, caplog):
    node = start_node(limits={"max_associations": 1})
    with ExitStack() as hoard:
        for _ in range(40):
            here = ("127.0.0.1", node.port)
            hoard.enter_context(socket.create_connection(here, source_address=("127.0.0.2", 0)))
        assert echo(dcmtk, node.port).returncode == 0
    assert "Dropped a connection from 127.0.0.2" in caplog.text


def own(certificates, name):
    return {"certificate": certificates / f"{name}.pem", "key": certificates / f"{name}.key"}


def dcmtk_tls(certificates, name):
    files = own(certificates, name)
    return ["+tls", files["key"], files["certificate"], "+cf", certificates / "ca.pem"]


@pytest.fixture
def tls_node(start_node, certificates):
    return start_node(tls={**own(certificates, "local"), "ca": certificates / "ca.pem"})


def test_an_object_comes_in_over_tls(tls_node, dcmtk, certificates, still):
    with socket.create_connection(("127.0.0.1", tls_node.port)) as stalled:
        stalled.sendall(b"\x16")  # half a handshake holds up nobody else
        options = [*dcmtk_tls(certificates, "local"), "-R", "-ta", 5, "-aec", "LUSNODE"]
        dcmtk.run("storescu", *options, "127.0.0.1", tls_node.port, still)
    assert data_set_bytes(tls_node.objects[0].path) == data_set_bytes(still)


@pytest.mark.parametrize(
    ("caller", "logged"),
    [
        ("stranger", "its certificate is not trusted (self-signed certificate)"),
        ("anonymous", "peer did not return a certificate"),
        ("plain", "it does not speak TLS"),
    ],
)
def test_a_caller_without_a_trusted_certificate_is_rejected(
    tls_node, dcmtk, certificates, caplog, caller, logged
):
    options = {"anonymous": ["+tla", "-ic"], "plain": []}.get(
        caller, dcmtk_tls(certificates, caller)
    )
    assert echo(dcmtk, tls_node.port, *options).returncode != 0
    wait_until(lambda: logged in caplog.text, 5)
    assert echo(dcmtk, tls_node.port, *dcmtk_tls(certificates, "local")).returncode == 0


def test_a_key_that_does_not_fit_stops_the_start(start_node, certificates):
    with pytest.raises(OSError, match=r"local\.pem.*belong together"):
        start_node(tls={**own(certificates, "local"), "key": certificates / "stranger.key"})


@pytest.mark.parametrize(
    ("theirs", "ours", "cause"),
    [
        ("local", "local", ""),
        ("stranger", "local", "its certificate is not trusted (self-signed certificate)"),
        ("elsewhere", "local", "IP address mismatch"),
        ("local", "stranger", "unknown ca"),
    ],
)
def test_an_object_goes_out_over_tls_only_between_trusted_peers(
    storescp, certificates, still, theirs, ours, cause
):
    peer = storescp(*dcmtk_tls(certificates, theirs))
    tls = {**own(certificates, ours), "ca": certificates / "ca.pem"}
    [outcome] = deliver(pacs(peer.port, tls=tls), still)
    assert outcome.state is (State.UNREACHABLE if cause else State.STORED)
    assert cause in outcome.cause
    assert list(map(data_set_bytes, peer.files())) == ([] if cause else [data_set_bytes(still)])
