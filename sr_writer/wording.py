"""What people read, worded once for the reports and the pictures."""

from collections.abc import Collection

from summarizer.results import Finding, Verdict

VERDICTS = {
    Verdict.NORMAL: "No B-line pattern or consolidation detected",
    Verdict.ABNORMAL: "Abnormal lung pattern",
    Verdict.INDETERMINATE: "Indeterminate",
}
NOT_ASSESSED = "pneumothorax, lung sliding, pleural effusion"
NOT_ASSESSED_LINE = f"Not assessed: {NOT_ASSESSED}."
DISCLAIMER = "Research software, not a medical device. Unverified, preliminary result."


def percent(probability: float) -> str:
    """Never 0% or 100%: no model is that sure."""
    if probability < 0.01:
        return "under 1%"
    return "over 99%" if probability > 0.99 else f"{probability:.0%}"


def score_line(severity: float, abnormal: float) -> str:
    return f"Soldati score {severity:.1f} of 3, abnormality probability {percent(abnormal)}"


def not_outlined(drawn: Collection[Finding]) -> str:
    """Said outright, so that a missing outline is not taken for a missing finding."""
    return ", ".join(finding.value for finding in Finding if finding not in drawn)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
