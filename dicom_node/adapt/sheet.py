"""The label sheet: one row a loop, filled in on the labelling page or in a spreadsheet."""

import csv
import os
import shutil
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

from summarizer.training.examples import Labels
from summarizer.training.sheets import Row, read_sheet

LABEL_COLUMNS = ("quality", "severity", "a_lines", "b_lines", "not_lung")
_COLUMNS = ("file", *LABEL_COLUMNS, "patient", "comment")
_FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass(frozen=True)
class Entry:
    path: Path
    labels: Labels
    row: Row

    @property
    def is_labelled(self) -> bool:
        return self.labels.lung is not None

    @property
    def patient(self) -> str:
        return self.row.text("patient").removeprefix("'").casefold()


def read_entries(sheet: Path) -> dict[Path, Entry]:
    """By file, in the sheet's order. A relative path starts at the sheet's folder."""
    entries: dict[Path, Entry] = {}
    for row in read_sheet(sheet, ("file", *LABEL_COLUMNS)):
        if not row.text("file"):
            raise row.error("file", "give the loop's path, or delete the row")
        path = (sheet.parent / row.text("file")).resolve()
        if path in entries:
            raise row.error("file", f"line {entries[path].row.line} has this loop too: keep one")
        entries[path] = Entry(path, labels_of(row), row)
    return entries


def labels_of(row: Row) -> Labels:
    """Any answer but "not lung" says that it is lung."""
    quality, severity = row.number("quality", 1, 5), row.number("severity", 0, 3)
    a_lines, b_lines, not_lung = map(row.flag, ("a_lines", "b_lines", "not_lung"))
    if not_lung:
        if severity or a_lines or b_lines:
            raise row.error("not_lung", "this row has lung findings too: clear one or the other")
        return Labels(lung=False)
    if {quality, severity, a_lines, b_lines, not_lung} == {None}:
        return Labels()
    abnormal = None if severity is None else severity > 0
    return Labels(True, abnormal, severity, a_lines, b_lines, quality)


def fits_in_a_cell(path: Path) -> bool:
    """Whether the path would be read back as it was written."""
    name = str(path)
    return name == name.strip() and not {"Cc", "Cs"} & set(map(unicodedata.category, name))


def add_loops(sheet: Path, paths: Iterable[Path]) -> None:
    entries = read_entries(sheet) if sheet.exists() else {}
    added = [{"file": str(path)} for path in paths if path not in entries]
    _write(sheet, [*map(_cells, entries.values()), *added])


def answer(sheet: Path, path: Path, cells: Mapping[str, str]) -> None:
    """Reads the sheet afresh, so that what was saved to it meanwhile stays."""
    entries = read_entries(sheet)
    rows = {each: _cells(entry) for each, entry in entries.items()}
    rows[path] |= cells
    labels_of(Row(sheet, entries[path].row.line, rows[path]))  # never write what cannot be read
    _write(sheet, list(rows.values()))


def _cells(entry: Entry) -> dict[str, str]:
    file = entry.row.text("file")
    return entry.row.cells | {"file": f"./{file}" if file.startswith(_FORMULA_STARTS) else file}


def _write(sheet: Path, rows: Sequence[Mapping[str, str]]) -> None:
    """Whole or not at all, with the user's own columns kept."""
    sheet = sheet.resolve()
    columns = list(dict.fromkeys([*_COLUMNS, *(name for row in rows for name in row)]))
    table = [columns, *([row.get(name, "") for name in columns] for row in rows)]
    with NamedTemporaryFile(
        "w", encoding="utf-8", newline="", dir=sheet.parent, prefix=".", delete=False
    ) as draft:
        # Quoted, or a spreadsheet that splits at semicolons could start a cell inside a name.
        csv.writer(draft, quoting=csv.QUOTE_ALL).writerows(map(_as_text, line) for line in table)
        draft.flush()
        os.fsync(draft.fileno())
    if sheet.exists():
        shutil.copymode(sheet, draft.name)
    Path(draft.name).replace(sheet)


def _as_text(cell: str) -> str:
    return f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell
