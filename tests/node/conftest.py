import itertools
from contextlib import ExitStack

import pytest

from dicom_node.reading import write_cine
from summarizer.simulator import simulate
from tests.node.harness import Loops, Site
from tests.node.parts import Relay
from tests.support import make_object


@pytest.fixture(scope="session")
def loops(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loops")
    loop = simulate(1, seconds=0.8, frame_rate=15, size=(240, 320), severity=2)
    patient = {"PatientName": "Private^Patient", "PatientID": "PRIVATE-4711"}
    write_cine(loop, folder / "template.dcm", attributes=patient)
    return Loops(folder / "template.dcm", folder)


@pytest.fixture
def make_site(tmp_path):
    """Call it with settings. Whatever is started on the site ends with the test."""
    numbers = itertools.count()
    with ExitStack() as stack:

        def make(**settings):
            site = Site(tmp_path / f"site-{next(numbers)}", **settings)
            stack.callback(site.close)
            return site

        yield make


@pytest.fixture
def make_relay(make_site, dcmtk):
    """Call it with settings, or with a site."""
    with ExitStack() as stack:
        yield lambda site=None, **settings: Relay(site or make_site(**settings), stack, dcmtk)


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    """The setting for each kind of database."""
    if request.param == "sqlite":
        return {}
    return {"database": request.getfixturevalue("postgres_url")}


@pytest.fixture
def still(tmp_path):
    return make_object(tmp_path / "still.dcm")
