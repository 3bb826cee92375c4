"""Fixtures for the real data and the real peers. An absent one skips the test, except in CI."""

import itertools
import os
import signal
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests import support
from tests.support.dcmtk import Dcmtk, StoreScp
from tests.support.orthanc import Orthanc
from tests.support.postgres import Postgres

CHECKOUT = Path(__file__).resolve().parents[1]

# A shell's background jobs ignore Ctrl-C, and so would every program that a test stops with it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if not item.get_closest_marker("gpu"):
        _fail_if_skipped_in_ci(report)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    report = yield
    _fail_if_skipped_in_ci(report)
    return report


def _fail_if_skipped_in_ci(report):
    if os.environ.get("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"CI must run this test. {report.longrepr[-1]}"


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(os.environ.get("LUSNODE_DATA", CHECKOUT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no real data in {folder}: set LUSNODE_DATA to its folder")
    return folder


@pytest.fixture(scope="session")
def free_port():
    return support.free_port


@pytest.fixture(scope="session")
def dcmtk():
    support.program("dcmsend")
    return Dcmtk()


def _starter(kind, folder):
    numbers = itertools.count()
    with ExitStack() as servers:

        def start(*options, **named):
            server = kind(folder / f"{kind.__name__}-{next(numbers)}", *options, **named)
            servers.callback(server.stop)
            return server.start()

        yield start


@pytest.fixture
def storescp(tmp_path_factory):
    """Call it with storescp's options to start one."""
    yield from _starter(StoreScp, tmp_path_factory.mktemp("peers"))


@pytest.fixture
def start_orthanc(tmp_path_factory):
    """Call it with Orthanc's options, for a test that configures or stops its PACS."""
    yield from _starter(Orthanc, tmp_path_factory.mktemp("peers"))


@pytest.fixture(scope="session")
def session_orthanc(tmp_path_factory):
    server = Orthanc(tmp_path_factory.mktemp("orthanc")).start()
    yield server
    server.stop()


@pytest.fixture
def orthanc(session_orthanc):
    """A running, empty Orthanc."""
    session_orthanc.empty()
    return session_orthanc


@pytest.fixture(scope="session")
def postgres():
    server = Postgres().start()
    yield server
    server.remove()


@pytest.fixture
def postgres_url(postgres):
    """An empty database."""
    return postgres.new_database()


# Not for the session: while Playwright runs, no other test could start an asyncio loop.
@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    executable = support.program("chromium")
    software_webgl = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=software_webgl)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        yield context.new_page()
