"""The commands and the console, as a user calls them."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import httpx

from benchmarks.speed.loops import Clip
from benchmarks.speed.rig import Rig
from benchmarks.speed.table import held, seconds, show

HEADS = ("call", "time", "target", "held")
FOLDER_LOOPS = 10


def _lusnode(*arguments: object, repeats: int = 1) -> float:
    command = [sys.executable, "-m", "dicom_node", *map(str, arguments)]
    return seconds(lambda: subprocess.run(command, check=True, capture_output=True), repeats)


def interface_rows(rig: Rig, clip: Clip, path: Path) -> Iterator[tuple[str, ...]]:
    config = ("--config", rig.site.config)
    for arguments in (["--help"], ["check", *config], ["jobs", *config]):
        time = _lusnode(*arguments, repeats=3)
        yield f"`lusnode {arguments[0]}`", show(time), "< 1 s", held(time < 1)

    loops, out = path.parent / "loops", path.parent / "out"
    loops.mkdir()
    for number in range(FOLDER_LOOPS):
        clip.write(loops / f"{number}.dcm", 100)
    many = f"{FOLDER_LOOPS} loops of 100 frames"
    for case, given in (("900 frames", path), (many, loops)):
        time = _lusnode("summarize", given, "--out", out, *config)
        yield f"`lusnode summarize`, {case}", show(time), "", ""
    time = _lusnode("adapt", "suggest", loops, "--count", 5, "--out", out / "labels.csv")
    yield f"`lusnode adapt suggest`, {many}", show(time), "", ""

    console = rig.site.settings["console"]
    job = max(rig.site.store.jobs(), key=lambda job: job.size)
    with httpx.Client(
        base_url=f"http://127.0.0.1:{console['port']}",
        headers={"Authorization": f"Bearer {console['token']}"},
        trust_env=False,
        timeout=60,
    ) as client:
        for case, page in {
            "overview": "/",
            "page of the 9,000-frame loop": f"/jobs/{job.id}",
            "its collage": f"/jobs/{job.id}/collage.jpg",
            "its outlines": f"/jobs/{job.id}/outlines.json",
        }.items():
            time = seconds(lambda page=page: client.get(page).raise_for_status())
            yield f"console: {case}", show(time), "", ""
