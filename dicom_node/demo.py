"""A simulated scanner, a real node, and a folder in place of the PACS."""

import json
import shutil
import socket
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from dicom_node.console.pictures import collage
from dicom_node.console.token import console_token
from dicom_node.jobs import DeliveryState, Job
from dicom_node.logs import configure_logging
from dicom_node.network import State, send
from dicom_node.node.server import Node, running_node
from dicom_node.processing import RESULT_FILE
from dicom_node.reading import write_cine
from dicom_node.settings import DicomDestination, LogSettings, Settings, SettingsFile
from dicom_node.wording import outcome
from sr_writer import wording
from summarizer.simulator import simulate

_SCANNER = "SIMULATOR"
_PATIENT = {"PatientName": "Simulated^Lung", "PatientID": "DEMO"}
_TIMEOUT_SECONDS = 300


class DemoError(Exception):
    """The loop did not come through, and this is why."""


def run_demo(out: Path, seed: int, keep_running: bool) -> None:
    configure_logging(LogSettings(level="warning", format="text"))
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="lusnode-demo-") as scratch:
        file = _write_settings(Path(scratch), out / "pacs")
        loop = Path(scratch, "loop.dcm")
        print("Simulating a lung ultrasound loop ...", flush=True)
        write_cine(simulate(seed, seconds=6.0, severity=2), loop, attributes=_PATIENT)
        print("Starting a node ...", flush=True)
        with running_node(file) as node:
            print(f"Sending the loop by C-STORE to port {node.port} ...", flush=True)
            started = time.perf_counter()
            job = _send_and_wait(loop, node, file.current)
            print(f"Analysed and delivered in {time.perf_counter() - started:.1f} s.\n")
            _show_results(job, node, out)
            if keep_running:
                link = f"{node.console_url}/jobs/{job.id}#token={console_token(file.current)}"
                print(f"\nThe console is at {link}\nPress Ctrl-C to stop.", flush=True)
                with suppress(KeyboardInterrupt):
                    while True:
                        time.sleep(3600)


def _write_settings(folder: Path, pacs: Path) -> SettingsFile:
    with socket.socket() as dicom, socket.socket() as web:
        for unused in (dicom, web):
            unused.bind(("127.0.0.1", 0))
        settings = {
            "port": dicom.getsockname()[1],
            "senders": [{"ae_title": _SCANNER, "host": "127.0.0.1"}],
            "destinations": [{"name": "pacs", "folder": str(pacs.absolute())}],
            "console": {"port": web.getsockname()[1]},
            "limits": {"min_free_disk": "50 MB"},  # the temporary folder may be a small RAM disk
        }
    (folder / "node.yaml").write_text(yaml.safe_dump(settings))
    return SettingsFile(folder / "node.yaml")


def _send_and_wait(loop: Path, node: Node, settings: Settings) -> Job:
    to_node = DicomDestination(
        name="node", ae_title=settings.ae_title, host=settings.host, port=node.port
    )
    [sent] = send(to_node, [loop], ae_title=_SCANNER)
    if sent.state != State.STORED:
        raise DemoError(f"The node did not take the loop: {sent.cause}")
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while not node.wait_until_idle(timeout=1):
        if causes := [each.cause for each in node.store.destinations() if each.cause]:
            raise DemoError(f"The results could not be delivered: {causes[0]}")
        if time.monotonic() > deadline:
            raise DemoError(f"The loop had not come through after {_TIMEOUT_SECONDS} s.")
    [job] = node.store.jobs()
    if not job.verdict:
        raise DemoError(f"The loop got no score: {job.reason}")
    for delivery in node.store.deliveries(job.id):
        if delivery.state != DeliveryState.DELIVERED:
            raise DemoError(f"The {delivery.kind} was not delivered: {delivery.cause}")
    return job


def _show_results(job: Job, node: Node, out: Path) -> None:
    folder = node.store.spool.results(job)
    result = json.loads((folder / RESULT_FILE).read_bytes())
    files = {
        delivery.kind: next((out / "pacs").rglob(f"{delivery.sop_instance_uid}*.dcm"))
        for delivery in node.store.deliveries(job.id)
    }
    files["scores"] = Path(shutil.copy(folder / RESULT_FILE, out))
    files["picture"] = out / "key-frames.jpg"
    files["picture"].write_bytes(collage(folder / "overlay.dcm", result))
    print(outcome(job))
    print(wording.score_line(result["severity"], result["abnormal"]))
    print(f"{len(result['key_frames'])} key frames of {result['frames']}")
    print(f"{wording.NOT_ASSESSED_LINE}\n{wording.DISCLAIMER}\n")
    for name, path in files.items():
        print(f"{name:9} {path}")
