"""A small hospital: simulated loops as its scanner would have sent them."""

import csv
import itertools

from typer.testing import CliRunner

from dicom_node.adapt.cohort import is_held_out
from dicom_node.cli import app
from dicom_node.reading import write_cine
from summarizer.simulator import simulate

SIZE = (150, 201)  # not whole bytes of a binary mask


def patient_ids(count, *, held_out):
    names = (f"mrn-{number}" for number in itertools.count(770_000))
    return list(itertools.islice((n for n in names if is_held_out(n) == held_out), count))


def lung(seed):
    return simulate(seed, seconds=0.6, frame_rate=15, size=SIZE, severity=seed % 4)


def write_loop(path, seed, patient, **attributes):
    attributes = {"PatientID": patient, "PatientName": f"Private^{seed}", **attributes}
    return write_cine(lung(seed), path, attributes=attributes)


def adapt(*words, exit_code=0):
    result = CliRunner().invoke(app, ["adapt", *map(str, words)], catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.output


def rows_of(sheet):
    with sheet.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def write_sheet(sheet, rows):
    columns = ["file", "quality", "severity", "a_lines", "b_lines", "not_lung", "patient"]
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return sheet
