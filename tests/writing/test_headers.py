"""Results from headers as real scanners write them."""

import subprocess

import highdicom
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import Dataset, dcmread
from pydicom.dataelem import RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filereader import read_dataset
from pydicom.tag import Tag

from dicom_node.reading import open_source
from sr_writer.dicom import inherited
from sr_writer.dicom.calibration import calibration, pixel_spacing
from sr_writer.dicom.encoding import encode
from tests.support import program
from tests.writing.examples import noise_loop, region, validation_errors, write_results

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # pydicom's, on invalid values

SCANNER_LOOPS = [
    *("acuson_stress_jpeg", "hp_doppler_jpeg", "medistim_jpegll", "mono_small", "palette_rle"),
    *("philips_cx50_be", "philips_cx50_rle", "sonosite_jpeg", "sonosite_small"),
]


def header_of(**attributes):
    header = Dataset()
    for keyword, value in attributes.items():
        tag = Tag(keyword)
        header[tag] = RawDataElement(tag, None, len(value), value, 0, True, True)
    return header


def decoded(attributes):
    return read_dataset(DicomBytesIO(encode(attributes)), False, True)


@pytest.mark.parametrize("name", SCANNER_LOOPS)
def test_real_scanners_loop_gives_valid_results_with_its_pixels(shared_data, tmp_path, dcmtk, name):
    path = shared_data / "scanners" / f"mf_{name}.dcm"
    original = dcmread(path)
    keys = tuple(range(original.NumberOfFrames))[-3:]
    files, _ = write_results(path, tmp_path, keys=keys)
    inherited_errors = validation_errors(path)
    its_uids = original.StudyInstanceUID, original.SeriesInstanceUID, original.SOPInstanceUID
    for kind, result in files.items():
        errors = validation_errors(result) - inherited_errors
        assert [error for error in errors if not any(uid in error for uid in its_uids)] == [], kind
        assert dcmread(result).PatientName == original.PatientName
    dcmtk.run("dsrdump", files["report"])
    assert highdicom.seg.segread(files["seg"]).pixel_array.any()
    summary = dcmread(files["summary"])
    assert summary.get("PixelAspectRatio") == original.get("PixelAspectRatio")
    scales = [
        [(region.PhysicalDeltaX, region.PhysicalDeltaY) for region in regions]
        for regions in (it.get("SequenceOfUltrasoundRegions", []) for it in (summary, original))
    ]
    assert scales[0] == scales[1]
    with open_source(path) as source, open_source(files["summary"]) as copy:
        assert np.array_equal(list(copy.rgb(range(len(keys)))), list(source.rgb(keys)))


@pytest.mark.parametrize("name", ["clip.mp4", "clip.gif"])
def test_video_gives_valid_results(tmp_path, dcmtk, name):
    pattern = ["-f", "lavfi", "-i", "testsrc=size=350x350:rate=20:duration=0.6"]
    subprocess.run([program("ffmpeg"), "-v", "error", *pattern, tmp_path / name], check=True)
    files, _ = write_results(tmp_path / name)
    assert [validation_errors(path) for path in files.values()] == [set()] * 4
    assert dcmread(files["summary"]).FrameTime == 50
    dcmtk.run("dsrdump", files["report"])


@pytest.mark.parametrize(
    ("character_set", "name", "label"),
    [
        ("ISO_IR 100", "Müller^Jörg", "Lungenfeld über R1"),
        ("ISO_IR 144", "Иванов^Пётр", "лёгкое"),
        ("ISO_IR 192", "Wang^XiaoDong=王^小東", "右肺 R1"),
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎", "右肺"),
        ("GB18030", "王^小东", "右肺"),
    ],
)
def test_text_keeps_its_character_set(tmp_path, character_set, name, label):
    text = {"SpecificCharacterSet": character_set, "PatientName": name, "ImageComments": label}
    source = noise_loop(tmp_path / "a.dcm", **text)
    files, _ = write_results(source)
    for path in files.values():
        assert dcmread(path).SpecificCharacterSet == character_set
        assert dcmread(path).get_item("PatientName").value in source.read_bytes()
        assert dcmread(path).PatientName == name
    conclusions = dcmread(files["report"]).ContentSequence[0].ContentSequence
    assert label in [item.TextValue for item in conclusions]


def test_a_label_in_no_declared_character_set_leaves_the_report_readable(tmp_path, dcmtk):
    source = noise_loop(tmp_path / "a.dcm", SpecificCharacterSet="", ImageComments="über R1")
    report = write_results(source)[0]["report"]
    dcmtk.run("dsrdump", report)
    assert b"uber R1" in report.read_bytes()


