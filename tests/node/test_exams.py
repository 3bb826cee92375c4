"""When an exam's report is due, and which loops it covers."""

import itertools

import pytest

from dicom_node.jobs import exams, lifecycle
from dicom_node.spool import Outcome
from tests.support import make_object

QUIET, BUSY = -1, 600  # quiet times that are already over, and far from over


@pytest.fixture
def relay(make_relay, database):
    return make_relay(**database)


@pytest.fixture
def arrive(relay, tmp_path):
    numbers = itertools.count()

    def arrive(status, quiet_seconds, exam_key="a", **attributes):
        path = make_object(tmp_path / f"{next(numbers)}.dcm", **attributes)
        job = relay.finish(relay.receive(path), status, exam_key=exam_key)
        with relay.store.engine.begin() as db:
            exams.schedule(db, job, quiet_seconds)
        return job

    return arrive


def due(relay):
    with relay.store.engine.connect() as db:
        return [run[:2] for run in lifecycle.due_runs(db, 100) if run[0].startswith("exam")]


def test_it_takes_two_analysed_loops_of_one_exam_and_a_quiet_time(relay, arrive):
    arrive("analysed", QUIET)
    arrive("analysed", QUIET, exam_key="b")
    for status in ("not_lung", "not_assessable"):
        arrive(status, QUIET)
    assert due(relay) == []
    arrive("analysed", QUIET)
    assert len(due(relay)) == 1
    arrive("not_a_loop", BUSY)
    assert due(relay) == []


def test_a_loop_that_arrives_during_the_report_voids_it(relay, arrive):
    arrive("analysed", QUIET)
    arrive("analysed", QUIET)
    [under_way] = due(relay)
    arrive("analysed", QUIET)
    [fresh] = due(relay)
    with relay.store.engine.begin() as db:
        assert lifecycle.finish(db, *under_way, Outcome()) is None
        assert lifecycle.finish(db, *fresh, Outcome())


def test_a_corrected_loop_counts_once_and_for_the_right_patient(relay, arrive):
    other = arrive("analysed", BUSY)
    arrive("analysed", BUSY, SOPInstanceUID="1.2.3")
    corrected = arrive("analysed", QUIET, exam_key="b", SOPInstanceUID="1.2.3")
    assert [job_id for job_id, _ in due(relay)] == ["exam-a"]
    with relay.store.engine.connect() as db:
        assert [loop.id for loop in exams.loops_of(db, "a")] == [other.id]
        assert [loop.id for loop in exams.loops_of(db, "b")] == [corrected.id]
