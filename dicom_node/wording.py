"""Times and jobs as people read them, for the console and the command line."""

import time
from datetime import datetime

from dicom_node.jobs.records import UNFINISHED, Job, JobState
from sr_writer.wording import VERDICTS
from summarizer.results import Verdict


def moment(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp):%Y-%m-%d %H:%M:%S}"


def ago(timestamp: float | None) -> str:
    if timestamp is None:
        return "–"
    seconds = max(time.time() - timestamp, 0)
    for unit, length in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit} ago"
    return f"{seconds:.0f} s ago"


def outcome(job: Job) -> str:
    """What became of a job, in a phrase."""
    if job.state in UNFINISHED:
        return ""
    if job.reason:  # first: a job that was set aside may still have an earlier run's verdict
        return f"{'Failed' if job.state == JobState.SET_ASIDE else 'No score'}: {job.reason}"
    if job.verdict:
        return VERDICTS[Verdict(job.verdict)]
    return "Exam report" if job.is_exam else ""
