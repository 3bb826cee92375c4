"""The labelling page in Chromium, served by the real command."""

import subprocess
import sys

import httpx
import pytest
from playwright.sync_api import expect

from dicom_node.adapt.sheet import read_entries
from summarizer.training.examples import Labels
from tests.adapt.sites import write_sheet
from tests.support import wait_until


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    sheet = write_sheet(tmp_path_factory.mktemp("label") / "labels.csv", [])
    command = [sys.executable, "-m", "dicom_node", "adapt", "label", sheet]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield sheet, server.stdout.readline().split()[1]
        server.terminate()


@pytest.fixture
def sheet(served, pristine_export):
    files = [pristine_export / "0.dcm", pristine_export / "1.dcm", "<b>gone</b>.dcm"]
    return write_sheet(served[0], [{"file": file} for file in files])


@pytest.fixture
def opened(page, served, sheet):
    page.goto(served[1])
    expect(page.locator("h1")).to_have_text("Loop 1 of 3")
    page.wait_for_load_state()
    return page


def press(page, keys, then):
    for key in keys.split():
        page.keyboard.press(key)
    expect(page.locator("h1")).to_contain_text(then)
    page.wait_for_load_state()


def labels_in(sheet):
    return [entry.labels for entry in read_entries(sheet).values()]


def test_a_sheet_is_labelled_from_the_keyboard_alone(opened, served, sheet):
    page = opened
    expect(page.locator("#position")).to_have_attribute("max", "8")
    picture = "document.querySelector('canvas').toDataURL()"
    first = page.evaluate(picture)
    wait_until(lambda: page.evaluate(picture) != first)  # it plays
    assert page.locator("[aria-pressed=true]").count() == 0  # nothing is answered beforehand

    press(page, "1 2 r s B Enter", then="Loop 2")
    first_labels = Labels(True, True, 2, a_lines=False, b_lines=True, quality=4)
    assert labels_in(sheet) == [first_labels, Labels(), Labels()]
    press(page, "3 a n ArrowLeft", then="Loop 1")
    assert labels_in(sheet)[1] == Labels(lung=False)
    assert page.locator("[aria-pressed=true] kbd").all_inner_texts() == ["2", "S", "B", "R"]

    page.keyboard.press("r")
    expect(page.locator("#saved")).to_have_text("Saved")
    assert labels_in(sheet)[0].quality is None

    page.goto(served[1].partition("#")[0])  # comes back to the first without a label
    expect(page.locator("#problem")).to_contain_text("cannot be played")
    press(page, "Enter", then="2 of 3 loops are labelled")


def test_an_answer_that_was_not_saved_is_shown_and_kept_for_the_next_try(opened, sheet):
    good = sheet.read_text()
    sheet.write_text(good + "x.dcm,<i>9</i>\n")
    press(opened, "2 Enter", then="Loop 1")
    expect(opened.locator("#problem")).to_contain_text("line 5, column quality: '<i>9</i>'")

    header, *rows = good.splitlines()
    sheet.write_text("\n".join([header, "new.dcm,,1", *reversed(rows)]))  # edited meanwhile
    press(opened, "Enter", then="Loop 3 of 4")
    assert [labels.severity for labels in labels_in(sheet)] == [1, None, None, 2]


def test_nothing_is_shown_without_the_token_and_no_bad_answer_is_stored(served, sheet):
    url, _, token = served[1].partition("/#token=")
    assert url.startswith("http://127.0.0.1:")
    before = sheet.read_bytes()
    with httpx.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}) as client:
        loop = client.get("/").headers["location"]
        assert httpx.get(f"{url}{loop}/frames").status_code == 401
        assert client.patch(loop, json={"severity": 4}).status_code == 409
        assert client.patch(loop, json={"file": 1}).status_code == 422
        assert client.patch("/loops/0", json={"severity": 1}).status_code == 404
    assert sheet.read_bytes() == before
