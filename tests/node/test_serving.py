"""One running node, from C-STORE to the PACS. Each test gives it new settings as it runs."""

import json

import highdicom
import numpy as np
import psutil
import pydicom
import pytest
from pydicom.encaps import encapsulate, generate_frames
from pydicom.uid import generate_uid

from dicom_node.jobs import JobState
from dicom_node.reading import open_source, write_cine
from sr_writer.identity import RESULT_CLASSES
from tests.node.harness import (
    SCANNER,
    Site,
    assert_delivered_once,
    destination,
    holdings,
    uid_of,
)
from tests.support import data_set_bytes, make_object, wait_until
from tests.writing.examples import validation_errors

REAL_LOOPS = ["blues/patient_10_L1.mp4", "blues/patient_11_R2.mp4"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("site"), limits={"analysis_attempts": 2})
    site.start()
    yield site
    site.close()
    assert "private" not in site.processes[0].log.lower()


@pytest.fixture
def node(site):
    return site.processes[0]


@pytest.fixture
def configure(site, node):
    def configure(*destinations, **changes):
        before = dict(site.settings)
        reloads = len(node.events("Settings reloaded"))
        site.settle()
        defaults = {"mode": "live", "senders": [SCANNER], "exam": {"quiet_seconds": 600}}
        site.edit(destinations=list(destinations), **defaults | changes)
        if site.settings != before:
            node.wait_for("Settings reloaded", reloads + 1)

    return configure


@pytest.fixture
def pacs(storescp, configure):
    pacs = storescp()
    configure(destination(pacs))
    return pacs


def predecessors(report):
    return [
        instance.ReferencedSOPInstanceUID
        for study in report.get("PredecessorDocumentsSequence", [])
        for series in study.ReferencedSeriesSequence
        for instance in series.ReferencedSOPSequence
    ]


def uids_sent(site, job, kind):
    return [each.sop_instance_uid for each in site.store.deliveries(job.id) if each.kind == kind]


def held(pacs, uid):
    return next(d for study in holdings(pacs).values() for d in study if uid == d.SOPInstanceUID)


def test_real_loops_reach_orthanc_with_valid_results(
    site, configure, orthanc, dcmtk, shared_data, tmp_path
):
    configure(destination(orthanc))
    paths = [tmp_path / f"{index}.dcm" for index in range(len(REAL_LOOPS))]
    for name, path in zip(REAL_LOOPS, paths, strict=True):
        with open_source(shared_data / "lung" / name) as video:
            write_cine(video, path, attributes={"PatientName": "Private^P", "PatientID": "PRIVATE"})

    dcmtk.run(
        "storescu", "-xy", "-aet", "US_ED1", "-aec", "LUSNODE", "127.0.0.1", site.port, *paths
    )
    site.settle()

    assert_delivered_once(orthanc, paths)
    for path in paths:
        job = site.job_of(path)
        got = {}
        for kind in ("original", "summary", "overlay", "seg", "report"):
            [found] = orthanc.http.post(
                "/tools/lookup", content=uids_sent(site, job, kind)[0]
            ).json()
            got[kind] = tmp_path / f"{kind}.dcm"
            got[kind].write_bytes(orthanc.download(found["ID"]))
        assert pydicom.dcmread(got.pop("original")) == pydicom.dcmread(path)
        for result in got.values():
            assert validation_errors(result) == set()
        assert "Soldati" in dcmtk.run("dsrdump", "+Pl", got["report"]).stdout

        numbers = json.loads((site.store.spool.results(job) / "result.json").read_text())
        indices = np.array(numbers["key_frames"]) - 1
        summary = pydicom.dcmread(got["summary"]).pixel_array
        assert np.array_equal(summary, pydicom.dcmread(path).pixel_array[indices])
        assert_masks_are_the_models(got["seg"], uid_of(got["summary"]), path)


def assert_masks_are_the_models(seg_path, summary_uid, source_path):
    from summarizer.analyser import Analyser

    with open_source(source_path) as source:
        summary = Analyser.load().analyse(source).summary
    seg = highdicom.seg.segread(seg_path)
    read = seg.get_pixels_by_source_frame(
        summary_uid,
        range(1, len(summary.key_frames) + 1),
        assert_missing_frames_are_empty=True,
    )
    labels = [segment.SegmentLabel for segment in seg.SegmentSequence]
    expected = np.zeros(read.shape, bool)
    for planes, key_frame in zip(expected, summary.key_frames, strict=True):
        for finding, mask in summary.masks(key_frame).items():
            planes[(*summary.scan_box.slices, labels.index(finding))] = mask
    assert expected.any()
    assert np.array_equal(read, expected)


def test_bad_input_is_forwarded_and_kept_and_stops_nothing(site, pacs, dcmtk, loops, tmp_path):
    short = make_object(tmp_path / "short.dcm", frames=4, NumberOfFrames=9)
    still, loop = make_object(tmp_path / "still.dcm"), loops.make()
    dcmtk.store(site.port, short, still, loop)
    site.settle()

    job = site.job_of(short)
    assert (job.status, job.needs_attention) == ("unreadable", True)
    assert "9" in job.reason
    assert site.job_of(still).status == "not_a_loop"
    assert len(pacs.files()) == 2 + 5
    assert data_set_bytes(site.store.spool.original(job)) in map(data_set_bytes, pacs.files())
    assert_delivered_once(pacs, [loop])