def test_a_region_without_flags_gives_a_valid_summary(tmp_path):
    item = region(101, 123)
    del item.RegionFlags
    files, _ = write_results(noise_loop(tmp_path / "a.dcm", SequenceOfUltrasoundRegions=[item]))
    assert validation_errors(files["summary"]) == set()


def test_objects_without_uids_never_share_a_study():
    headers = [header_of(PatientID=patient) for patient in (b"A ", b"B ", b"B ")]
    headers[2].ensure_file_meta()
    headers[2].file_meta.MediaStorageSOPInstanceUID = "2.25.7"
    assert len({inherited.uid(header, "StudyInstanceUID") for header in headers}) == 3
    assert inherited.uid(headers[2], "SOPInstanceUID") == "2.25.7"


def test_identity_that_defies_its_character_set_keeps_its_bytes(tmp_path):
    latin = {"PatientName": "Müller".encode("latin-1"), "PatientID": "Nº12".encode("latin-1")}
    source = noise_loop(tmp_path / "a.dcm", SpecificCharacterSet="ISO_IR 192", **latin)
    for path in write_results(source)[0].values():
        assert {keyword: dcmread(path).get_item(keyword).value for keyword in latin} == latin
        assert inherited.exam_key(dcmread(path)) == inherited.exam_key(dcmread(source))


@pytest.mark.parametrize(
    ("keyword", "found", "written"),
    [
        ("PatientSex", b"U ", ""),
        ("PatientSex", b"f ", "F"),
        ("PatientBirthDate", b"00000000", ""),
        ("PatientBirthDate", b"1950.01.02", "19500102"),
        ("StudyDate", b"20260231", ""),
        ("StudyTime", b"14:04:38", "140438"),
        ("StudyTime", b"094836.214743984", "094836.214743"),
        ("StudyTime", b"9:04:38", "090438"),
        ("StudyTime", b"1:04:38", "010438"),
        ("StudyTime", b"129900", ""),
        ("PatientID", b"7" * 80, "7" * 80),
        ("AccessionNumber", b"far too long for its VR ", "far too long for its VR"),
        ("StudyInstanceUID", b"1.02.3", "1.02.3"),
    ],
)
def test_invalid_values_are_mended_unless_they_identify(keyword, found, written):
    header = header_of(**{keyword: found})
    assert decoded(inherited.patient_and_study(header)).get(keyword) == written


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    st.dictionaries(
        st.sampled_from(
            [
                *("PatientName", "PatientID", "PatientAge", "PatientBirthDate", "StudyTime"),
                *("StudyInstanceUID", "TimezoneOffsetFromUTC", "SpecificCharacterSet", "ViewName"),
                *("PixelAspectRatio", "PixelSpacing", "SequenceOfUltrasoundRegions"),
            ]
        ),
        st.binary(max_size=24) | st.text("0123456789.\\e-+^= ", max_size=12).map(str.encode),
    )
)
def test_no_damaged_header_stops_the_writers(attributes):
    header = header_of(**attributes)
    copy = decoded(inherited.patient_and_study(header) | calibration(header))
    assert copy.StudyInstanceUID
    assert all(length > 0 for length in pixel_spacing(header))
    assert all(label.isprintable() for label in inherited.labels(header))


@pytest.mark.parametrize(("vr", "value"), [("AT", [4, 3]), ("FD", [4.0, 3.0]), ("US", [4, 3])])
def test_aspect_ratio_in_a_wrong_vr_is_written_in_the_right_one(vr, value):
    header = Dataset()
    header.add_new("PixelAspectRatio", vr, value)
    element = decoded(calibration(header))["PixelAspectRatio"]
    assert (element.VR, element.value) == ("IS", [4, 3])


def test_sequences_are_encoded_as_pydicom_encodes_them():
    nested = {"TextValue": "odd", "UID": "1.2.3", "GraphicData": [0.5, 2], "FrameTime": "1.5"}
    attributes = {"ContentSequence": [nested, {}], "Rows": 7, "DimensionIndexPointer": Tag("Rows")}

    def dataset_of(values):
        dataset = Dataset()
        for keyword, value in values.items():
            is_sequence = keyword.endswith("Sequence")
            setattr(dataset, keyword, list(map(dataset_of, value)) if is_sequence else value)
        return dataset

    expected = DicomBytesIO()
    outer = {"ReferencedSOPSequence": [attributes]}
    dataset_of(outer).save_as(expected, implicit_vr=False, little_endian=True)
    assert encode(outer) == expected.getvalue()
