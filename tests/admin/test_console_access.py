import re
import socket
import ssl
import stat
import subprocess

import httpx
import pytest

from dicom_node.console import job_pages, overview
from dicom_node.jobs import JobState
from tests.support import free_port, program


def signed_in(site):
    client = site.client(Origin=site.url)
    assert client.post("/sign-in", data={"token": site.token}).status_code == 303
    return client


def test_no_page_opens_without_the_token(site):
    job = site.receive()
    site.analyse(job)
    values = {"job_id": job.id, "name": "original.dcm", "position": 0, "action": "reanalyse"}
    strangers = [site.client(), site.client(Authorization="Bearer"), site.client(Origin=site.url)]
    strangers.append(site.client(Authorization=f"Bearer {site.token[:-1]}"))
    for route in (*overview.router.routes, *job_pages.router.routes):
        for stranger in strangers:
            response = stranger.request(*route.methods, route.path.format(**values))
            assert response.status_code in (401, 403), route.path
    assert site.store.job(job.id).state == JobState.DONE


def test_a_token_is_made_once_and_kept_private(site, caplog):
    caplog.set_level("INFO", "dicom_node")
    assert site.url
    file = site.file.current.data_dir / "console.token"
    token = file.read_text().strip()
    assert len(token) >= 32
    assert site.token == token
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert str(file) in caplog.text
    assert token not in caplog.text


def test_the_token_may_come_from_the_environment(make_site, monkeypatch):
    monkeypatch.setenv("TOKEN", "a-token-of-the-admin's")
    site = make_site(console={"port": free_port(), "token": {"env": "TOKEN"}})
    assert site.client(Authorization="Bearer a-token-of-the-admin's").get("/").status_code == 200
    assert not (site.file.current.data_dir / "console.token").exists()


@pytest.mark.parametrize(
    "headers",
    [{}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}, {"Sec-Fetch-Site": "same-site"}],
)
def test_another_site_cannot_press_a_button(site, headers):
    job = site.receive()
    site.set_aside(job, "the analysis died")
    browser = signed_in(site)
    del browser.headers["Origin"]
    assert browser.post("/retry", headers=headers).status_code == 403
    assert site.store.job(job.id).state == JobState.SET_ASIDE
    assert browser.post("/retry", headers={"Origin": site.url}).status_code == 303
    assert site.store.job(job.id).state == JobState.QUEUED


def test_signing_out_ends_the_session_itself(site):
    browser = signed_in(site)
    copy = site.client()
    copy.cookies = browser.cookies
    assert copy.get("/").status_code == 200
    browser.post("/sign-out")
    assert copy.get("/").status_code == 401


@pytest.mark.parametrize("target", ["//example.org", "/\\example.org", "https://example.org"])
def test_signing_in_leads_to_no_other_site(site, target):
    form = {"token": site.token, "next": target}
    response = site.client(Origin=site.url).post("/sign-in", data=form)
    assert re.match(r"/[^/\\]", response.headers["Location"])


def test_only_a_jobs_own_files_can_be_downloaded(site):
    job = site.receive()
    site.analyse(job)
    for name in ("..%2F..%2F..%2Fconsole.token", "%2E%2E", "absent.dcm"):
        assert site.admin.get(f"/jobs/{job.id}/files/{name}").status_code == 404
    for path in (f"/jobs/{job.id}/frames/5.jpg", f"/jobs/{job.id}/frames/-1.jpg", "/jobs/none"):
        assert site.admin.get(path).status_code == 404


def test_a_taken_port_does_not_stop_the_console(make_site, caplog):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        site = make_site(console={"port": port})
        assert site.admin.get("/").status_code == 200
    assert f"cannot start on port {port}" in caplog.text


def test_the_console_can_be_switched_off(make_site):
    assert make_site(console={"enabled": False}).url is None


def test_the_console_speaks_tls(make_site, tmp_path):
    command = "req -x509 -newkey ed25519 -nodes -subj /CN=node -addext subjectAltName=IP:127.0.0.1"
    arguments = [program("openssl"), *command.split(), "-keyout", "key", "-out", "crt"]
    subprocess.run(arguments, cwd=tmp_path, check=True, capture_output=True)
    site = make_site(console={"port": free_port(), "tls": {"certificate": "crt", "key": "key"}})
    trust = ssl.create_default_context(cafile=tmp_path / "crt")
    with httpx.Client(base_url=site.url, verify=trust, trust_env=False) as browser:
        response = browser.post(
            "/sign-in", data={"token": site.token}, headers={"Origin": site.url}
        )
    assert {"Secure", "HttpOnly"} <= set(response.headers["Set-Cookie"].split("; "))
