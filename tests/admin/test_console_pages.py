import re

import cv2
import h5py
import numpy as np
import pytest
from playwright.sync_api import expect

from dicom_node.jobs import DeliveryState, JobState
from sr_writer.drawing import COLOURS
from summarizer.results import Finding
from tests.support import make_object
from tests.writing.examples import NORMAL, full_masks

COUNT_PIXELS = """(canvas, [b, g, r]) => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const near = (at, value) => Math.abs(data[at] - value) < 25;
  return data.filter((_, at) => at % 4 == 0 && near(at, r) && near(at + 1, g) && near(at + 2, b))
    .length;
}"""


@pytest.fixture
def visit(site, page):
    """Opens a page through its sign-in link, and fails the test on any error in the browser."""
    errors = []
    page.on("pageerror", errors.append)
    page.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
    page.on("request", lambda each: each.url.startswith(site.url) or errors.append(each.url))

    def visit(path):
        page.goto(f"{site.url}{path}#token={site.token}")
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        return page

    yield visit
    assert not errors


def test_signing_in_leads_to_the_page_that_was_asked_for(site, page):
    page.goto(f"{site.url}/jobs")
    page.get_by_label("Token").fill("wrong")
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("alert")).to_have_text("That is not the token.")
    page.get_by_label("Token").fill(site.token)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("heading", name="Jobs")).to_be_visible()


def test_failures_show_their_causes_and_can_be_retried(site, visit):
    crashed, refused = site.receive(), site.receive()
    site.set_aside(crashed, "the analysis ran out of memory")
    site.settle(refused, DeliveryState.REFUSED, "status A900")
    site.cut_off("pacs", "connection refused")
    page = visit("/")
    expect(page.locator("#destinations")).to_contain_text("down connection refused")
    for cause in ("out of memory", "status A900"):
        page.goto(site.url)
        page.locator("#failures tr", has_text=cause).get_by_role("button", name="Retry").click()
        expect(page.get_by_role("status")).to_contain_text("Trying")
    assert site.store.job(crashed.id).state == JobState.QUEUED
    assert site.store.deliveries(refused.id)[0].state == DeliveryState.WAITING


def test_the_player_plays_and_switches_score_and_masks(site, visit):
    job = site.receive(size=(480, 640))
    site.analyse(job, scores=NORMAL)
    page = visit(f"/jobs/{job.id}")
    page.wait_for_selector("#player[data-ready]")
    expect(page.locator("h1")).to_have_text("No B-line pattern or consolidation detected")
    expect(page.get_by_text("Not assessed: pneumothorax")).to_be_visible()
    expect(page.locator("#key-frames")).to_have_text("5 key frames: 3–5, 10–11")
    expect(page.locator("#frame-number")).to_have_text("Source frame 11 of 12")
    assert len(page.locator("#chart polyline").get_attribute("points").split()) == 12

    def drawn():
        canvas = page.locator("canvas")
        return {each for each in Finding if canvas.evaluate(COUNT_PIXELS, list(COLOURS[each]))}

    assert drawn() == set(Finding) - {Finding.B_LINES}
    page.get_by_label("A-lines").uncheck()
    assert drawn() == {Finding.PLEURAL_LINE, Finding.CONSOLIDATION}
    page.get_by_label("Masks").uncheck()
    assert not drawn()
    page.get_by_label("Masks").check()
    page.get_by_label("Key frame", exact=True).fill("1")
    expect(page.locator("#frame-number")).to_have_text("Source frame 4 of 12")
    assert not drawn()

    expect(page.locator("#frame-score")).to_contain_text("Frame score 0.1 of 3")
    page.get_by_label("Score", exact=True).uncheck()
    expect(page.locator("#frame-score")).to_be_hidden()

    page.evaluate("""() => {
      const label = document.getElementById("frame-number");
      window.seen = [];
      new MutationObserver(() => seen.push(label.value)).observe(label, { childList: true });
    }""")
    page.get_by_role("button", name="Play").click()
    page.wait_for_function("() => seen.length >= 5")
    assert [int(text.split()[2]) for text in page.evaluate("seen")[:5]] == [5, 10, 11, 3, 4]


