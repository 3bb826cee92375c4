import json
import signal
import subprocess
import sys

import cv2
import pydicom
from playwright.sync_api import expect


def test_the_demo_shows_its_results_in_files_and_in_the_console(tmp_path, page):
    out = tmp_path / "demo"
    out.mkdir()
    (out / "summary.dcm").write_text("left by an earlier run")
    command = [sys.executable, "-m", "dicom_node", "demo", "--console"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as demo:
        try:
            link = next(line.split()[-1] for line in demo.stdout if "#token=" in line)
            page.goto(link)
            page.wait_for_selector("#player[data-ready]")
            expect(page.locator("#deliveries .badge")).to_have_text(["delivered"] * 5)
            demo.send_signal(signal.SIGINT)
            assert demo.wait(60) == 0
        finally:
            demo.kill()

    result = json.loads((out / "result.json").read_text())
    objects = {path.stem: pydicom.dcmread(path) for path in out.glob("*.dcm")}
    assert set(objects) == {"original", "summary", "overlay", "seg", "report"}
    assert len({each.StudyInstanceUID for each in objects.values()}) == 1
    assert objects["summary"].NumberOfFrames == len(result["key_frames"])
    assert cv2.imread(out / "key-frames.jpg").std() > 10