def test_a_loop_sent_twice_gives_one_set_of_results(site, pacs, dcmtk, loops):
    loop = loops.make()
    dcmtk.store(site.port, loop, loop)
    site.settle()
    dcmtk.store(site.port, loop)
    site.settle()
    assert_delivered_once(pacs, [loop])


def test_a_corrected_patient_is_analysed_anew(site, pacs, dcmtk, loops):
    wrong = loops.make()
    dcmtk.store(site.port, wrong, loops.make(like=wrong, PatientID="PRIVATE-2"))
    site.settle()

    [study] = holdings(pacs).values()
    assert sorted(each.PatientID for each in study) == 5 * ["PRIVATE-2"] + 4 * ["PRIVATE-4711"]
    assert site.job_of(wrong).needs_attention


def test_a_reanalysis_names_its_predecessor(site, pacs, dcmtk, loops):
    loop = loops.make()
    dcmtk.store(site.port, loop)
    site.settle()
    site.store.reanalyse(site.job_of(loop).id[:12])
    site.settle()

    first, second = uids_sent(site, site.job_of(loop), "report")
    assert predecessors(held(pacs, first)) == []
    assert predecessors(held(pacs, second)) == [first]


def test_shadow_mode_forwards_originals_and_never_its_results(
    site, configure, storescp, dcmtk, loops
):
    pacs, loop = storescp(), loops.make()
    configure(destination(pacs), mode="shadow")
    dcmtk.store(site.port, loop)
    site.settle()
    configure(destination(pacs), mode="live")
    site.store.retry()
    site.settle()

    assert list(map(uid_of, pacs.files())) == [uid_of(loop)]
    assert (site.store.spool.results(site.job_of(loop)) / "report.dcm").exists()


def test_results_follow_the_senders_route_and_send(site, configure, storescp, dcmtk, loops):
    archive, thin, other, loop = storescp(), storescp(), storescp(), loops.make()
    configure(
        destination(archive, "archive"),
        destination(thin, "thin", send=["report"]),
        destination(other, "other"),
        senders=[SCANNER | {"destinations": ["archive", "thin"]}],
    )
    dcmtk.store(site.port, loop)
    site.settle()

    assert_delivered_once(archive, [loop])
    assert list(map(uid_of, thin.files())) == uids_sent(site, site.job_of(loop), "report")[:1]
    assert other.files() == []


def test_an_exam_is_reported_once_quiet_and_again_for_a_late_loop(
    site, configure, storescp, dcmtk, loops
):
    pacs, study = storescp(), {"StudyInstanceUID": generate_uid()}
    configure(destination(pacs), exam={"quiet_seconds": 1})
    stranger = loops.make(**study, PatientID="PRIVATE-2")
    dcmtk.store(site.port, loops.make(**study), stranger, loops.make(**study))

    def reports():
        exams = [job for job in site.store.jobs() if job.is_exam and job.state == JobState.DONE]
        return site.store.is_idle() and [
            u for j in exams for u in uids_sent(site, j, "exam_report")
        ]

    [first] = wait_until(reports)
    dcmtk.store(site.port, loops.make(**study))
    wait_until(lambda: len(reports() or []) == 2)

    late = held(pacs, reports()[1])
    assert predecessors(late) == [first]
    assert late.PatientID == "PRIVATE-4711"
    assert uid_of(stranger) not in str(late)
    [study] = holdings(pacs).values()
    assert sum(each.SOPClassUID == RESULT_CLASSES["exam_page"] for each in study) == 2


def test_a_loop_that_keeps_killing_the_analysis_is_set_aside(site, node, pacs, dcmtk, loops):
    short = pydicom.dcmread(loops.make())
    frames = 50 * list(generate_frames(short.PixelData))  # long enough to be caught in the act
    loop = loops.make(NumberOfFrames=len(frames), PixelData=encapsulate(frames))
    node.analyst.suspend()
    dcmtk.store(site.port, loop)
    job = site.job_of(loop)
    wait_until(lambda: site.store.deliveries(job.id)[0].state == "delivered")
    node.analyst.resume()
    runs = site.store.spool.results(job).parent
    for attempt in (1, 2):
        wait_until(lambda: len(list(runs.glob("unfinished-*"))) == attempt, 60)  # noqa: B023
        node.analyst.kill()
    node.wait_for("Set aside")

    job = site.job_of(loop)
    assert (job.state, job.needs_attention) == (JobState.SET_ASIDE, True)
    assert "died (Killed)" in job.reason
    assert list(map(data_set_bytes, pacs.files())) == [data_set_bytes(loop)]
    assert site.store.retry(job.id) == 1
    site.settle()
    assert_delivered_once(pacs, [loop])
    assert not site.job_of(loop).needs_attention


def test_only_the_analysis_process_loads_torch(node):
    def has_torch(process):
        return any("libtorch" in each.path for each in process.memory_maps())

    assert has_torch(node.analyst)
    assert not has_torch(psutil.Process(node.process.pid))


def test_everything_in_the_data_folder_is_private(site, pacs, dcmtk, loops):
    dcmtk.store(site.port, loops.make())
    site.settle()
    root = site.store.spool.root
    assert [path for path in [root, *root.rglob("*")] if path.stat().st_mode & 0o077] == []
    for path in root.glob("jobs.sqlite*"):
        assert b"private" not in path.read_bytes().lower()
