from contextlib import ExitStack

import pytest

from tests.admin.sites import Site


@pytest.fixture
def make_site(tmp_path):
    """Call it with settings."""
    with ExitStack() as stack:
        yield lambda **settings: Site(tmp_path, stack, **settings)


@pytest.fixture
def site(make_site):
    return make_site()
