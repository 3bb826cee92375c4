"""A destination that refuses a syntax gets the object uncompressed."""

import logging
import subprocess
import tracemalloc

import numpy as np
import pytest
from pydicom import Dataset, dcmread, uid
from pydicom.encaps import encapsulate, get_frame

from dicom_node.network import State
from dicom_node.reading import content_digest, open_source
from tests.network.peers import deliver, pacs, scripted_pacs, states
from tests.support import data_set_bytes, make_object, program

ENCODERS = {
    "implicit": ["dcmconv", "+ti"],
    "explicit": ["dcmconv", "+te"],
    "big-endian": ["dcmconv", "+tb"],
    "deflated": ["dcmconv", "+td"],
    "rle": ["dcmcrle"],
    "jpeg-lossless": ["dcmcjpeg", "+e1"],
    "jpeg-ls": ["dcmcjpls"],
}
PROFILE = r"""
[[TransferSyntaxes]]
[Only]
TransferSyntax1 = {syntax}
[[PresentationContexts]]
[Ultrasound]
PresentationContext1 = UltrasoundMultiframeImageStorage\Only
PresentationContext2 = UltrasoundImageStorage\Only
PresentationContext3 = RETIRED_UltrasoundMultiframeImageStorage\Only
[[Profiles]]
[Narrow]
PresentationContexts = Ultrasound
"""


@pytest.fixture
def pacs_taking(storescp, tmp_path):
    def start(syntax):
        (tmp_path / "profile.cfg").write_text(PROFILE.format(syntax=syntax))
        return storescp("-xf", tmp_path / "profile.cfg", "Narrow")

    return start


def rich_object(path, dtype):
    """Frames of an odd size, non-Latin text, a nested binary value and a value after the pixels."""
    dataset = dcmread(make_object(path, frames=3))
    pixels = np.random.default_rng(1).integers(0, np.iinfo(dtype).max, (3, 33, 47), dtype)
    dataset.set_pixel_data(pixels, "MONOCHROME2", 8 * pixels.itemsize)
    dataset.SpecificCharacterSet = "ISO_IR 144"
    dataset.PatientName = "Люкс^Иван"
    dataset.add_new("LargestImagePixelValue", "US", int(pixels.max()))
    item = Dataset()
    item.CodeMeaning = "Лёгкое"
    item.RedPaletteColorLookupTableData = b"\1\2\3\4"
    dataset.AnatomicRegionSequence = [item]
    dataset.SharedFunctionalGroupsSequence = []
    signature = Dataset()
    signature.CodeMeaning = "После"
    dataset.DigitalSignaturesSequence = [signature]
    dataset.save_as(path)
    return dcmread(path)


@pytest.mark.parametrize("target", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian])
def test_lossless_syntaxes_arrive_with_every_value(pacs_taking, dcmtk, tmp_path, target):
    peer = pacs_taking(target)
    plain, encoded = tmp_path / "plain.dcm", tmp_path / "encoded.dcm"
    for dtype in np.uint8, np.uint16:
        source = rich_object(plain, dtype)
        for name, encoder in ENCODERS.items():
            dcmtk.run(*encoder, plain, encoded)
            assert states(deliver(pacs(peer.port), encoded)) == [State.STORED], name
            [file] = peer.files()
            arrived = dcmread(file)
            file.unlink()
            assert arrived.file_meta.TransferSyntaxUID == target
            differing = [e.keyword for e in source if arrived[e.tag].value != e.value]
            assert not differing, (name, dtype)


@pytest.mark.parametrize("target", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian])
def test_scanner_files_look_the_same_uncompressed(pacs_taking, dcmtk, shared_data, target):
    peer = pacs_taking(target)
    for file in (shared_data / "scanners").glob("*.dcm"):
        [outcome] = deliver(pacs(peer.port), file)
        assert outcome.state is State.STORED, (file.name, outcome.cause)
        [arrived] = peer.files()
        dcmtk.run("dcmdump", arrived)
        with open_source(file) as before, open_source(arrived) as after:
            last = [before.frame_count - 1]
            assert np.array_equal(*before.rgb(last), *after.rgb(last)), file.name
            assert after.frame_times == before.frame_times
            lost = before.header.keys() - after.header.keys()
            assert all(tag.element == 0 for tag in lost), file.name  # only group lengths
            if before.header.file_meta.TransferSyntaxUID == uid.JPEGBaseline8Bit:
                assert after.header.LossyImageCompression == "01"
        arrived.unlink()


