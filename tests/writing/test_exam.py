"""The exam's report and picture page."""

import highdicom
import numpy as np
import pytest
from pydicom import dcmread

from sr_writer.dicom.inherited import exam_key
from sr_writer.drawing import COLOURS
from sr_writer.exam import page, write_exam
from sr_writer.exam.loops import Exam, read_loop
from sr_writer.identity import RESULT_CLASSES, is_own
from sr_writer.zones import DEFAULT_ZONES
from summarizer.results import Finding
from tests.writing.examples import (
    ABNORMAL,
    INDETERMINATE,
    NORMAL,
    noise_loop,
    validation_errors,
    write_results,
    write_unassessable,
)


@pytest.fixture
def loop(tmp_path):
    """Call it to add a loop to the study. Gives the folder of its results."""
    count = iter(range(1, 100))

    def add(label, scores=NORMAL, options=None, **attributes):
        number = next(count)
        path = tmp_path / f"{number}.dcm"
        noise_loop(path, ImageComments=label, InstanceNumber=number, **attributes)
        if scores is None:
            return write_unassessable(path)["report"].parent
        return write_results(path, scores=scores, **options or {})[0]["report"].parent

    return add


def lines(files):
    return [it.TextValue for it in dcmread(files["exam_report"]).ContentSequence[0].ContentSequence]


def test_total_counts_each_zone_once_and_lists_the_rest(loop, tmp_path, dcmtk):
    scans = ("L2", NORMAL), ("R1", ABNORMAL), ("", ABNORMAL), ("R1", INDETERMINATE), ("L1", None)
    folders = [loop(*scan) for scan in scans]
    files = write_exam(folders, tmp_path / "exam")
    conclusion, *listed, not_assessed, _ = lines(files)
    assert conclusion == (
        "Abnormal lung pattern in 2 of 5 loops. 1 indeterminate. 1 could not be assessed. "
        "Total Soldati score 2.0 of 6, over 2 zones. Not counted: 1 loop with no zone."
    )
    assert [line.split(". ")[:2] for line in listed] == [
        ["Right 1 (loop 1.2)", "Abnormal lung pattern"],
        ["Right 1 (loop 1.4)", "Indeterminate"],
        ["Left 1 (loop 1.5)", "Could not be assessed: the probe was off the skin"],
        ["Left 2 (loop 1.1)", "No B-line pattern or consolidation detected"],
        ["No zone (loop 1.3)", "Abnormal lung pattern"],
    ]
    assert "pneumothorax" in not_assessed
    groups = highdicom.sr.srread(files["exam_report"]).content.get_image_measurement_groups()
    assert [item.value for item in groups[0].get_measurements()] == [2, 2.0]
    source = groups[1][0].ContentSequence[-1].ReferencedSOPSequence[0]
    assert source.ReferencedSOPInstanceUID == dcmread(tmp_path / "2.dcm").SOPInstanceUID
    dcmtk.run("dsrdump", files["exam_report"])
    for kind, path in files.items():
        assert validation_errors(path) == set()
        assert dcmread(path).SOPClassUID == RESULT_CLASSES[kind]
        assert is_own(dcmread(path))


@pytest.mark.parametrize(
    ("second", "conclusion"),
    [
        (NORMAL, "No B-line pattern or consolidation detected in 2 of 2 loops. No total"),
        (INDETERMINATE, "Indeterminate in 1 of 2 loops. No total"),
    ],
)
def test_conclusion_without_zones(loop, tmp_path, second, conclusion):
    files = write_exam([loop(""), loop("", second)], tmp_path / "exam")
    assert lines(files)[0].startswith(conclusion)


