"""A loop's four objects, as other people's software reads them."""

import tracemalloc
from dataclasses import replace

import highdicom
import numpy as np
import pytest
from pydicom import dcmread
from pydicom.encaps import generate_frames, parse_basic_offsets

from dicom_node.reading import open_source, write_cine
from sr_writer import wording
from sr_writer.drawing import COLOURS
from sr_writer.identity import RESULT_CLASSES, is_own, is_own_uid
from sr_writer.loop import write_loop
from sr_writer.overlay import CAPTION_HEIGHT, MAX_SIDE
from summarizer.loop import ArrayLoop, Box
from summarizer.results import Analysis, Finding, Status
from tests.writing.examples import (
    KEYS,
    MODEL,
    NORMAL,
    analysis_of,
    full_masks,
    noise_loop,
    region,
    validation_errors,
    write_results,
    write_unassessable,
)

NUMBERS = [index + 1 for index in KEYS]


@pytest.fixture
def source(tmp_path):
    return noise_loop(tmp_path / "loop.dcm")


def read(files):
    return {kind: dcmread(path) for kind, path in files.items()}


def test_four_valid_objects_join_the_study_in_later_series(source):
    files, _ = write_results(source)
    original, results = dcmread(source), read(files)
    assert sorted(files["report"].parent.iterdir()) == sorted(files.values())
    assert len({result.SeriesInstanceUID for result in results.values()}) == 4
    for kind, result in results.items():
        assert validation_errors(files[kind]) == set()
        assert result.SOPClassUID == RESULT_CLASSES[kind]
        assert result.StudyInstanceUID == original.StudyInstanceUID
        assert (result.PatientName, result.PatientID) == ("Example^Patient", "EX1")
        assert result.SeriesNumber > original.SeriesNumber


def test_summary_copies_the_compressed_frames_behind_an_offset_table(source):
    summary = dcmread(write_results(source)[0]["summary"])
    frames = list(generate_frames(dcmread(source).PixelData))
    assert list(generate_frames(summary.PixelData)) == [frames[index] for index in KEYS]
    assert len(parse_basic_offsets(summary.PixelData)) == len(KEYS)
    assert summary.SourceImageSequence[0].ReferencedFrameNumber == NUMBERS


@pytest.mark.parametrize("kind", ["summary", "overlay"])
def test_runs_play_at_their_own_speed_whatever_lies_between_them(tmp_path, kind):
    vector = [0, 90, 90, 20, 20, 90, 90, 90, 90, 90, 20, 90]
    source = noise_loop(
        tmp_path / "a.dcm", FrameIncrementPointer=0x00181065, FrameTimeVector=vector
    )
    result = dcmread(write_results(source)[0][kind])
    assert result[result.FrameIncrementPointer].value == 20
    assert result.CineRate == result.RecommendedDisplayFrameRate == 50


def test_calibration_is_kept_and_never_invented(tmp_path):
    def written(name, size, **attributes):
        results = read(write_results(noise_loop(tmp_path / name, size, **attributes))[0])
        return results, results["seg"].SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]

    regions = [region(60, 600, (0.02, 0.03))]
    calibration = {"SequenceOfUltrasoundRegions": regions, "PixelAspectRatio": [2, 3]}
    results, measures = written("a.dcm", (60, 600), **calibration)
    assert measures.PixelSpacing == [0.2, 0.3]
    for kind in ("summary", "overlay"):
        assert list(results[kind].SequenceOfUltrasoundRegions) == regions
        assert results[kind].PixelAspectRatio == [2, 3]

    enlarged = written("b.dcm", (60, 100), **calibration)[0]["overlay"]
    assert "SequenceOfUltrasoundRegions" not in enlarged
    assert enlarged.PixelAspectRatio == [2, 3]
    two_scales = {"SequenceOfUltrasoundRegions": [*regions, region(60, 100, (0.05, 0.05))]}
    for attributes in ({}, two_scales):
        results, measures = written("c.dcm", (60, 100), **attributes)
        assert measures.PixelSpacing == [1, 1]
        assert "spacing: placeholders, not a calibration" in results["seg"].ImageComments
        assert "PixelSpacing" not in results["summary"]


