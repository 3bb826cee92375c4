from functools import cache

import numpy as np
import pytest

from tests.reading.encodings import COLOUR, ENCODINGS, to_luma

FRAMES, ROWS, COLUMNS = 8, 48, 64


@pytest.fixture(scope="session")
def picture():
    """Smooth drifting colours, so that frames differ and lossy codecs stay close."""
    frame, row, column, channel = np.ogrid[:FRAMES, :ROWS, :COLUMNS, :3]
    grey = 170 * np.sin(column / 9 + frame / 2) * np.cos(row / 11)
    return np.clip(128 + grey + 30 * np.sin(row / 20 + 2 * channel), 0, 255).astype(np.uint8)


@pytest.fixture(scope="session")
def encoded(picture, tmp_path_factory):
    """The picture's file in an encoding, by name. It is shared: copy it to change it."""

    @cache
    def make(name):
        frames = picture if name in COLOUR else to_luma(picture)
        return ENCODINGS[name](tmp_path_factory.mktemp("encoded") / "loop", frames, 25)

    return make
