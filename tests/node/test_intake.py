"""What becomes of objects that arrive twice, changed, or just before a crash."""

import pydicom
import pytest
from pydicom import Dataset

from dicom_node.jobs import JobState
from dicom_node.node.intake import MOST_VERSIONS_AN_HOUR
from dicom_node.node.repeats import MOST_RESENDS_IN_A_ROW, RESEND_AFTER_SECONDS
from sr_writer.identity import RESULT_MODEL_NAME
from tests.node.harness import SCANNER, destination, uid_of
from tests.support import data_set_bytes, make_object, wait_until

PACS = {"ae_title": "PACS", "host": "127.0.0.1"}
WEEK = 7 * 24 * 3600


@pytest.fixture
def pacs(storescp):
    return storescp()


@pytest.fixture
def relay(make_relay, pacs):
    return make_relay(senders=[SCANNER, PACS], destinations=[destination(pacs)])


def delivered(relay, path):
    job = relay.receive(path)
    wait_until(lambda: relay.states(job) == {"pacs": "delivered"})
    return job


def changed(path, **attributes):
    dataset = pydicom.dcmread(path)
    dataset.update(attributes)
    dataset.save_as(copy := path.with_stem(path.stem + "-changed"))
    return copy


def test_other_content_under_one_uid_is_kept_forwarded_and_flagged(
    make_relay, database, pacs, still
):
    relay = make_relay(destinations=[destination(pacs)], **database)
    corrected = changed(still, PatientID="PRIVATE-2")
    first, second = delivered(relay, still), delivered(relay, corrected)

    assert not first.needs_attention
    assert second.needs_attention
    assert first.id in second.flag
    assert data_set_bytes(relay.store.spool.original(first)) == data_set_bytes(still)
    assert [data_set_bytes(path) for path in pacs.files()] == [data_set_bytes(corrected)]


def test_a_copy_in_another_encoding_is_the_same_object(relay, dcmtk, tmp_path):
    item = Dataset()
    item.CodeMeaning = "Lung"
    original = make_object(tmp_path / "a.dcm", AnatomicRegionSequence=[item])
    dcmtk.run("dcmconv", "+ti", "+g", "-e", original, copy := tmp_path / "b.dcm")
    job = delivered(relay, original)
    dcmtk.run(
        "storescu", "-xi", "-aet", "US_ED1", "-aec", "LUSNODE", "127.0.0.1", relay.site.port, copy
    )
    assert relay.store.jobs() == [job]


def test_other_pixels_under_the_same_header_are_another_object(relay, still):
    pixels = pydicom.dcmread(still).PixelData
    first = delivered(relay, still)
    assert delivered(relay, changed(still, PixelData=pixels[:-2] + b"\0\0")).id != first.id


def test_what_a_pacs_adds_to_and_returns_is_not_sent_again(relay, still):
    job = delivered(relay, still)
    relay.age(WEEK)
    relay.receive(changed(still, StationName="ARCHIVE"), calling="PACS")
    relay.receive(still, calling="PACS")
    assert [each.id for each in relay.store.jobs()] == [job.id]
    assert [each.attempts for each in relay.store.deliveries(job.id)] == [1]


def test_a_patient_corrected_in_the_pacs_is_a_new_job(relay, still):
    delivered(relay, still)
    assert relay.receive(changed(still, PatientID="PRIVATE-2"), calling="PACS").flag


def test_a_result_under_a_new_uid_is_dropped_only_if_a_destination_has_it(relay, dcmtk, tmp_path):
    result = make_object(tmp_path / "result.dcm", ManufacturerModelName=RESULT_MODEL_NAME)
    dcmtk.store(relay.site.port, result, calling="PACS")
    assert relay.store.jobs() == []
    delivered(relay, result)  # as from a node upstream


def test_a_router_that_edits_what_it_returns_is_stopped(relay, still):
    for version in range(MOST_VERSIONS_AN_HOUR):
        delivered(relay, changed(still, StationName=f"PASS {version}"))
    job = relay.receive(changed(still, StationName="ONCE MORE"))
    assert (job.state, relay.states(job)) == (JobState.SET_ASIDE, {"pacs": "refused"})
    assert "routing loop" in job.reason

    relay.store.retry(job.id)
    wait_until(lambda: relay.states(job) == {"pacs": "delivered"})