@pytest.mark.parametrize("size", [(101, 123), (64, 80)])
@pytest.mark.parametrize("findings", [tuple(Finding), (Finding.PLEURAL_LINE, Finding.B_LINES)])
def test_highdicom_and_pydicom_read_the_same_masks_back(tmp_path, size, findings):
    files, summary = write_results(noise_loop(tmp_path / "a.dcm", size), findings=findings)
    expected = np.stack([full_masks(summary, frame, *size) for frame in summary.key_frames])
    seg = highdicom.seg.segread(files["seg"])
    assert [segment.SegmentLabel for segment in seg.SegmentSequence] == list(findings)
    masks = seg.get_pixels_by_source_frame(
        dcmread(files["summary"]).SOPInstanceUID,
        source_frame_numbers=range(1, len(KEYS) + 1),
        assert_missing_frames_are_empty=True,
    )
    assert np.array_equal(masks, expected)

    plain = dcmread(files["seg"])
    assert plain.NumberOfFrames == expected.any(axis=(1, 2)).sum()  # no empty planes
    for plane, item in zip(plain.pixel_array, plain.PerFrameFunctionalGroupsSequence, strict=True):
        frame = item.DerivationImageSequence[0].SourceImageSequence[0].ReferencedFrameNumber
        segment = item.SegmentIdentificationSequence[0].ReferencedSegmentNumber
        assert np.array_equal(plane, expected[frame - 1, ..., segment - 1])


def test_summary_of_one_frame_and_no_mask_is_valid(source):
    files, _ = write_results(source, keys=(3,))
    assert [validation_errors(path) for path in files.values()] == [set()] * 4
    assert not highdicom.seg.segread(files["seg"]).pixel_array.any()


def test_seg_over_a_lossy_summary_says_so_though_the_scanner_did_not(tmp_path):
    source = noise_loop(tmp_path / "a.dcm", LossyImageCompression="")
    assert dcmread(write_results(source)[0]["seg"]).LossyImageCompression == "01"


def test_report_holds_the_scores_and_the_right_frame_numbers(source):
    files, summary = write_results(source)
    report = highdicom.sr.srread(files["report"])
    loop, *frames = report.content.get_image_measurement_groups()

    def numbers(group):
        return {item.name.value: item.value for item in group.get_measurements()}

    assert numbers(loop) == {
        "P_ABNORMAL": 0.91,
        "SOLDATI": 1.8,
        "P_A_LINES": 0.12,
        "P_B_LINES": 0.95,
        "B_LINE_COUNT": 3,
    }
    uids = [dcmread(path).SOPInstanceUID for path in (source, files["summary"])]
    for number, (group, key_frame) in enumerate(zip(frames, summary.key_frames, strict=True), 1):
        assert numbers(group)["SOLDATI"] == pytest.approx(key_frame.severity, abs=1e-4)
        images = [item for item in group[0].ContentSequence if item.ValueType == "IMAGE"]
        references = [item.ReferencedSOPSequence[0] for item in images]
        assert [item.ReferencedSOPInstanceUID for item in references] == uids
        assert [item.ReferencedFrameNumber for item in references] == [key_frame.index + 1, number]
    assert (report.VerificationFlag, report.PreliminaryFlag) == ("UNVERIFIED", "PRELIMINARY")


def test_report_never_says_a_bare_normal(source, dcmtk):
    files, _ = write_results(source, scores=NORMAL, findings=(Finding.B_LINES,))
    dump = dcmtk.run("dsrdump", "+Pl", files["report"]).stdout
    assert '"Conclusion")="No B-line pattern or consolidation detected. Soldati score 0.2' in dump
    assert " normal" not in dump.lower().replace('"', " ")
    assert '"Not outlined by this model")="Pleural line, A-lines, Consolidation"' in dump
    for words in ("pneumothorax", "not a medical device", str(MODEL), "frames 3-5, 10-11;"):
        assert words in dump


def test_loop_that_cannot_be_assessed_gets_a_report_with_the_reason_and_no_score(source, dcmtk):
    files = write_unassessable(source, "the picture is frozen")
    assert list(files) == ["report"]
    assert validation_errors(files["report"]) == set()
    dump = dcmtk.run("dsrdump", "+Pl", files["report"]).stdout
    assert '"Reason")="the picture is frozen"' in dump
    assert "NUM" not in dump


@pytest.mark.parametrize("status", [Status.NOT_LUNG, Status.NOT_A_LOOP, Status.UNREADABLE])
def test_other_inputs_get_nothing(source, tmp_path, status):
    with open_source(source) as loop:
        assert write_loop(loop, Analysis(status, 12, MODEL, "why"), tmp_path / "out", "") == {}
    assert not (tmp_path / "out").exists()


