import cv2
import numpy as np
import pytest

from dicom_node.processing import process
from dicom_node.reading import open_source
from dicom_node.settings import AnalysisSettings
from summarizer.analyser import Analyser
from summarizer.simulator import simulate


@pytest.fixture(scope="session")
def analyser():
    return Analyser.load()


@pytest.fixture
def run(analyser, tmp_path):
    """Process a file into `tmp_path / out`, with settings by name."""

    def run(path, out="out", predecessor=None, **settings):
        settings = AnalysisSettings(**settings)
        return process(path, tmp_path / out, analyser, settings, predecessor=predecessor)

    return run


@pytest.fixture(scope="session")
def lung():
    """Simulated frames at 15 a second."""
    loop = simulate(1, seconds=1, frame_rate=15, size=(300, 400), severity=2)
    return np.stack(list(loop.grey(range(loop.frame_count))))


@pytest.fixture(scope="session")
def real_lung(shared_data):
    """Two seconds of a patient's loop, at 15 frames a second."""
    with open_source(shared_data / "lung/blues/patient_13_L1.mp4") as source:
        indices = [round(step * source.frame_rate / 15) for step in range(30)]
        return np.stack([cv2.resize(frame, (352, 352)) for frame in source.grey(indices)])
