"""Each scenario runs small by default, and at its full size with LUSNODE_SOAK=full."""

import os

import pytest


class Scale:
    is_full = os.environ.get("LUSNODE_SOAK") == "full"

    def __call__(self, *, short, full):
        return full if self.is_full else short


@pytest.fixture(scope="session")
def scale():
    return Scale()


@pytest.fixture
def measured(request, scale, capsys):
    """Call it with figures, which a full run prints."""

    def show(**figures):
        if scale.is_full:
            with capsys.disabled():
                print(f"\n{request.node.name}:", *(f"{k}={v}" for k, v in figures.items()))

    return show
