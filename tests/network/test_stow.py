import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from pydicom import dcmread

from dicom_node.network import State
from dicom_node.network.tls import server_context
from dicom_node.settings import ServerTls, WebDestination
from tests.network.peers import deliver, faulty_line, states
from tests.support import data_set_bytes, make_object


def web(url, **settings):
    return WebDestination(name="web", url=url, **settings)


@pytest.fixture
def loop(tmp_path):
    return make_object(tmp_path / "loop.dcm", frames=60, size=(400, 400))


@contextmanager
def scripted_server(answer, tls=None):
    """`answer(headers, body)` gives the status and the JSON of each response."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            while self.headers["Transfer-Encoding"] and (size := int(self.rfile.readline(), 16)):
                body += self.rfile.read(size + 2)[:-2]
            status, content = answer(self.headers, body)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def receipt(sequence, **item):
    reasons = {"failure": "00081197", "warning": "00081196"}
    item = {reasons[name]: {"vr": "US", "Value": [code]} for name, code in item.items()}
    return {{"stored": "00081199", "failed": "00081198"}[sequence]: {"vr": "SQ", "Value": [item]}}


def test_files_reach_orthanc_byte_for_byte(orthanc, loop, tmp_path):
    files = [loop, make_object(tmp_path / "still.dcm")]
    assert states(deliver(web(orthanc.dicomweb_url + "/"), *files)) == [State.STORED] * 2
    assert set(map(orthanc.download, orthanc.instances())) == {f.read_bytes() for f in files}


def test_an_object_that_orthanc_cannot_store_holds_up_no_other(orthanc, loop, tmp_path):
    damaged = make_object(tmp_path / "damaged.dcm")
    damaged.write_bytes(damaged.read_bytes()[:-700])
    outcomes = deliver(web(orthanc.dicomweb_url), damaged, loop)
    assert outcomes[0].state in (State.REFUSED, State.LATER)
    assert outcomes[1].state is State.STORED


def test_a_password_is_sent_and_a_wrong_one_named(start_orthanc, loop):
    orthanc = start_orthanc(AuthenticationEnabled=True, RegisteredUsers={"node": "sésame"})
    [wrong] = deliver(web(orthanc.dicomweb_url, username="node", password="wrong"), loop)
    assert (wrong.state, wrong.cause) == (
        State.UNREACHABLE,
        "it answered with HTTP 401 (Unauthorized)",
    )
    right = web(orthanc.dicomweb_url, username="node", password="sésame")
    assert states(deliver(right, loop)) == [State.STORED]


def test_https_needs_trust_both_ways(certificates, tmp_path):
    file = make_object(tmp_path / "still.dcm")
    ours = {"certificate": certificates / "local.pem", "key": certificates / "local.key"}
    authority = {"ca": certificates / "ca.pem"}
    tls = server_context(ServerTls(**ours, **authority))
    with scripted_server(lambda *_: (200, receipt("stored")), tls) as url:
        assert states(deliver(web(url, tls=ours | authority), file)) == [State.STORED]
        assert "its certificate is not trusted" in deliver(web(url, tls=ours), file)[0].cause
        assert states(deliver(web(url, tls=authority), file)) != [State.STORED]


@pytest.mark.parametrize(
    ("status", "content", "state"),
    [
        (200, receipt("stored"), State.STORED),
        (200, [receipt("stored")], State.STORED),
        (202, receipt("stored", warning=0xB000), State.STORED),
        (200, receipt("failed", failure=0xC000), State.REFUSED),
        (409, receipt("failed", failure=0xA700), State.LATER),
        (409, receipt("failed", failure=0x0122), State.REFUSED),
        (200, "<html>Please log in</html>", State.LATER),
        (400, None, State.REFUSED),
        (413, None, State.REFUSED),
        (500, None, State.LATER),
        (307, None, State.UNREACHABLE),
        (404, None, State.UNREACHABLE),
        (429, None, State.UNREACHABLE),
        (503, None, State.UNREACHABLE),
    ],
)
def test_every_answer_is_read(tmp_path, status, content, state):
    seen = []
    with scripted_server(lambda headers, _: seen.append(headers) or (status, content)) as url:
        assert states(deliver(web(url, token="t0ken"), make_object(tmp_path / "a"))) == [state]
    assert [headers["Authorization"] for headers in seen] == ["Bearer t0ken"]


@pytest.mark.parametrize("refusal", [(415, None), (409, receipt("failed", failure=0xC122))])
def test_a_server_that_refuses_the_syntax_gets_uncompressed(dcmtk, tmp_path, refusal):
    plain, arrived = make_object(tmp_path / "plain.dcm", frames=3), tmp_path / "arrived.dcm"
    dcmtk.run("dcmconv", "+td", plain, tmp_path / "deflated.dcm")

    def answer(headers, body):
        arrived.write_bytes(body.split(b"\r\n\r\n", 1)[1].rsplit(b"\r\n--", 1)[0])
        deflated = dcmread(arrived).file_meta.TransferSyntaxUID.is_deflated
        return refusal if deflated else (200, receipt("stored"))

    with scripted_server(answer) as url:
        assert states(deliver(web(url), tmp_path / "deflated.dcm")) == [State.STORED]
    assert data_set_bytes(arrived) == data_set_bytes(plain)


def test_a_server_that_is_down_or_stalls(orthanc, free_port, tmp_path):
    files = [make_object(tmp_path / name) for name in "ab"]
    assert (
        states(deliver(web(f"http://127.0.0.1:{free_port()}"), *files)) == [State.UNREACHABLE] * 2
    )
    with faulty_line(orthanc.port, after=500, stall=True) as port:
        outcomes = deliver(web(f"http://127.0.0.1:{port}/dicom-web", timeout_seconds=0.3), *files)
    assert states(outcomes) == [State.LATER, State.UNREACHABLE]
    assert "in time" in outcomes[0].cause