def test_a_video_stream_arrives_as_frames(pacs_taking, tmp_path):
    video, file = (
        tmp_path / "video.mp4",
        make_object(tmp_path / "video.dcm", frames=10, size=(48, 64)),
    )
    pattern = ["-f", "lavfi", "-i", "testsrc=size=64x48:rate=10:duration=1", "-pix_fmt", "yuv420p"]
    subprocess.run([program("ffmpeg"), "-v", "error", *pattern, video], check=True)
    dataset = dcmread(file)
    dataset.file_meta.TransferSyntaxUID = uid.MPEG4HP41
    dataset.PhotometricInterpretation, dataset.SamplesPerPixel = "YBR_PARTIAL_420", 3
    dataset.PixelData = encapsulate([video.read_bytes()])
    dataset.save_as(file)
    peer = pacs_taking(uid.ExplicitVRLittleEndian)
    assert states(deliver(pacs(peer.port), file)) == [State.STORED]
    arrived = dcmread(peer.files()[0])
    assert (arrived.PhotometricInterpretation, arrived.LossyImageCompression) == ("RGB", "01")
    with open_source(video) as source:
        assert np.array_equal(arrived.pixel_array, list(source.rgb(range(10))))


def test_an_object_without_pixels_is_converted(pacs_taking, tmp_path):
    dataset = rich_object(tmp_path / "report.dcm", np.uint8)
    del dataset.PixelData
    dataset.save_as(tmp_path / "report.dcm")
    peer = pacs_taking(uid.ImplicitVRLittleEndian)
    assert states(deliver(pacs(peer.port), tmp_path / "report.dcm")) == [State.STORED]
    assert list(dcmread(peer.files()[0])) == list(dataset)


def test_no_log_or_cause_names_the_patient(start_node, dcmtk, tmp_path, caplog):
    def on_store(event):
        status = Dataset()
        status.Status, status.ErrorComment = 0xC000, f"bad {event.dataset.PatientName}"
        return status

    caplog.set_level(logging.DEBUG)
    node = start_node()
    dcmtk.store(node.port, make_object(tmp_path / "loop.dcm", frames=2, PatientID="Private"))
    with scripted_pacs(on_store) as port:
        [outcome] = deliver(pacs(port), node.objects[0].path)
    assert outcome.state is State.REFUSED
    assert "Private" not in caplog.text + outcome.cause


def test_a_pacs_that_takes_deflate_and_then_fails_gets_plain(dcmtk, tmp_path):
    plain = make_object(tmp_path / "plain.dcm", SOPClassUID=uid.SegmentationStorage)
    dcmtk.run("dcmconv", "+td", plain, tmp_path / "deflated.dcm")
    arrived = []

    def on_store(event):
        arrived.append(event.encoded_dataset(include_meta=False))
        return 0xC000 if event.context.transfer_syntax.is_deflated else 0

    with scripted_pacs(on_store) as port:
        [outcome] = deliver(pacs(port), tmp_path / "deflated.dcm")
    assert (outcome.state, outcome.cause) == (State.STORED, "sent as Explicit VR Little Endian")
    assert arrived[1] == data_set_bytes(plain)


@pytest.mark.parametrize("encoder", ["explicit", "deflated", "rle"])
def test_what_cannot_be_converted_whole_is_refused_and_never_stored(
    pacs_taking, dcmtk, tmp_path, encoder
):
    peer = pacs_taking(uid.ImplicitVRLittleEndian)
    good, damaged = make_object(tmp_path / "good.dcm", frames=9), tmp_path / "damaged.dcm"
    dcmtk.run(*ENCODERS[encoder], make_object(tmp_path / "other.dcm", frames=9), damaged)
    damaged.write_bytes(damaged.read_bytes()[:-3000])
    outcomes = deliver(pacs(peer.port), damaged, good)
    assert states(outcomes) == [State.REFUSED, State.STORED]
    assert "cannot be converted" in outcomes[0].cause
    assert [dcmread(file).SOPInstanceUID for file in peer.files()] == [dcmread(good).SOPInstanceUID]


@pytest.mark.parametrize("encoder", ["explicit", "deflated", "rle"])
def test_memory_does_not_grow_with_the_object(start_node, storescp, dcmtk, tmp_path, encoder):
    size = 100 * 2**20
    file = make_object(tmp_path / "large.dcm", frames=2, size=(512, 512), PixelData=bytes(2**19))
    if encoder == "rle":
        dcmtk.run("dcmcrle", file, file)
    dataset = dcmread(file)
    dataset.NumberOfFrames = size // 2**18
    if encoder == "rle":
        dataset.PixelData = encapsulate([get_frame(dataset.PixelData, 0)] * dataset.NumberOfFrames)
    else:
        dataset.PixelData = bytes(size)
    if encoder == "deflated":
        dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    dataset.save_as(file)
    node, narrow = start_node(), storescp("+xi", "--ignore")
    tracemalloc.start()
    try:
        outcomes = deliver(pacs(node.port, ae_title="LUSNODE"), file)
        outcomes += deliver(pacs(narrow.port), file)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert states(outcomes) == [State.STORED] * 2
    assert node.objects[0].digest == content_digest(file)
    assert peak < size / 3
    file.unlink()
