"""SIGKILL at random moments, while a scanner sends and the PACS comes and goes."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from dicom_node.jobs import JobState
from tests.node.harness import assert_delivered_once, destination
from tests.support import wait_until

SUCCESS = "Received C-STORE Response (Success)"


class Scanner(threading.Thread):
    """Sends loop after loop. It repeats only half of those that were not acknowledged."""

    def __init__(self, site, dcmtk, loops, seed):
        super().__init__()
        self.site, self.dcmtk, self.loops = site, dcmtk, loops
        self.random = random.Random(seed)
        self.acknowledged = []
        self.node = None
        self.finished = threading.Event()

    def run(self):
        loop = self.loops.make()
        while not self.finished.wait(0.02):
            if not (self.node and self.node.process.poll() is None and self.node.is_ready()):
                continue
            sent = self.dcmtk.store(self.site.port, loop, check=False)
            if is_stored := SUCCESS in sent.stdout + sent.stderr:
                self.acknowledged.append(loop)
            if is_stored or self.random.random() < 0.5:
                loop = self.loops.make()
            self.finished.wait(self.random.uniform(0, 0.3))


def kill_again_and_again(site, pacs, scanner, kills, seed):
    """Returns how many kills found the node starting, and how many found it with work to do."""
    chance, tally = random.Random(seed), Counter()
    start_seconds = 0
    for kill in range(kills):
        launched = time.monotonic()
        node = scanner.node = site.launch()
        if kill % 2:  # a start resumes deliveries and jobs, so it is worth interrupting too
            time.sleep(chance.uniform(0, start_seconds))
        else:
            node.wait_until_ready()
            start_seconds = time.monotonic() - launched
            time.sleep(chance.uniform(0.05, 1.2))
        assert node.process.poll() is None, node.log
        node.process.kill()
        node.wait()
        tally["while_serving" if node.is_ready() else "while_starting"] += 1
        tally["with_work_unfinished"] += not site.store.is_idle()
        if pacs.process.poll() is not None:
            pacs.start()
        elif kill == 0 or chance.random() < 0.2:
            pacs.stop()
            tally["pacs_outages"] += 1
    return tally


def test_every_acknowledged_loop_arrives_with_one_set_of_results(
    scale, measured, make_site, start_orthanc, dcmtk, loops
):
    # Most of the time goes into starting Python, so the full run has a node for each of two cores.
    lanes, kills = scale(short=(1, 3), full=(2, 100))

    def lane(seed):
        pacs = start_orthanc()
        site = make_site(destinations=[destination(pacs)])
        scanner = Scanner(site, dcmtk, loops, seed)
        scanner.start()
        try:
            tally = kill_again_and_again(site, pacs, scanner, kills, seed)
            scanner.node = site.start()
            wait_until(lambda: scanner.acknowledged)
        finally:
            scanner.finished.set()
            scanner.join()
        if pacs.process.poll() is not None:
            pacs.start()
        site.settle(600)

        assert_delivered_once(pacs, scanner.acknowledged)
        counts = site.store.counts()
        assert counts.jobs[JobState.DONE] == sum(counts.jobs.values())
        assert counts.attention == 0
        assert len(pacs.instances()) == 5 * counts.jobs[JobState.DONE]
        return tally + Counter(
            acknowledged=len(scanner.acknowledged), jobs=sum(counts.jobs.values())
        )

    with ThreadPoolExecutor(lanes) as pool:
        measured(kills=lanes * kills, **sum(pool.map(lane, range(lanes)), Counter()))
