import csv

import pytest

from dicom_node.adapt.sheet import add_loops, answer, read_entries
from summarizer.training.examples import Labels
from summarizer.training.sheets import SheetError
from tests.adapt.sites import rows_of

HEADER = "file,quality,severity,a_lines,b_lines,not_lung"
CLEAN = f"{HEADER}\na.dcm,4,2,0,1,\nb.dcm,,,,,1\nc.dcm,,,,,\n"


@pytest.fixture
def sheet(tmp_path):
    return tmp_path / "labels.csv"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace(",", ";").replace("\n", "\r\n"),
        CLEAN.replace("\n", "\n\n,,,,,\n"),
        "FILE;Quality;Severity;A-lines;B-Lines;Not lung\na.dcm;4,0; 2;n;YES\nb.dcm;;0;;;Y\nc.dcm",
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(sheet, text):
    sheet.write_bytes(text.encode())
    assert {path: entry.labels for path, entry in read_entries(sheet).items()} == {
        sheet.parent / "a.dcm": Labels(True, True, 2, a_lines=False, b_lines=True, quality=4),
        sheet.parent / "b.dcm": Labels(lung=False),
        sheet.parent / "c.dcm": Labels(),
    }


@pytest.mark.parametrize(
    ("row", "named"),
    [
        ("d.dcm,6,,,,", "line 5, column quality: '6'"),
        ("d.dcm,,1.5,,,", "line 5, column severity: '1.5'"),
        ("d.dcm,,,maybe,,", "line 5, column a_lines: 'maybe'"),
        ("d.dcm,,2,,,1", "line 5, column not_lung.*findings too"),
        (",3,,,,", "line 5, column file"),
        ("./a.dcm,,,,,", "line 5, column file.*line 2 has this loop too"),
    ],
)
def test_a_bad_cell_is_named_and_the_sheet_is_left_alone(sheet, row, named):
    sheet.write_text(CLEAN + row)
    with pytest.raises(SheetError, match=named):
        add_loops(sheet, [sheet.parent / "e.dcm"])
    assert sheet.read_text() == CLEAN + row


def test_a_misspelt_label_column_is_not_taken_for_no_labels(sheet):
    sheet.write_text(CLEAN.replace("severity", "severty"))
    with pytest.raises(SheetError, match="severity"):
        read_entries(sheet)


def test_rewriting_keeps_what_people_typed_and_makes_no_formula_of_it(sheet):
    sheet.write_text(f"{HEADER},patient,Reader,=x\n=1+1.dcm,5,,,,,-7,@Zoë,+1\n", encoding="utf-8")
    sheet.chmod(0o660)
    [before] = read_entries(sheet).values()
    add_loops(sheet, [sheet.parent / "x;=2+2.dcm", before.path])
    answer(sheet, before.path, {"severity": "3"})

    after, added = read_entries(sheet).values()
    assert (after.path, after.patient) == (before.path, before.patient)
    assert (after.labels.quality, after.labels.severity) == (5, 3)
    assert added.path.name == "x;=2+2.dcm"
    assert rows_of(sheet)[0]["reader"] == "'@Zoë"
    assert sheet.stat().st_mode & 0o777 == 0o660
    for delimiter in ",;":
        lines = csv.reader(sheet.read_text("utf-8").splitlines(), delimiter=delimiter)
        assert not [cell for line in lines for cell in line if cell.startswith(tuple("=+-@"))]


def test_notes_under_no_heading_are_kept(sheet):
    sheet.write_text(f"{HEADER},,\na.dcm,,2,,,,ask again,\n")
    add_loops(sheet, [sheet.parent / "b.dcm"])
    assert "ask again" in rows_of(sheet)[0].values()
