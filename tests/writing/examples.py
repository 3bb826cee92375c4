"""Loops and analyses for the writers' tests. No model runs: the masks are known exactly."""

import subprocess

import cv2
import numpy as np
from pydicom import Dataset
from pydicom.filereader import read_file_meta_info

from dicom_node.reading import open_source, write_cine
from sr_writer.loop import write_loop
from summarizer.loop import ArrayLoop, Box
from summarizer.results import (
    Analysis,
    Finding,
    KeyFrame,
    ModelIdentity,
    Scores,
    Status,
    Summary,
    Verdict,
)
from tests.support import program

MODEL = ModelIdentity("example", "0123456789abcdef" * 4)
ABNORMAL = Scores(Verdict.ABNORMAL, 0.91, 1.8, 0.12, 0.95, 3)
NORMAL = Scores(Verdict.NORMAL, 0.08, 0.2, 0.93, 0.04, 0)
INDETERMINATE = Scores(Verdict.INDETERMINATE, 0.5, 0.7, 0.5, 0.5, 1)
KEYS = (2, 3, 4, 9, 10)
PATIENT = {
    "PatientName": "Example^Patient",
    "PatientID": "EX1",
    "StudyInstanceUID": "2.25.1",
    "StudyDate": "20260102",
}


def region(rows, columns, centimetres=(0.02, 0.02)):
    item = Dataset()
    item.RegionSpatialFormat, item.RegionDataType, item.RegionFlags = 1, 1, 0
    item.RegionLocationMinX0, item.RegionLocationMaxX1 = 0, columns - 1
    item.RegionLocationMinY0, item.RegionLocationMaxY1 = 0, rows - 1
    item.PhysicalUnitsXDirection = item.PhysicalUnitsYDirection = 3
    item.PhysicalDeltaY, item.PhysicalDeltaX = centimetres
    return item


def noise_loop(path, size=(101, 123), frames=12, **attributes):
    """By default, of a size whose SEG planes do not end on a byte."""
    pixels = np.random.default_rng(0).integers(0, 90, (frames, *size), np.uint8)
    write_cine(ArrayLoop(pixels, 25), path, attributes=PATIENT | attributes)
    return path


def moving_squares(index):
    """A square for each finding, further right in each frame. Frame 3 has no finding at all."""
    logits = {}
    for row, finding in enumerate(Finding):
        logits[finding] = np.full((16, 16), -1, np.float32)
        if index != 3 and (index + row) % 4:
            logits[finding][4 * row + 1 : 4 * row + 3, index % 12 + 1 : index % 12 + 4] = 1
    return logits


def analysis_of(source, keys=KEYS, scores=ABNORMAL, logits=moving_squares, findings=None, box=None):
    rows, columns = source.header.Rows, source.header.Columns
    box = box or Box(columns // 10, rows // 8, columns - 3, rows - 5)
    findings = findings or tuple(Finding)
    key_frames = tuple(
        KeyFrame(
            index,
            abnormal=scores.abnormal * (index + 1) / (keys[-1] + 1),
            severity=scores.severity * (index + 1) / (keys[-1] + 1),
            quality=4.5,
            b_line_count=scores.b_line_count,
            coarse_masks={f: mask for f, mask in logits(index).items() if f in findings},
        )
        for index in keys
    )
    everywhere = np.ones((box.height, box.width), bool)
    summary = Summary(scores, key_frames, key_frames[-1], box, everywhere, findings, timeline=None)
    return Analysis(Status.ANALYSED, source.frame_count, MODEL, summary=summary)


def truth_of(loop):
    """`analysis_of`'s arguments for a simulated loop's true masks."""
    first = next(loop.grey([0]))
    box = Box(0, 0, first.shape[1], first.shape[0])

    def logits(index):
        return {
            finding: cv2.resize(mask.astype(np.float32), (256, 192), interpolation=cv2.INTER_AREA)
            - 0.3
            for finding, mask in loop.masks(index).items()
        }

    return {"logits": logits, "box": box}


def write_results(path, folder=None, seed=None, predecessor=None, **options):
    """Returns the files by kind, and the summary that they were written from."""
    with open_source(path) as source:
        analysis = analysis_of(source, **options)
        folder = folder or path.with_suffix("")
        files = write_loop(source, analysis, folder, seed or str(path), predecessor)
    return files, analysis.summary


def write_unassessable(path, reason="the probe was off the skin"):
    with open_source(path) as source:
        analysis = Analysis(Status.NOT_ASSESSABLE, source.frame_count, MODEL, reason)
        return write_loop(source, analysis, path.with_suffix(""), str(path))


def full_masks(summary, key_frame, rows, columns):
    """(rows, columns, findings)."""
    planes = np.zeros((rows, columns, len(summary.findings)), bool)
    for finding, mask in summary.masks(key_frame).items():
        planes[(*summary.scan_box.slices, summary.findings.index(finding))] = mask
    return planes


def validation_errors(path):
    """What dciodvfy calls an error. It cannot read a deflated file, so DCMTK inflates that."""
    if read_file_meta_info(path).TransferSyntaxUID.is_deflated:
        deflated, path = path, path.with_suffix(".inflated")
        subprocess.run([program("dcmconv"), "+te", deflated, path], check=True, timeout=60)
    result = subprocess.run([program("dciodvfy"), path], capture_output=True, timeout=60)
    lines = result.stderr.decode(errors="replace").splitlines()
    return {line for line in lines if "Error" in line or "Abort" in line}
