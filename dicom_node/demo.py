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
from dicom_node.jobs import Job
from dicom_node.logs import configure_logging
from dicom_node.network import State, send
from dicom_node.node.server import Node, running_node
from dicom_node.processing import RESULT_FILE
from dicom_node.reading import write_cine
from dicom_node.settings import DicomDestination, LogSettings, Settings, SettingsFile
from dicom_node.wording import outcome
from sr_writer import wording
from summarizer.simulator import simulate_sweep

_SCANNER = "SIMULATOR"
_PATIENT = {"PatientName": "Simulated^Lung", "PatientID": "DEMO"}
_TIMEOUT_SECONDS = 120


class DemoError(Exception):
    """The loop did not come through, and this is why."""


def run_demo(out: Path, seed: int, keep_running: bool) -> None:
    configure_logging(LogSettings(level="warning", format="text"))
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="lusnode-demo-") as scratch:
        file = _write_settings(Path(scratch))
        loop = Path(scratch, "loop.dcm")
        print("Simulating a lung ultrasound loop ...", flush=True)
        write_cine(simulate_sweep(seed, seconds=12), loop, attributes=_PATIENT)
        print("Starting a node ...", flush=True)
        with running_node(file) as node:
            print(f"Sending the loop by C-STORE to port {node.port} ...", flush=True)
            started = time.perf_counter()
            job = _send_and_wait(loop, node, file.current)
            print(f"Analysed and delivered in {time.perf_counter() - started:.1f} s.\n")
            _show_results(job, node, Path(scratch, "pacs"), out)
            if keep_running:
                link = f"{node.console_url}/jobs/{job.id}#token={console_token(file.current)}"
                print(f"\nThe console is at {link}\nPress Ctrl-C to stop.", flush=True)
                with suppress(KeyboardInterrupt):
                    while True:
                        time.sleep(3600)


def _write_settings(folder: Path) -> SettingsFile:
    with socket.socket() as dicom, socket.socket() as web:
        for unused in (dicom, web):
            unused.bind(("127.0.0.1", 0))
        settings = {
            "port": dicom.getsockname()[1],
            "senders": [{"ae_title": _SCANNER, "host": "127.0.0.1"}],
            "destinations": [{"name": "pacs", "folder": "pacs"}],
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
    if not node.wait_until_idle(_TIMEOUT_SECONDS):
        raise DemoError(f"The loop had not come through after {_TIMEOUT_SECONDS} s.")
    [job] = node.store.jobs()
    if not job.verdict:
        raise DemoError(f"The loop got no score: {job.reason}")
    return job


def _show_results(job: Job, node: Node, pacs: Path, out: Path) -> None:
    folder = node.store.spool.results(job)
    result = json.loads((folder / RESULT_FILE).read_bytes())
    delivered = node.store.deliveries(job.id)
    for each in delivered:
        shutil.copyfile(pacs / f"{each.sop_instance_uid}.dcm", out / f"{each.kind}.dcm")
    shutil.copyfile(folder / RESULT_FILE, out / RESULT_FILE)
    picture = out / "key-frames.jpg"
    picture.write_bytes(collage(out / "overlay.dcm", result))
    print(outcome(job))
    print(wording.score_line(result["severity"], result["abnormal"]))
    print(f"{len(result['key_frames'])} key frames of {result['frames']}")
    print(f"{wording.NOT_ASSESSED_LINE}\n{wording.DISCLAIMER}\n")
    print(f"The results are in {out.absolute()}")
    print(f"  what the PACS received: {', '.join(f'{each.kind}.dcm' for each in delivered)}")
    print(f"  the scores: {RESULT_FILE}")
    print(f"A picture of the key frames: {picture.absolute()}")
