import pytest

from summarizer.analyser import Analyser


@pytest.fixture(scope="session")
def analyser():
    return Analyser.load(device="cpu")