@pytest.mark.parametrize("age", [RESEND_AFTER_SECONDS, WEEK + 1], ids=["kept", "expired"])
def test_a_scanner_can_make_up_for_what_the_pacs_lost(relay, pacs, still, age):
    job = relay.finish(delivered(relay, still))
    relay.age(age)
    relay.expire()
    assert relay.store.spool.original(job).exists() == (age < WEEK)
    pacs.files()[0].unlink()

    assert delivered(relay, still).id == job.id
    assert [data_set_bytes(path) for path in pacs.files()] == [data_set_bytes(still)]


def test_slow_echoes_from_the_sender_itself_die_down(relay, pacs, still):
    delivered(relay, still)
    arrivals = 0
    for _ in range(MOST_RESENDS_IN_A_ROW + 2):
        for path in pacs.files():
            path.unlink()
        relay.age(2 * RESEND_AFTER_SECONDS)
        delivered(relay, still)
        arrivals += len(pacs.files())
    assert arrivals == MOST_RESENDS_IN_A_ROW


def test_an_echo_of_the_first_version_undoes_no_correction(relay, still):
    delivered(relay, still)
    corrected = delivered(relay, changed(still, PatientID="PRIVATE-2"))
    assert relay.receive(changed(still, StationName="ARCHIVE"), calling="PACS") == corrected


def test_a_correction_that_is_undone_reaches_the_pacs(relay, pacs, still):
    first = delivered(relay, still)
    delivered(relay, changed(still, PatientID="PRIVATE-2"))
    assert delivered(relay, still).id == first.id
    assert [job.superseded for job in relay.store.jobs()] == [False, True]
    assert [data_set_bytes(path) for path in pacs.files()] == [data_set_bytes(still)]


def test_a_resend_follows_todays_settings(relay, pacs, still):
    job = delivered(relay, still)
    relay.edit(destinations=[destination(pacs, "new")])
    relay.age(2 * RESEND_AFTER_SECONDS)
    relay.receive(still)
    wait_until(lambda: relay.states(job) == {"pacs": "delivered", "new": "delivered"})


@pytest.mark.parametrize("age", [0, WEEK + 1], ids=["kept", "expired"])
def test_a_second_senders_copy_goes_along_its_own_route(make_relay, database, storescp, still, age):
    other = SCANNER | {"ae_title": "US_ICU", "destinations": ["icu"]}
    relay = make_relay(
        senders=[SCANNER | {"destinations": ["pacs"]}, other],
        destinations=[destination(storescp()), destination(storescp(), "icu")],
        **database,
    )
    relay.finish(delivered(relay, still))
    relay.age(age)
    relay.expire()
    job = relay.receive(still, calling="US_ICU")
    wait_until(lambda: relay.states(job) == {"pacs": "delivered", "icu": "delivered"})
    assert job.route == ["icu", "pacs"]


def test_a_file_that_a_crash_left_without_a_job_is_picked_up(
    make_site, make_relay, storescp, still
):
    routed, other = storescp(), storescp()
    site = make_site(
        senders=[SCANNER | {"destinations": ["pacs"]}],
        destinations=[destination(routed), destination(other, "other")],
    )
    uid, spool = uid_of(still), site.store.spool
    spool.keep(still, "0123456789abcdef01234567", "US_ED1")
    (spool.root / "originals" / "notes.for.dcm").write_text("not one of ours")

    relay = make_relay(site)
    [job] = site.store.jobs()
    assert (job.sop_instance_uid, job.sender, job.state) == (uid, "US_ED1", JobState.QUEUED)
    wait_until(lambda: relay.states(job) == {"pacs": "delivered"})


def test_an_ae_title_is_no_path(make_relay, still):
    relay = make_relay(senders=[])
    job = relay.receive(still, calling="../../X")
    assert job.sender == "../../X"
    assert list((relay.store.spool.root / "originals").iterdir()) == [
        relay.store.spool.original(job)
    ]
