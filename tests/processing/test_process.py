"""What one file becomes: its status, result.json, objects and UIDs."""

import json
import shutil

import h5py
import numpy as np
import pytest
from pydicom import Dataset, dcmread, uid

from dicom_node.processing.gates import is_child
from tests.reading.encodings import ENCODINGS, change_frame, edit, region, write_plain

OBJECTS = ["overlay.dcm", "report.dcm", "seg.dcm", "summary.dcm"]
SCORES = {"key_frames", "verdict", "abnormal", "severity", "a_lines", "b_lines", "b_line_count"}


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def uids(folder):
    return {dcmread(folder / name).SOPInstanceUID for name in OBJECTS}


@pytest.fixture
def loop(lung, tmp_path):
    return write_plain(tmp_path / "loop.dcm", lung, rate=15)


def test_a_lung_loop_gets_scores_objects_and_latents(run, loop, lung, analyser, tmp_path):
    result, out = run(loop), tmp_path / "out"
    assert names(out) == sorted([*OBJECTS, "latents.h5", "result.json"])
    assert json.loads((out / "result.json").read_text()) == result
    assert (result["status"], result["frames"]) == ("analysed", 15)
    assert result["model"] == str(analyser.identity)
    assert result.keys() >= SCORES
    assert "reason" not in result
    keys = result["key_frames"]
    assert keys == sorted(set(keys)) == [each["frame"] for each in result["key_frame_scores"]]
    assert result["worst_frame"] in keys
    assert np.array_equal(dcmread(out / "summary.dcm").pixel_array, lung[np.array(keys) - 1])
    with h5py.File(out / "latents.h5") as latents:
        assert list(latents["frame"]) == list(range(1, 16))
        for name in ("classifier", "segmenter", "autoencoder"):
            assert np.linalg.norm(latents[name], axis=1) == pytest.approx([1] * 15, abs=0.02)


def test_uids_follow_the_content_the_settings_and_the_predecessor(run, loop, tmp_path):
    resent = dcmread(loop)
    resent.file_meta.SourceApplicationEntityTitle = "ELSEWHERE"
    resent.save_as(tmp_path / "resent.dcm")
    run(loop, "first")
    run(tmp_path / "resent.dcm", "again")
    run(loop, "settings", summary={"percent": 50})
    run(loop, "successor", predecessor=tmp_path / "first/report.dcm")
    run(edit(loop, PatientID="CORRECTED"), "corrected")
    assert uids(tmp_path / "again") == uids(tmp_path / "first")
    different = [uids(tmp_path / out) for out in ("first", "settings", "successor", "corrected")]
    assert len(set().union(*different)) == 16


@pytest.mark.parametrize(
    ("attributes", "status", "reason"),
    [
        ({"SequenceOfUltrasoundRegions": [region(0, 0, 99, 99, 2)]}, "not_lung", "M-mode"),
        ({"SequenceOfUltrasoundRegions": [region(0, 0, 99, 99, 3, 3)]}, "not_lung", "spectral"),
        ({"SequenceOfUltrasoundRegions": [region(0, 0, 99, 99, 1, 2)]}, "not_lung", "colour"),
        ({"SOPClassUID": uid.XRayAngiographicImageStorage, "Modality": "XA"}, "not_lung", "not an"),
        ({"SOPClassUID": uid.EnhancedUSVolumeStorage}, "not_lung", "not an ultrasound loop"),
        (
            {"SOPClassUID": uid.ComprehensiveSRStorage, "Rows": None, "PixelData": None},
            "not_a_loop",
            "not an ultrasound image",
        ),
        ({"NumberOfFrames": None}, "unreadable", "wrong frame count"),
        ({"PixelData": None}, "unreadable", "no pixel data"),
    ],
)
def test_what_the_header_rules_out_gets_no_score(attributes, status, reason, run, loop, tmp_path):
    result = run(edit(loop, **attributes))
    assert result["status"] == status
    assert reason in result["reason"]
    assert not SCORES & result.keys()
    assert names(tmp_path / "out") == ["result.json"]


@pytest.mark.parametrize(
    "attributes",
    [
        {"SOPClassUID": "1.2.840.10008.5.1.4.1.1.3"},
        {"SOPClassUID": uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage, "Modality": "OT"},
        {"SequenceOfUltrasoundRegions": [region(0, 280, 399, 299, 4, 10)]},
        {"PatientName": None, "PatientID": None, "FrameTime": None, "Modality": None},
        {"PatientSex": "U", "PatientBirthDate": "00000000", "PixelAspectRatio": [4, 3]},
    ],
    ids=["retired class", "secondary capture", "ECG trace", "bare header", "odd values"],
)
def test_other_headers_are_analysed(attributes, run, loop):
    assert run(edit(loop, **attributes))["status"] == "analysed"


