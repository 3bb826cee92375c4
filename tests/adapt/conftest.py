import shutil

import pytest

from dicom_node.adapt.archive import survey
from dicom_node.settings import Settings
from summarizer.analyser import Analyser
from tests.adapt.sites import patient_ids, write_loop


@pytest.fixture(scope="package")
def pristine_export(tmp_path_factory):
    """Loops 0.dcm to 11.dcm, two a patient; 8 and above are of held-out patients."""
    folder = tmp_path_factory.mktemp("export")
    patients = patient_ids(4, held_out=False) + patient_ids(2, held_out=True)
    for seed in range(12):
        write_loop(
            folder / f"{seed}.dcm",
            seed,
            patients[seed // 2],
            StudyInstanceUID=f"1.2.3.44556677.{seed // 2}",
            SeriesDescription=f"Lung {'RL'[seed % 2]}1",
        )
    return folder


@pytest.fixture
def export(pristine_export, tmp_path):
    return shutil.copytree(pristine_export, tmp_path / "export")


@pytest.fixture(scope="package")
def analyser():
    return Analyser.load()


@pytest.fixture
def look(analyser, export, tmp_path):
    return lambda: survey([export], [], analyser, Settings(), tmp_path / "work")