def test_a_loops_objects_and_latents_download(site, visit):
    job = site.receive()
    site.analyse(job)
    page = visit(f"/jobs/{job.id}")
    page.wait_for_function("() => document.querySelector('img.picture').naturalWidth > 0")
    results = site.store.spool.results(site.store.job(job.id))
    for name in ("summary.dcm", "overlay.dcm", "seg.dcm", "report.dcm", "latents.h5"):
        with page.expect_download() as download:
            page.get_by_role("link", name=name).click()
        assert download.value.path().read_bytes() == (results / name).read_bytes()
    with h5py.File(download.value.path()) as latents:
        assert latents["classifier"].shape == (12, 8)


def test_an_exam_shows_its_picture_page(site, visit):
    loops = [site.receive(SeriesDescription=zone) for zone in ("R1", "L1")]
    for loop in loops:
        site.analyse(loop)
    page = visit(f"/jobs/{site.report_exam(loops).id}")
    page.wait_for_function("() => document.querySelector('img.picture').naturalWidth > 0")
    expect(page.locator("#source")).to_contain_text("Example^Patient")
    expect(page.get_by_role("link", name="exam_report.dcm")).to_be_visible()


def test_a_loop_that_is_analysed_again_keeps_its_results_meanwhile(site, visit):
    job = site.receive()
    site.analyse(job)
    page = visit(f"/jobs/{job.id}")
    page.get_by_role("button", name="Analyse again").click()
    expect(page.locator("h1 + .badge")).to_have_text("queued")
    expect(page.locator("h1")).to_have_text("Abnormal lung pattern")


def test_header_text_stays_text(site, visit):
    markup = "<img src=x onerror=alert(1)>{{7*7}}"
    job = site.receive(sender="<b>'\"</b>", PatientName=markup, SeriesDescription="肺 Lunge ü")
    site.analyse(job)
    page = visit(f"/jobs/{job.id}")
    for text in (markup, "肺 Lunge ü", job.sender):
        expect(page.locator("#source")).to_contain_text(text)
    expect(page.locator("#source img, #source b")).to_have_count(0)


def test_outlines_are_those_of_the_masks_on_their_own_frames(site):
    job = site.receive()
    summary = site.analyse(job)
    outlines = site.admin.get(f"/jobs/{job.id}/outlines.json").json()
    for position, key_frame in enumerate(summary.key_frames):
        masks = full_masks(summary, key_frame, 101, 123)
        for plane, finding in enumerate(summary.findings):
            filled = np.zeros((101, 123), np.uint8)
            for part in re.findall(r"M([\d ]+)Z", outlines.get(str(position), {}).get(finding, "")):
                cv2.fillPoly(filled, [np.array(part.split(), np.int32).reshape(-1, 2)], 1)
            assert (filled == masks[..., plane]).all()


def test_every_kind_of_job_has_a_page(site, tmp_path):
    (tmp_path / "junk").write_bytes(b"not DICOM")
    still = site.receive(make_object(tmp_path / "still.dcm"))
    junk, queued = site.receive(tmp_path / "junk"), site.receive()
    site.analyse(still)
    site.analyse(junk)
    assert "No score: it is" in site.admin.get(f"/jobs/{still.id}").text
    assert "No score: not a DICOM file" in site.admin.get(f"/jobs/{junk.id}").text
    assert "queued" in site.admin.get(f"/jobs/{queued.id}").text
    assert site.admin.post(f"/jobs/{queued.id}/reanalyse").status_code == 409
    site.admin.post(f"/jobs/{junk.id}/dismiss")
    assert not site.store.job(junk.id).needs_attention


def test_the_list_pages_through_every_job_once(site, tmp_path):
    still = make_object(tmp_path / "still.dcm")
    received = [site.receive(still).id for _ in range(60)]
    pages = [site.admin.get("/jobs", params={"state": "queued", "page": n}).text for n in (1, 2)]
    assert re.findall(r'href="/jobs/(\w+)"', "".join(pages)) == received[::-1]
    assert ["Older" in page for page in pages] == [True, False]
