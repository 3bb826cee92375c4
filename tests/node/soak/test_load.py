"""Many senders, a long backlog, and a huge loop."""

import hashlib
import statistics
import struct
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pydicom
import pytest
from pydicom.uid import ExplicitVRLittleEndian, generate_uid
from pynetdicom.dsutils import split_dataset

from dicom_node.jobs import JobState
from dicom_node.reading.cine import cine_header
from summarizer.simulator import simulate
from tests.node.harness import assert_delivered_once, destination, uid_of
from tests.support import free_port, make_object

MB = 10**6
SENDERS = 20
TOKEN = "a-token-for-the-tests"


def test_twenty_senders_lose_nothing_and_memory_stays_flat(
    scale, measured, make_site, storescp, dcmtk, loops
):
    rounds, loops_each = scale(short=(2, 1), full=(5, 10))
    pacs = storescp()
    site = make_site(destinations=[destination(pacs)])
    node = site.start()
    at_rest, after_round, sent = node.memory(), [], []
    started = time.monotonic()
    for _ in range(rounds):
        batches = [[loops.make() for _ in range(loops_each)] for _ in range(SENDERS)]
        with ThreadPoolExecutor(SENDERS) as senders:
            list(senders.map(lambda batch: dcmtk.store(site.port, *batch), batches))
        site.settle(600)
        after_round.append(node.memory())
        sent += [loop for batch in batches for loop in batch]

    measured(
        loops=len(sent),
        seconds=round(time.monotonic() - started),
        megabytes_at_rest=at_rest // MB,
        megabytes_after_each_round=[each // MB for each in after_round],
    )
    assert_delivered_once(pacs, sent)
    assert at_rest < 1000 * MB
    assert after_round[-1] - after_round[0] < 50 * MB


def test_a_backlog_slows_neither_receiving_nor_the_console(
    scale, measured, make_site, storescp, dcmtk, tmp_path
):
    backlog, probes = scale(short=(100, 5), full=(10_000, 100))
    pacs, console = storescp(), {"port": free_port(), "token": TOKEN}
    pacs.stop()
    site = make_site(destinations=[destination(pacs)], console=console)
    site.start().analyst.suspend()  # so each job waits for its analysis and for its delivery
    still = pydicom.dcmread(make_object(tmp_path / "still.dcm"))
    browser = httpx.Client(headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False)

    def seconds_to_store(count):
        paths = [tmp_path / f"{index}.dcm" for index in range(count)]
        for path in paths:
            still.SOPInstanceUID = generate_uid()
            still.save_as(path, enforce_file_format=True)
        started = time.monotonic()
        dcmtk.store(site.port, *paths)
        return (time.monotonic() - started) / count

    def seconds_to_show(page):
        url = f"http://127.0.0.1:{console['port']}{page}"
        answers = [browser.get(url).raise_for_status() for _ in range(probes)]
        return statistics.median(answer.elapsed.total_seconds() for answer in answers)

    def milliseconds():
        seconds = seconds_to_store(probes), seconds_to_show("/"), seconds_to_show("/metrics")
        return [round(1000 * each, 1) for each in seconds]

    with browser:
        before = milliseconds()
        for _ in range(backlog // 100):
            seconds_to_store(100)
        after = milliseconds()

    measured(backlog=backlog, store_page_metrics_ms_before=before, with_backlog=after)
    jobs = site.store.counts().jobs
    assert jobs[JobState.QUEUED] + jobs[JobState.RUNNING] == backlog + 2 * probes
    assert site.store.destinations()[0].waiting == backlog + 2 * probes
    if scale.is_full:  # timings mean nothing on a shared runner
        assert all(late < 1.5 * early + 20 for early, late in zip(before, after, strict=True))


@pytest.fixture
def huge_loop(scale, tmp_path):
    """Uncompressed colour, 800×600: a simulated second, played forwards and backwards."""
    loop = simulate(1, seconds=scale(short=0.2, full=1), severity=2)
    frames = [frame.tobytes() for frame in loop.rgb(range(loop.frame_count))]
    frames += frames[::-1]
    count = scale(short=400 * MB, full=2**31) // len(frames[0]) + 1
    header = cine_header(count, 600, 800, 30)
    header.PhotometricInterpretation = "RGB"
    header.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    path = tmp_path / "huge.dcm"
    header.save_as(path, enforce_file_format=True)
    with path.open("ab") as file:
        file.write(struct.pack("<HH2sxxI", 0x7FE0, 0x0010, b"OB", count * len(frames[0])))
        file.writelines(frames[index % len(frames)] for index in range(count))
    yield path
    for large in tmp_path.rglob("*.dcm"):  # pytest keeps the folders of its last runs
        large.unlink()


def data_set_digest(path):
    with path.open("rb") as file:
        file.seek(split_dataset(path)[1])
        return hashlib.file_digest(file, "sha256").digest()


def test_a_huge_loop_is_never_held_in_memory(
    scale, measured, huge_loop, make_site, storescp, dcmtk
):
    pacs = storescp()
    site = make_site(destinations=[destination(pacs)])
    node = site.start()
    at_rest, started = node.memory(), time.monotonic()
    dcmtk.store(site.port, huge_loop)
    site.settle(600)

    peak, size = node.memory("VmHWM"), huge_loop.stat().st_size
    seconds = round(time.monotonic() - started, 1)
    measured(megabytes=size // MB, peak_megabytes=peak // MB, seconds=seconds)
    assert_delivered_once(pacs, [huge_loop])
    [forwarded] = [path for path in pacs.files() if uid_of(path) == uid_of(huge_loop)]
    assert data_set_digest(forwarded) == data_set_digest(huge_loop)
    assert peak < min(1500 * MB, at_rest + size)
    for path in pacs.files():
        path.unlink()
