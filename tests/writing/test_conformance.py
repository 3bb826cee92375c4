"""Holds docs/conformance.md to what the code does."""

import re
from pathlib import Path

import pytest
from pydicom import dcmread
from pydicom.sr.codedict import codes as standard
from pydicom.sr.coding import Code
from pydicom.uid import UID

from dicom_node.network.protocol.link import MAX_PDU_SIZE
from dicom_node.network.receiving import admission, session
from dicom_node.network.sending.outcomes import from_status
from sr_writer import identity
from sr_writer.dicom import codes, inherited
from sr_writer.exam import write_exam
from sr_writer.zones import DEFAULT_ZONES, find_zone
from summarizer.results import Finding
from tests.writing.examples import noise_loop, write_results

STATEMENT = (Path(__file__).parents[2] / "docs" / "conformance.md").read_text()
CODES = [
    *(code for code in vars(codes).values() if isinstance(code, Code)),
    *codes.VERDICTS.values(),
    *codes.SEGMENTS.values(),
]


def section(title):
    return re.search(rf"^#+ {title}\n(.*?)(?=^#|\Z)", STATEMENT, re.M | re.S)[1]


def table(title):
    rows = [line for line in section(title).splitlines() if line.startswith("|")]
    return [[cell.strip(" `") for cell in row.split("|")[1:-1]] for row in rows[2:]]


def tree(item):
    """A line for each content item; an item like the one before it is left out."""
    name = item.ConceptNameCodeSequence[0]
    lines = [
        f"{item.ValueType} {name.CodeMeaning} ({name.CodeValue}, {name.CodingSchemeDesignator})"
    ]
    branches = [tree(child) for child in item.get("ContentSequence", [])]
    for before, branch in zip([None, *branches], branches, strict=False):
        lines += [f"  {line}" for line in branch if branch != before]
    return lines


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("conformance")
    first, second = (noise_loop(folder / f"{zone}.dcm", ViewName=zone) for zone in ("R1", "L1"))
    files, _ = write_results(first, findings=(Finding.B_LINES,))
    write_results(second)
    files |= write_exam([first.with_suffix(""), second.with_suffix("")], folder)
    return {kind: dcmread(path) for kind, path in files.items()}


def test_objects(results):
    rows = {row[0]: row[1:] for row in table("Objects")}
    assert rows.keys() == identity.RESULT_CLASSES.keys()
    for kind, (description, sop_class, syntax) in rows.items():
        result = results[kind]
        assert result.SeriesDescription.startswith(f"{description}, ")
        assert sop_class == f"{result.SOPClassUID.name}, {result.SOPClassUID}"
        written = result.file_meta.TransferSyntaxUID.name
        assert syntax == ("the source's" if kind == "summary" else written)


@pytest.mark.parametrize(
    ("title", "kind"), [("Loop report", "report"), ("Exam report", "exam_report")]
)
def test_trees(results, title, kind):
    assert section(title).split("```")[1].splitlines()[1:] == tree(results[kind])


def test_private_codes_are_all_declared():
    private = {
        (code.value, code.meaning) for code in CODES if code.scheme_designator == codes.PRIVATE
    }
    assert {(value, meaning) for value, meaning, _ in table("Private codes")} == private
    assert codes.PRIVATE_SCHEME["CodingSchemeUID"] in section("Private codes")


@pytest.mark.parametrize("scheme", ["DCM", "SCT", "LN"])
def test_standard_codes_mean_what_we_say(scheme):
    def letters(meaning):
        return re.sub(r"\(.*\)|[^a-z]", "", meaning.lower())

    known = getattr(standard, scheme).concepts.values()
    meanings = {(code.value, letters(code.meaning)) for code in known}
    ours = {
        (code.value, letters(code.meaning)) for code in CODES if code.scheme_designator == scheme
    }
    assert ours - meanings == set()


def test_identification_and_sources_of_zones():
    for fact in (identity.IMPLEMENTATION_CLASS_UID, identity.IMPLEMENTATION_VERSION_NAME):
        assert f"`{fact}`" in section("Associations")
    assert f"{MAX_PDU_SIZE:,} bytes" in section("Associations")
    assert ", ".join(inherited.LABEL_KEYWORDS) in " ".join(section("Lung zones").split())
    for _, label, zone in table("Lung zones"):
        assert find_zone([label], DEFAULT_ZONES) == zone


def test_services():
    for _, sop_class, provides, _ in table("Services"):
        if re.fullmatch("[0-9.]+", sop_class):
            assert admission.stores(UID(sop_class)) == (provides == "stores")


def test_statuses():
    sent = {value for name, value in vars(session).items() if re.fullmatch("_[A-Z_]+", name)}
    for status, _ in table("Statuses that the node sends"):
        assert int(status, 16) in sent
    for statuses, outcome in table("Statuses that the node reads"):
        for status in statuses.replace("x", "1").split(", "):
            assert outcome.startswith(from_status(Path(), int(status, 16)).state)