def test_a_file_cut_in_its_header_is_unreadable(run, loop, tmp_path):
    content = loop.read_bytes()
    for length in range(0, content.index(b"\xe0\x7f\x10\x00") + 20, 7):
        (tmp_path / "cut.dcm").write_bytes(content[:length])
        assert run(tmp_path / "cut.dcm")["status"] == "unreadable", length


@pytest.mark.parametrize("size", [(1, 1), (2, 3), (1, 2000), (2000, 8), (9, 9)])
def test_a_degenerate_picture_gets_no_score(size, run, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (6, *size), np.uint8)
    assert run(write_plain(tmp_path / "a", noise))["status"] == "not_lung"


def test_a_single_frame_is_not_a_loop(run, lung, tmp_path):
    result = run(write_plain(tmp_path / "still.dcm", lung[0]))
    assert (result["status"], result["frames"]) == ("not_a_loop", 1)


def test_our_own_results_are_not_analysed_again(run, loop, tmp_path):
    run(loop)
    for name in OBJECTS:
        assert "own results" in run(tmp_path / "out" / name, "again")["reason"]
        assert names(tmp_path / "again") == ["result.json"]


def test_a_child_gets_a_report_without_a_score_unless_allowed(run, loop, tmp_path):
    result = run(edit(loop, PatientAge="007Y"))
    assert result["status"] == "not_assessable"
    assert not SCORES & result.keys()
    assert names(tmp_path / "out") == ["report.dcm", "result.json"]
    assert b"under 18" in (tmp_path / "out/report.dcm").read_bytes()
    assert run(loop, score_children=True)["status"] == "analysed"


@pytest.mark.parametrize(
    ("attributes", "child"),
    [
        ({}, False),
        ({"PatientAge": "017Y"}, True),
        ({"PatientAge": "018Y"}, False),
        ({"PatientAge": "030M"}, True),
        ({"PatientAge": "216M"}, False),
        ({"PatientAge": "999D"}, True),
        ({"PatientAge": "9y"}, True),
        ({"PatientAge": "adult"}, False),
        ({"PatientAge": "7 years"}, True),
        ({"PatientAge": "1.5Y"}, True),
        ({"PatientAge": "70 years"}, False),
        ({"PatientBirthDate": "2015", "StudyDate": "20200615"}, True),
        ({"PatientBirthDate": "20150000", "StudyDate": "20200615"}, True),
        ({"PatientBirthDate": "1950", "StudyDate": "20200615"}, False),
        ({"PatientBirthDate": "99991231", "StudyDate": "20200615"}, False),
        ({"PatientBirthDate": "20020616", "StudyDate": "20200615"}, True),
        ({"PatientBirthDate": "20020615", "StudyDate": "20200615"}, False),
        ({"PatientBirthDate": "20040229", "StudyDate": "20220228"}, True),
        ({"PatientBirthDate": "1990.01.01", "StudyDate": "1997.04.24"}, True),
        ({"PatientBirthDate": "19900101", "StudyDate": "", "ContentDate": "20000101"}, True),
        ({"PatientBirthDate": "19900101", "StudyDate": "19700101"}, False),
        ({"PatientBirthDate": "19900101"}, False),
        ({"PatientBirthDate": "00000000", "StudyDate": "20200615"}, False),
        ({"PatientBirthDate": "20150101", "StudyDate": "20200615", "PatientAge": "040Y"}, True),
    ],
)
@pytest.mark.filterwarnings("ignore:Invalid value")
def test_who_is_a_child(attributes, child):
    header = Dataset()
    header.update(attributes)
    assert is_child(header) is child


def test_damage_found_midway_leaves_no_score_and_no_stale_objects(run, lung, tmp_path):
    path = ENCODINGS["jpeg grey"](tmp_path / "loop.dcm", lung[:8], 15)
    assert run(path)["status"] == "analysed"
    (tmp_path / "out/notes.txt").write_text("mine")
    result = run(change_frame(path, 5, lambda frame: frame[: len(frame) // 2] + b"\xff\xd9"))
    assert (result["status"], "frame 6" in result["reason"]) == ("unreadable", True)
    assert names(tmp_path / "out") == ["notes.txt", "result.json"]


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.filterwarnings("ignore::UserWarning:pydicom")
def test_a_damaged_header_gets_a_whole_result_or_none(seed, run, loop, tmp_path):
    rng = np.random.default_rng(seed)
    path = shutil.copy(loop, tmp_path / "damaged.dcm")
    content = bytearray(path.read_bytes())
    for offset in rng.integers(132, content.index(b"\xe0\x7f\x10\x00"), 2):
        content[offset] = rng.integers(256)
    path.write_bytes(content)
    result = run(path)
    if result["status"] == "analysed":
        assert result["frames"] == 15
        assert len(uids(tmp_path / "out")) == 4
    else:
        assert result["reason"]
        assert not SCORES & result.keys()