def test_page_shows_each_worst_frame_on_its_side(loop, tmp_path):
    def only_in_the_worst_frame(finding):
        band = np.full((8, 8), -1, np.float32)
        band[2:6] = 1
        return {"logits": lambda index: {finding: band} if index == 10 else {}}

    right = loop("R1", ABNORMAL, only_in_the_worst_frame(Finding.B_LINES))
    left = loop("L1", ABNORMAL, only_in_the_worst_frame(Finding.PLEURAL_LINE))
    picture = dcmread(write_exam([left, right], tmp_path / "exam")["exam_page"]).pixel_array
    chroma = picture[200:] - picture[200:].mean(axis=2, keepdims=True)  # below the legend
    halves = np.hsplit(chroma, 2)
    for half, finding in zip(halves, (Finding.B_LINES, Finding.PLEURAL_LINE), strict=True):
        tint = half[np.ptp(half, axis=2) > 30].mean(axis=0)
        assert np.corrcoef(tint, COLOURS[finding][::-1])[0, 1] > 0.95


def test_zones_lie_as_on_a_chest_seen_from_the_front(loop):
    labels = ["L1", "R4", "R1", "L3", "R2", "L4", "R3", "R1"]
    loops = [read_loop(loop(label), DEFAULT_ZONES) for label in labels]
    rows = page.by_side(Exam.of(loops, list(DEFAULT_ZONES)).loops)
    assert [[each and each.zone for each in row] for row in rows] == [
        ["Right 1", "Right 3", "Right 1", "Left 1", "Left 3", None],
        [None, "Right 4", "Right 2", None, "Left 4", None],
    ]


def test_page_of_very_many_loops_stays_small_and_the_report_lists_all(loop, tmp_path):
    one_frame = {"keys": (2,)}
    folders = [loop("", options=one_frame) for _ in range(page.MAX_LOOPS + 10)]
    fewer = write_exam(folders[: page.MAX_LOOPS], tmp_path / "fewer")
    files = write_exam(folders, tmp_path / "all")
    assert dcmread(files["exam_page"]).Rows == dcmread(fewer["exam_page"]).Rows
    assert sum(line.startswith("No zone") for line in lines(files)) == len(folders)


def test_one_analysed_loop_is_no_exam(loop, tmp_path):
    first = loop("R1")
    assert write_exam([first, first, loop("R2", None)], tmp_path / "exam") == {}


def test_late_loop_gives_a_new_report_that_names_the_old_one(loop, tmp_path):
    folders = [loop("R1"), loop("L1")]
    path = write_exam(folders, tmp_path / "first")["exam_report"]
    first = dcmread(path).SOPInstanceUID
    retried = write_exam(folders[::-1], tmp_path / "retried")["exam_report"]
    assert dcmread(retried).SOPInstanceUID == first
    later = dcmread(write_exam([*folders, loop("L2")], tmp_path, predecessor=path)["exam_report"])
    [series] = later.PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    assert series.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == first != later.SOPInstanceUID


@pytest.mark.parametrize(
    "difference",
    [
        {"PatientID": "EX2"},
        {"PatientName": "Other^Patient"},
        {"PatientBirthDate": "19700101"},
        {"IssuerOfPatientID": "Elsewhere"},
        {"StudyInstanceUID": "2.25.2"},
    ],
)
def test_patients_and_studies_are_never_mixed(loop, tmp_path, difference):
    with pytest.raises(ValueError, match="one patient"):
        write_exam([loop("R1"), loop("L1", **difference)], tmp_path / "exam")


@pytest.mark.parametrize("attributes", [{"PatientSex": "U"}, {"StudyInstanceUID": ""}])
def test_loop_and_its_report_have_one_key(loop, tmp_path, attributes):
    report = dcmread(loop("R1", **attributes) / "report.dcm")
    assert exam_key(report) == exam_key(dcmread(tmp_path / "1.dcm"))


def test_loops_in_different_character_sets_make_one_exam(loop, tmp_path):
    name = {"PatientName": "Müller^Jörg"}
    folders = [loop("R1", SpecificCharacterSet="ISO_IR 100", **name), loop("L1", **name)]
    assert dcmread(write_exam(folders, tmp_path)["exam_page"]).PatientName == "Müller^Jörg"