def test_uids_follow_the_seed_and_the_device_uid_follows_the_model(source, tmp_path):
    def uids(seed, model=MODEL):
        with open_source(source) as loop:
            analysis = replace(analysis_of(loop), model=model)
            results = read(write_loop(loop, analysis, tmp_path, seed)).values()
        devices = {result.ContributingEquipmentSequence[0].DeviceUID for result in results}
        return {uid for it in results for uid in (it.SOPInstanceUID, it.SeriesInstanceUID)}, devices

    first, other = uids("a"), uids("b")
    assert uids("a") == first
    assert len(first[0] | other[0]) == 16
    assert first[1] == other[1] != uids("a", replace(MODEL, digest="f" * 64))[1]


def test_own_results_are_recognised_even_under_a_new_uid(source):
    original = dcmread(source)
    assert not is_own(original)
    for result in read(write_results(source)[0]).values():
        assert is_own_uid(result.SOPInstanceUID)
        result.SOPInstanceUID = original.SOPInstanceUID
        assert is_own(result)
    assert not any(map(is_own_uid, ["", "2.25.", "2.25.1", "2.25.1.2", "2.25." + "9" * 5000]))


def test_report_names_its_predecessor_but_never_itself(source):
    path = write_results(source, seed="a")[0]["report"]
    first = dcmread(path)
    write_results(source, seed="a", predecessor=path)
    assert "PredecessorDocumentsSequence" not in dcmread(path)
    write_results(source, seed="b", predecessor=path)
    [series] = dcmread(path).PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    assert series.SeriesInstanceUID == first.SeriesInstanceUID
    assert series.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == first.SOPInstanceUID
    assert validation_errors(path) == set()


def test_overlay_outlines_each_mask_and_leaves_its_inside_visible(tmp_path):
    size, source = (320, 640), tmp_path / "a.dcm"
    write_cine(ArrayLoop(np.full((12, *size), 60, np.uint8), 25), source)
    files, summary = write_results(source)
    frames = dcmread(files["overlay"]).pixel_array.astype(int)
    assert frames.shape == (len(KEYS), 320 + CAPTION_HEIGHT, 640, 3)
    for frame, key_frame in zip(frames, summary.key_frames, strict=True):
        masks = full_masks(summary, key_frame, *size)
        assert (np.ptp(frame[:320], axis=2).max() > 30) == masks.any()
        for finding in summary.masks(key_frame):
            rows, columns = masks[..., summary.findings.index(finding)].nonzero()
            middle = round(columns.mean())
            assert abs(frame[rows.min(), middle] - COLOURS[finding][::-1]).max() < 45
            assert abs(frame[round(rows.mean()), middle] - 60).max() < 10
    markers = frames[:, 320 + 5].sum(axis=2).argmax(axis=1)  # above the strip
    assert markers / 640 == pytest.approx(np.array(KEYS) / 12, abs=0.02)


@pytest.mark.parametrize("size", [(2, 2), (8, 3000), (3000, 8)])
def test_overlay_of_any_shape_has_room_for_its_caption(tmp_path, size):
    source = noise_loop(tmp_path / "a.dcm", size)
    overlay = dcmread(write_results(source, box=Box(0, 0, *size[::-1]))[0]["overlay"])
    _, rows, columns, _ = overlay.pixel_array.shape
    assert CAPTION_HEIGHT < rows <= MAX_SIDE + CAPTION_HEIGHT
    assert 560 <= columns <= MAX_SIDE


def test_failure_leaves_no_partial_file_and_the_old_one_whole(source):
    files, _ = write_results(source)
    before = files["overlay"].read_bytes()
    with pytest.raises(Exception, match="resize"):
        write_results(source, logits=lambda _: {Finding.B_LINES: np.empty((0, 0))})
    assert sorted(files["overlay"].parent.iterdir()) == sorted(files.values())
    assert files["overlay"].read_bytes() == before


def test_memory_does_not_grow_with_the_key_frames(tmp_path):
    source = tmp_path / "a.dcm"
    write_cine(ArrayLoop(np.broadcast_to(np.uint8(60), (80, 1280, 1280)), 25), source)
    peaks = []
    for count in (20, 80):
        tracemalloc.start()
        write_results(source, keys=tuple(range(count)))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 30e6  # holding the 180 extra planes, even as bits, takes 37 MB


def test_no_probability_reads_as_certain():
    assert [wording.percent(p) for p in (0, 0.004, 0.5, 0.996)] == [
        *("under 1%", "under 1%", "50%", "over 99%")
    ]
