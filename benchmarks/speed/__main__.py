"""python -m benchmarks.speed: Markdown tables on standard output, the node's log on the other."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import torch
import typer

from benchmarks.speed import interfaces, stages, targets
from benchmarks.speed.baseline import time_prototype
from benchmarks.speed.loops import Clip, screens
from benchmarks.speed.rig import running_rig
from benchmarks.speed.table import print_table
from summarizer.analyser import Analyser

BASELINE_SAMPLE = 90


def main(
    device: Annotated[str, typer.Option(help="For lusnode; the baseline is on the CPU.")] = "cpu",
    model: Annotated[Path | None, typer.Option(help="A bundle other than the shipped one.")] = None,
    loop: Annotated[Path | None, typer.Option(help="A real lung loop, not a simulated.")] = None,
    full_baseline: Annotated[
        bool, typer.Option(help="Run the baseline on all 900 frames.")
    ] = False,
    jpeg_only: Annotated[bool, typer.Option(help="Skip other encodings and interfaces.")] = False,
    scratch: Annotated[Path | None, typer.Option(help="A folder on the disk to time.")] = None,
) -> None:
    """Time lusnode end to end, beside the prototype's networks, in one run."""
    analyser, frames = Analyser.load(model, device), screens(loop)
    gpu = analyser.runner.device.type == "cuda"
    load = os.getloadavg()[0]
    sample = targets.FRAMES if full_baseline else BASELINE_SAMPLE
    prototype_frame, gigaflop = time_prototype(sample)
    print(
        f"{len(os.sched_getaffinity(0))} cores of {_processor()}, load {load:.1f} at the start; "
        f"{torch.cuda.get_device_name(analyser.runner.device) if gpu else 'no GPU used'}; "
        f"torch {torch.__version__}; model {analyser.identity}; "
        f"{'a real' if loop else 'a simulated'} loop. The baseline takes {gigaflop:.1f} GFLOP a "
        f"frame, and ran at {1 / prototype_frame:.1f} frames/s over {sample} frames.\n"
    )
    with TemporaryDirectory(dir=scratch) as name, running_rig(Path(name), model, device) as rig:
        folder = Path(name)
        clip = Clip.encode("JPEG", frames, folder)
        rows, jpeg_time = targets.jpeg_rows(rig, clip, folder, prototype_frame, gpu)
        print_table("JPEG loops, end to end", targets.HEADS, rows)
        path = clip.write(folder / "900.dcm", targets.FRAMES)
        if not jpeg_only:
            calls = interfaces.interface_rows(rig, clip, path)
            print_table("Commands and console", interfaces.HEADS, calls)
            others = targets.codec_rows(rig, frames, folder, jpeg_time)
            print_table("Other encodings, end to end", targets.HEADS, others)
        alone = stages.stage_rows(rig, clip, path, analyser)
        print_table("Stages of 900 JPEG frames", stages.HEADS, alone)


def _processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    return next(names, os.uname().machine)


typer.run(main)
