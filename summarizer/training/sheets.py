"""Reads CSV files as spreadsheets save them, and names the cell that is wrong."""

import csv
from dataclasses import dataclass
from pathlib import Path

from summarizer.training.errors import TrainingError

_WORDS = {"yes": 1, "y": 1, "true": 1, "no": 0, "n": 0, "false": 0}


class SheetError(TrainingError):
    pass


@dataclass(frozen=True)
class Row:
    path: Path
    line: int
    cells: dict[str, str]

    def text(self, column: str) -> str:
        return self.cells.get(column, "")

    def number(self, column: str, low: int, high: int) -> int | None:
        """A whole number, or None for an empty cell."""
        if not (cell := self.text(column)):
            return None
        whole, _, fraction = cell.replace(",", ".").partition(".")
        if whole.isdecimal() and fraction in ("", "0", "00") and low <= int(whole) <= high:
            return int(whole)
        raise self.error(column, f"write a whole number from {low} to {high}, or leave it empty")

    def flag(self, column: str) -> bool | None:
        word = _WORDS.get(self.text(column).lower())
        value = self.number(column, 0, 1) if word is None else word
        return None if value is None else bool(value)

    def error(self, column: str, fix: str) -> SheetError:
        cell = self.text(column)
        return SheetError(f"{self.path}, line {self.line}, column {column}: {cell!r}: {fix}")


def read_sheet(path: Path, required: tuple[str, ...]) -> list[Row]:
    """The rows under the first line that names the `required` columns, without the empty ones."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
    except UnicodeDecodeError:
        raise SheetError(f"{path} is not UTF-8 text: save it as 'CSV UTF-8'") from None
    for start, line in enumerate(lines):
        for delimiter in ",;\t":
            names = [_column_name(cell) for cell in next(csv.reader([line], delimiter=delimiter))]
            if set(required) <= set(names):
                return _rows(path, lines, start + 1, names, delimiter)
    raise SheetError(f"{path} has no header line with the columns {', '.join(required)}")


def _column_name(cell: str) -> str:
    return cell.strip().lower().replace("-", "_").replace(" ", "_")


def _rows(path: Path, lines: list[str], start: int, names: list[str], delimiter: str) -> list[Row]:
    names = [name or f"column_{number}" for number, name in enumerate(names, 1)]
    if twice := {name for name in names if names.count(name) > 1}:
        raise SheetError(f"{path}, line {start}: there are two columns named {min(twice)}")
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = []
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            if any(cells[len(names) :]):
                raise csv.Error("more cells than the header has; put text with commas in quotes")
            if any(cells):
                named = dict(zip(names, cells, strict=False))
                rows.append(Row(path, start + reader.line_num, named))
    except csv.Error as error:
        raise SheetError(f"{path}, line {start + reader.line_num}: {error}") from None
    return rows
