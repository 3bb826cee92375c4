import numpy as np
import pytest
from pydicom import dcmread
from pydicom.uid import generate_uid

from dicom_node.adapt.segmentations import read_masks
from dicom_node.processing import process
from dicom_node.reading import open_source, write_cine
from dicom_node.settings import Limits, Settings
from summarizer.networks.frame_net import MASK_CLASSES
from summarizer.results import Finding
from summarizer.simulator import simulate
from summarizer.training.examples import Labels
from summarizer.training.manifest import Clip
from summarizer.training.outlines import outlined_frame
from tests.adapt.segs import band, write_seg
from tests.adapt.sites import SIZE


@pytest.fixture
def masks_in(look):
    def read():
        archive = look()
        clips = {loop.path: Clip(loop.path, "", 0, Labels()) for loop in archive.loops}
        return read_masks(archive, clips, Limits())

    return read


def assert_is_frame(outlined, path, index, masks):
    with open_source(path) as loop:
        expected = outlined_frame(outlined.clip, loop, index, masks)
    assert outlined.clip.path == path
    assert len(np.unique(outlined.classes)) == 1 + len(masks)
    assert np.array_equal(outlined.frame, expected.frame)
    assert np.array_equal(outlined.classes, expected.classes)


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_each_mask_lands_on_the_frame_that_it_was_drawn_on(export, masks_in, kind):
    loop = export / "3.dcm"
    planes = [("pleura", 2, band(50)), ("B line 1", 9, band(70)), ("B-Lines 2", 9, band(90))]
    write_seg(export / "a.dcm", loop, [*planes, ("Segment 4", 5, band(0) & False)], kind)
    write_seg(export / "b.dcm", loop, [("A_LINES", 2, band(80)), ("A_LINES", 2, band(80))], kind)
    (second, last), problems = masks_in()
    assert problems == []
    assert_is_frame(second, loop, 1, {Finding.PLEURAL_LINE: band(50), Finding.A_LINES: band(80)})
    assert_is_frame(last, loop, 8, {Finding.B_LINES: band(70) | band(90)})


def test_our_own_masks_teach_nothing_until_a_viewer_saves_them_anew(
    analyser, export, masks_in, tmp_path
):
    loop = export / "long.dcm"
    write_cine(simulate(1, seconds=2, size=(300, 400), severity=2), loop)
    result = process(loop, tmp_path / "results", analyser, Settings())
    for name in ("summary.dcm", "seg.dcm"):
        (tmp_path / "results" / name).rename(export / name)
    assert masks_in() == ([], [])

    seg = dcmread(export / "seg.dcm")
    seg.SOPInstanceUID, seg.ManufacturerModelName = generate_uid(), "a viewer"
    seg.save_as(export / "seg.dcm")
    outlined, problems = masks_in()
    assert problems == []
    with open_source(loop) as source:
        summary = analyser.analyse(source).summary
        for frame, key_frame in zip(outlined, summary.key_frames, strict=True):
            assert key_frame.index + 1 in result["key_frames"]
            expected = outlined_frame(frame.clip, source, key_frame.index, {})
            assert np.array_equal(frame.frame, expected.frame)
            assert frame.classes.any()


def test_an_unusable_object_is_left_out_whole_and_named_with_its_cause(export, masks_in):
    loop, good = export / "3.dcm", ("Pleural line", 1, band(50))
    cases = {
        "'Segment 1' is not named one of": (loop, ("Segment 1", 1, band(70))),
        "frame that its loop does not have": (loop, ("A-lines", 10, band(70))),
        "does not say which one frame": (loop, ("A-lines", None, band(70))),
        "not among those used": (export / "4.dcm", good),
    }
    for number, (image, plane) in enumerate(cases.values()):
        write_seg(export / f"seg{number}.dcm", image, [good, plane])
    (export / "4.dcm").unlink()
    write_seg(export / "seg4.dcm", loop, [("A-lines", 1, band(50, (128, 128)))])
    write_seg(export / "seg5.dcm", loop, [good])
    (export / "seg5.dcm").write_bytes((export / "seg5.dcm").read_bytes()[:-500])

    outlined, problems = masks_in()
    assert outlined == []
    for number, cause in enumerate([*cases, "same size", "damaged"]):
        assert f"seg{number}.dcm" in problems[number]
        assert cause in problems[number]


def test_a_thinned_out_frame_keeps_the_masks_of_every_object(export, masks_in):
    loop = export / "long.dcm"
    write_cine(simulate(1, seconds=2, frame_rate=15, size=SIZE), loop)
    write_seg(export / "a.dcm", loop, [("Pleura", n, band(50)) for n in range(1, 31)])
    write_seg(export / "b.dcm", loop, [("B-lines", n, band(80)) for n in (2, 3)])
    outlined, _ = masks_in()
    assert len(outlined) == 15
    assert all(MASK_CLASSES[Finding.PLEURAL_LINE] in each.classes for each in outlined)
