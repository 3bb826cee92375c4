"""Content items of a structured report, and the TID 1500 document around them."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pydicom import Dataset, dcmread
from pydicom.sr.coding import Code

from sr_writer import wording
from sr_writer.dicom import codes
from sr_writer.dicom.encoding import Attributes
from sr_writer.dicom.instances import Family, Instance, by_study_and_series
from sr_writer.identity import PRODUCT, derived_uid
from summarizer.loop import Box

CONTAINS, CONTEXT, MODIFIER = "CONTAINS", "HAS OBS CONTEXT", "HAS CONCEPT MOD"


def _item(value_type: str, name: Code, relation: str, value: Attributes) -> dict[str, Any]:
    return {
        "RelationshipType": relation,
        "ValueType": value_type,
        "ConceptNameCodeSequence": codes.sequence(name),
        **value,
    }


def text(name: Code, value: str, relation: str = CONTAINS) -> Attributes:
    return _item("TEXT", name, relation, {"TextValue": value})


def code(name: Code, value: Code, relation: str = CONTAINS) -> Attributes:
    return _item("CODE", name, relation, {"ConceptCodeSequence": codes.sequence(value)})


def number(name: Code, value: float, unit: Code) -> Attributes:
    measured = {
        "NumericValue": f"{round(float(value), 4):g}",
        "MeasurementUnitsCodeSequence": codes.sequence(unit),
    }
    return _item("NUM", name, CONTAINS, {"MeasuredValueSequence": [measured]})


def image(name: Code, instance: Instance, frames: Sequence[int] = ()) -> Attributes:
    return _item("IMAGE", name, CONTAINS, {"ReferencedSOPSequence": [instance.reference(frames)]})


def rectangle(name: Code, box: Box, instance: Instance, frame: int) -> Attributes:
    left, top, right, bottom = box.left, box.top, box.right, box.bottom
    picture = {**image(codes.SOURCE_IMAGE, instance, [frame]), "RelationshipType": "SELECTED FROM"}
    outline = {
        "GraphicType": "POLYLINE",
        "GraphicData": [left, top, right, top, right, bottom, left, bottom, left, top],
        "ContentSequence": [picture],
    }
    return _item("SCOORD", name, CONTAINS, outline)


def container(name: Code, children: Iterable[Attributes]) -> dict[str, Any]:
    value = {"ContinuityOfContent": "SEPARATE", "ContentSequence": list(children)}
    return _item("CONTAINER", name, CONTAINS, value)


def group(family: Family, title: str, children: Iterable[Attributes], key: str = "") -> Attributes:
    """A measurement group (TID 1501). `key` tells apart groups of one title."""
    uid = derived_uid(family.seed, "group", title, key)
    tracking = text(codes.TRACKING_IDENTIFIER, title, CONTEXT), _uid(codes.TRACKING_UID, uid)
    return container(codes.MEASUREMENT_GROUP, [*tracking, *children])


def document(
    family: Family,
    kind: str,
    conclusions: Iterable[Attributes],
    groups: Sequence[Attributes],
    evidence: Iterable[Instance],
    predecessor: Instance | None,
) -> Attributes:
    """A report that opens with its conclusions; TID 1500 leaves the order of its rows free."""
    algorithm = [
        text(codes.ALGORITHM_NAME, PRODUCT, MODIFIER),
        text(codes.ALGORITHM_VERSION, family.model, MODIFIER),
    ]
    caveats = [
        text(codes.NOT_ASSESSED, wording.NOT_ASSESSED),
        text(codes.COMMENT, wording.DISCLAIMER),
    ]
    root = container(
        codes.ULTRASOUND_REPORT,
        [
            container(codes.QUALITATIVE_EVALUATIONS, [*conclusions, *caveats]),
            code(codes.LANGUAGE, codes.ENGLISH, MODIFIER),
            code(codes.PROCEDURE_REPORTED, codes.ULTRASONOGRAPHY, MODIFIER),
            code(codes.OBSERVER_TYPE, codes.DEVICE, CONTEXT),
            _uid(codes.DEVICE_UID, family.device_uid),
            text(codes.DEVICE_NAME, PRODUCT, CONTEXT),
            container(codes.IMAGING_MEASUREMENTS, [*algorithm, *groups]),
        ],
    )
    del root["RelationshipType"]
    if predecessor and predecessor != family.instance(kind):
        root["PredecessorDocumentsSequence"] = by_study_and_series([predecessor])
    return {
        **family.header(kind),
        **root,
        "ContentTemplateSequence": [{"MappingResource": "DCMR", "TemplateIdentifier": "1500"}],
        "CompletionFlag": "COMPLETE",
        "VerificationFlag": "UNVERIFIED",
        "PreliminaryFlag": "PRELIMINARY",
        "ReferencedPerformedProcedureStepSequence": [],
        "PerformedProcedureCodeSequence": [],
        "CurrentRequestedProcedureEvidenceSequence": by_study_and_series(evidence),
    }


def earlier_report(path: Path | None) -> Instance | None:
    return Instance.of(dcmread(path)) if path else None


def children(parent: Dataset, name: Code) -> list[Dataset]:
    """Reads back: the items of this name directly under `parent`."""
    return [
        child
        for child in parent.ContentSequence
        if child.ConceptNameCodeSequence[0].CodeValue == name.value
    ]


def _uid(name: Code, uid: str) -> Attributes:
    return _item("UIDREF", name, CONTEXT, {"UID": uid})
