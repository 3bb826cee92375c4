"""The results in OHIF over Orthanc. Set LUSNODE_SCREENSHOTS to a folder to keep what was seen."""

import os
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from pydicom import dcmread

from sr_writer.drawing import COLOURS
from sr_writer.exam import write_exam
from tests.viewer.ohif import Viewer, serve_ohif
from tests.writing.examples import NORMAL, PATIENT, full_masks, noise_loop, region, write_results

ROWS, COLUMNS = 360, 450  # OHIF frays SEG planes that do not start on a byte
CLEAR = np.s_[45:-20, 10:-20]  # of the viewer's own text and controls
CENTIMETRES = 0.03, 0.03


@pytest.fixture(scope="module")
def dist():
    folder = Path(os.environ.get("LUSNODE_OHIF", ""))
    if not (folder / "app-config.js").is_file():
        pytest.skip("no OHIF: set LUSNODE_OHIF to the dist folder of npm's @ohif/app")
    return folder


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, size = tmp_path_factory.mktemp("study"), (ROWS, COLUMNS)
    calibrated = noise_loop(
        folder / "calibrated.dcm",
        size,
        SeriesDescription="Scanned R1",
        SequenceOfUltrasoundRegions=[region(*size, CENTIMETRES)],
    )
    plain = noise_loop(folder / "plain.dcm", size, SeriesDescription="Scanned L1", SeriesNumber=2)
    files, summary = write_results(calibrated)
    empty, _ = write_results(plain, scores=NORMAL, logits=lambda _: {})
    exam = write_exam([files["report"].parent, empty["report"].parent], folder / "exam")
    return SimpleNamespace(
        folder=folder,
        summary=summary,
        files={"source": calibrated, **files, **exam},
        empty={"source": plain, **empty},
    )


@pytest.fixture(scope="module")
def opened(dist, study, session_orthanc, browser):
    session_orthanc.empty()
    for path in study.folder.rglob("*.dcm"):
        session_orthanc.upload(path)
    with (
        serve_ohif(dist, session_orthanc) as url,
        browser.new_context(viewport={"width": 1200, "height": 800}) as context,
    ):
        yield Viewer(context.new_page(), url, PATIENT["StudyInstanceUID"])


@pytest.fixture
def viewer(opened, request):
    yield opened
    if folder := os.environ.get("LUSNODE_SCREENSHOTS"):
        opened.page.screenshot(path=Path(folder) / f"{request.node.name}.png")


def show(viewer, path):
    header = dcmread(path)
    viewer.open(header.SeriesDescription)
    viewer.wait_for_image(header.SOPInstanceUID)
    return header


def show_masks(viewer, files):
    viewer.open(dcmread(files["seg"]).SeriesDescription)
    viewer.page.locator('[data-cy="yes-hydrate-btn"]').click()
    viewer.wait_for_image(dcmread(files["summary"]).SOPInstanceUID)
    viewer.wait_for_masks()


def test_results_are_listed_after_the_originals(viewer):
    listed = [text.split("\n")[1] for text in viewer.series()]
    assert listed[:2] == ["Scanned R1", "Scanned L1"]
    assert len(listed) == 2 + 2 * 4 + 2
    assert all(description.startswith("Lung AI ") for description in listed[2:])


def test_summary_plays_at_true_speed_and_measures_as_the_source(viewer, study):
    lengths = []
    for kind in ("source", "summary"):
        show(viewer, study.files[kind])
        lengths.append(viewer.measure((100, 100), (340, 280)))
    assert lengths == [pytest.approx(300 * 0.3, rel=0.02)] * 2
    rate = viewer.page.get_by_text("FPS").locator("xpath=preceding::input[1]")
    assert rate.input_value() == "25"


@pytest.mark.parametrize("kind", ["overlay", "exam_page"])
def test_pictures_show_in_their_true_colours(viewer, study, kind):
    written = show(viewer, study.files[kind]).pixel_array
    written = written[0] if kind == "overlay" else written
    shown, written = (cv2.blur(picture, (15, 15)) for picture in (viewer.show_frame(1), written))
    assert np.median(cv2.absdiff(shown, written)) < 4
    coloured = np.ptp(written, axis=2) > 12
    assert (shown.argmax(2) == written.argmax(2))[coloured].mean() > 0.8


@pytest.mark.parametrize(
    ("kind", "conclusion"),
    [
        ("report", "Abnormal lung pattern. Soldati score 1.8 of 3, abnormality probability 91%."),
        ("exam_report", "Abnormal lung pattern in 1 of 2 loops. Total Soldati score 2.0 of 6"),
    ],
    ids=["loop", "exam"],
)
def test_report_opens_with_its_conclusion(viewer, study, kind, conclusion):
    viewer.open(dcmread(study.files[kind]).SeriesDescription)
    pane = viewer.page.locator('[data-cy="viewport-pane"]').filter(has_text=conclusion)
    lines = pane.inner_text().splitlines()
    assert lines[2].startswith(f"Conclusion: {conclusion}")
    assert "Not assessed: pneumothorax, lung sliding, pleural effusion" in lines[:10]


def test_each_mask_lies_on_its_frame_in_its_colour(viewer, study):
    show_masks(viewer, study.files)
    for number, key_frame in enumerate(study.summary.key_frames, 1):
        shown = viewer.show_frame(number)[CLEAR].astype(float)
        masks = full_masks(study.summary, key_frame, ROWS, COLUMNS)[CLEAR]
        tinted = np.ptp(shown, axis=2) > 40
        masked, edge = masks.any(axis=2).astype(np.uint8), np.ones((7, 7))
        assert tinted[cv2.erode(masked, edge) == 1].all()
        assert not tinted[cv2.dilate(masked, edge) == 0].any()
        for finding in study.summary.masks(key_frame):
            mean = shown[masks[..., study.summary.findings.index(finding)]].mean(axis=0)
            assert np.corrcoef(mean, COLOURS[finding][::-1])[0, 1] > 0.99


def test_seg_without_masks_or_calibration_opens(viewer, study):
    show_masks(viewer, study.empty)
    assert np.ptp(viewer.show_frame(1)[CLEAR], axis=2).max() < 40
