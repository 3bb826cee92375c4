"""Every coded concept that the results use. Private ones are those that no standard has."""

from functools import cache

from pydicom.sr.coding import Code

from sr_writer import wording
from sr_writer.dicom.encoding import encode_items
from sr_writer.identity import PRODUCT, derived_uid
from summarizer.results import Finding, Verdict

PRIVATE = "99LUSNODE"
PRIVATE_SCHEME = {
    "CodingSchemeDesignator": PRIVATE,
    "CodingSchemeUID": derived_uid("coding scheme"),
    "CodingSchemeName": "lusnode lung ultrasound concepts",
    "CodingSchemeVersion": "1",
    "CodingSchemeResponsibleOrganization": PRODUCT,
}

# Not "Imaging Measurement Report": OHIF shows no text of a report that has that title.
ULTRASOUND_REPORT = Code("25061-3", "LN", "Ultrasound Report")
LANGUAGE = Code("121049", "DCM", "Language of Content Item and Descendants")
ENGLISH = Code("en", "RFC5646", "English")
OBSERVER_TYPE = Code("121005", "DCM", "Observer Type")
DEVICE = Code("121007", "DCM", "Device")
DEVICE_UID = Code("121012", "DCM", "Device Observer UID")
DEVICE_NAME = Code("121013", "DCM", "Device Observer Name")
PROCEDURE_REPORTED = Code("121058", "DCM", "Procedure reported")
ULTRASONOGRAPHY = Code("16310003", "SCT", "Diagnostic ultrasonography")
QUALITATIVE_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
CONCLUSION = Code("121077", "DCM", "Conclusion")
COMMENT = Code("121106", "DCM", "Comment")
IMAGING_MEASUREMENTS = Code("126010", "DCM", "Imaging Measurements")
MEASUREMENT_GROUP = Code("125007", "DCM", "Measurement Group")
TRACKING_IDENTIFIER = Code("112039", "DCM", "Tracking Identifier")
TRACKING_UID = Code("112040", "DCM", "Tracking Unique Identifier")
FINDING_SITE = Code("363698007", "SCT", "Finding Site")
LUNG = Code("39607008", "SCT", "Lung")
ALGORITHM_NAME = Code("111001", "DCM", "Algorithm Name")
ALGORITHM_VERSION = Code("111003", "DCM", "Algorithm Version")
ARTIFICIAL_INTELLIGENCE = Code("123110", "DCM", "Artificial Intelligence")
IMAGE_QUALITY = Code("111029", "DCM", "Image Quality Rating")
SOURCE_OF_MEASUREMENT = Code("121112", "DCM", "Source of Measurement")
BEST_ILLUSTRATION = Code("121080", "DCM", "Best illustration of finding")
SEGMENTATION_RESULT = Code("128182", "DCM", "Segmentation Result")
SOURCE_IMAGE = Code("121322", "DCM", "Source image for image processing operation")
SEGMENTATION = Code("113076", "DCM", "Segmentation")
PROCESSING_EQUIPMENT = Code("109102", "DCM", "Processing Equipment")
FRAME_EXTRACTING_EQUIPMENT = Code("109105", "DCM", "Frame Extracting Equipment")
IMAGING_FINDING = Code("365853002", "SCT", "Imaging finding")

PROBABILITY_UNIT = Code("{0:1}", "UCUM", "range: 0:1")
SEVERITY_UNIT = Code("{0:3}", "UCUM", "range: 0:3")
QUALITY_UNIT = Code("{1:5}", "UCUM", "range: 1:5")
LINES_UNIT = Code("{lines}", "UCUM", "lines")  # with the plain unit "1", OHIF shows three as "3 1"
ZONES_UNIT = Code("{zones}", "UCUM", "zones")
POINTS_UNIT = Code("{points}", "UCUM", "points")

VERDICT = Code("VERDICT", PRIVATE, "Verdict")
NO_PATTERN = Code("NO_PATTERN", PRIVATE, wording.VERDICTS[Verdict.NORMAL])
UNASSESSABLE = Code("UNASSESSABLE", PRIVATE, "Could not be assessed")
REASON = Code("REASON", PRIVATE, "Reason")
FINDINGS = Code("FINDINGS", PRIVATE, "Findings")
NOT_ASSESSED = Code("NOT_ASSESSED", PRIVATE, "Not assessed")
NOT_OUTLINED = Code("NOT_OUTLINED", PRIVATE, "Not outlined by this model")
LOOP = Code("LOOP", PRIVATE, "Source")
LABEL = Code("LABEL", PRIVATE, "Scanner's label")
KEY_FRAMES = Code("KEY_FRAMES", PRIVATE, "Key frames")
SEVERITY = Code("SOLDATI", PRIVATE, "Expected lung score (Soldati 2020)")
P_ABNORMAL = Code("P_ABNORMAL", PRIVATE, "Probability of abnormality")
P_A_LINES = Code("P_A_LINES", PRIVATE, "Probability of A-lines")
P_B_LINES = Code("P_B_LINES", PRIVATE, "Probability of B-lines")
B_LINE_COUNT = Code("B_LINE_COUNT", PRIVATE, "Most B-lines in one rib space")
ZONE = Code("ZONE", PRIVATE, "Lung zone")
TOTAL = Code("TOTAL", PRIVATE, "Sum of zone scores (Soldati 2020)")
ZONES_COVERED = Code("ZONES_COVERED", PRIVATE, "Zones covered")

VERDICTS = {
    Verdict.NORMAL: NO_PATTERN,  # not SNOMED's "Normal": a pneumothorax would get this verdict
    Verdict.ABNORMAL: Code("263654008", "SCT", "Abnormal"),
    Verdict.INDETERMINATE: Code("371934000", "SCT", "Normality Undetermined"),
}
SEGMENTS = {finding: Code(finding.name, PRIVATE, finding.value) for finding in Finding}


@cache
def sequence(code: Code) -> bytes:
    item = {
        "CodeValue": code.value,
        "CodingSchemeDesignator": code.scheme_designator,
        "CodeMeaning": code.meaning,
    }
    return encode_items([item])
