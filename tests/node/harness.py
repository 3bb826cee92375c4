"""Real node processes, the loops to send them, and what a PACS ends up with."""

import io
import json
import subprocess
import sys
import threading
from collections import Counter
from contextlib import suppress
from functools import cached_property

import psutil
import pydicom
import yaml
from pydicom.uid import generate_uid

from dicom_node.jobs import JobStore
from dicom_node.settings import load_settings
from sr_writer.identity import RESULT_CLASSES, is_own_uid
from tests.support import free_port, wait_until

LOOP_RESULTS = Counter(RESULT_CLASSES[kind] for kind in ("summary", "overlay", "seg", "report"))
SCANNER = {"ae_title": "US_ED1", "host": "127.0.0.1"}


def destination(peer, name="pacs", **more):
    port = getattr(peer, "dicom_port", peer.port)
    return {"name": name, "ae_title": peer.ae_title, "host": "127.0.0.1", "port": port, **more}


class Site:
    """A settings file, its data folder, and the processes that were started on them."""

    def __init__(self, folder, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        self.config = folder / "node.yaml"
        self.port = settings.setdefault("port", free_port())
        self.settings = {"senders": [SCANNER], "console": {"port": free_port()}}
        self.processes = []
        self.edit(**settings)

    def edit(self, **changes):
        self.settings |= changes
        self.config.write_text(yaml.safe_dump(self.settings))

    def launch(self, command="serve", source=None):
        """`source` is a folder with another `dicom_node` package."""
        self.processes.append(NodeProcess(command, self.config, source))
        return self.processes[-1]

    def start(self, command="serve"):
        return self.launch(command).wait_until_ready()

    @cached_property
    def store(self):
        return JobStore.open(load_settings(self.config))

    def job_of(self, path):
        """The newest job with this file's UID."""
        uid = uid_of(path)
        return next(job for job in self.store.jobs(limit=1000) if job.sop_instance_uid == uid)

    def settle(self, timeout=120):
        wait_until(self.store.is_idle, timeout, "the node to finish")

    def close(self):
        for process in self.processes:
            process.kill()
        if "store" in vars(self):
            self.store.close()


class NodeProcess:
    def __init__(self, command, config, source=None):
        arguments = [sys.executable, "-m", "dicom_node", command, "--config", config]
        self.process = subprocess.Popen(arguments, cwd=source, stderr=subprocess.PIPE, text=True)
        self.lines = []
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with self.process.stderr as lines:
            for line in lines:
                self.lines.append(line)
                sys.stderr.write(line)  # pytest shows it if the test fails

    @property
    def log(self):
        return "".join(self.lines)

    def events(self, text):
        return [json.loads(line) for line in self.lines if line[0] == "{" and text in line]

    def wait_for(self, text, count=1, timeout=60):
        wait_until(lambda: len(self.events(text)) >= count, timeout, f"{text!r} in the log")
        return self.events(text)[-1]

    def is_ready(self):
        return bool(self.events('"Listening on') or self.events('"Working"'))

    def wait_until_ready(self):
        wait_until(lambda: self.is_ready() or self.process.poll() is not None, 180, "the node")
        assert self.is_ready(), self.log
        return self

    @property
    def analyst(self):
        """Its analysis process, or None between two."""
        return next(iter(psutil.Process(self.process.pid).children()), None)

    def memory(self, field="VmRSS"):
        """Bytes, of the process and its analysis process together. VmHWM gives their peaks."""
        total = 0
        for pid in (self.process.pid, self.analyst.pid):
            with open(f"/proc/{pid}/status") as status:  # noqa: PTH123
                total += next(int(line.split()[1]) for line in status if line.startswith(field))
        return 1024 * total

    def wait(self, timeout=120):
        """The exit status, once the analysis process too has let go of the log."""
        code = self.process.wait(timeout)
        self._reader.join(timeout)
        assert not self._reader.is_alive(), "the analysis process outlived the node"
        return code

    def kill(self):
        if self.process.poll() is None:
            with suppress(psutil.Error):
                if analyst := self.analyst:
                    analyst.resume()  # a test may have suspended it
            self.process.kill()
        self.wait()


class Loops:
    """Copies of one simulated loop, each a new object in a new study unless told otherwise."""

    def __init__(self, template, folder):
        self._template, self._folder = template, folder

    def make(self, like=None, **attributes):
        dataset = pydicom.dcmread(like or self._template)
        if not like:
            for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
                setattr(dataset, keyword, generate_uid())
        dataset.update(attributes)
        path = self._folder / f"{generate_uid()}.dcm"
        dataset.save_as(path, enforce_file_format=True)
        return path


def uid_of(path):
    return pydicom.dcmread(path, stop_before_pixels=True).SOPInstanceUID


def holdings(pacs):
    """Everything that an Orthanc or a storescp holds, by study."""
    if hasattr(pacs, "files"):
        datasets = (pydicom.dcmread(path, stop_before_pixels=True) for path in pacs.files())
    else:
        datasets = (pydicom.dcmread(io.BytesIO(pacs.download(each))) for each in pacs.instances())
    studies = {}
    for dataset in datasets:
        studies.setdefault(dataset.StudyInstanceUID, []).append(dataset)
    return studies


def assert_delivered_once(pacs, paths):
    """The study of each loop holds that loop, and exactly one set of results."""
    studies = holdings(pacs)
    for path in paths:
        loop = pydicom.dcmread(path, stop_before_pixels=True)
        study = studies.get(loop.StudyInstanceUID, [])
        originals = [each.SOPInstanceUID for each in study if not is_own_uid(each.SOPInstanceUID)]
        assert originals == [loop.SOPInstanceUID]
        results = Counter(each.SOPClassUID for each in study if is_own_uid(each.SOPInstanceUID))
        assert results == LOOP_RESULTS
