"""`lusnode train`: makes a model bundle from a manifest of labelled loops."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from dicom_node.cli.common import fail
from summarizer.training.pairing import Pairing
from summarizer.training.recipe import Method, Recipe

Manifests = Annotated[
    list[Path],
    typer.Argument(exists=True, dir_okay=False, help="CSV files that list loops and labels."),
]
Outlines = Annotated[
    Path | None, typer.Option(exists=True, dir_okay=False, help="Outlines on real frames (JSONL).")
]
Device = Annotated[str, typer.Option(help="auto, cpu or cuda.")]


@contextmanager
def plain_errors() -> Iterator[None]:
    from dicom_node.reading import UnreadableError
    from summarizer.bundle import BundleError
    from summarizer.device import DeviceError
    from summarizer.training.errors import TrainingError

    try:
        yield
    except (BundleError, DeviceError, TrainingError, UnreadableError, OSError) as error:
        fail(": ".join([*getattr(error, "__notes__", []), str(error)]))


def train(
    manifests: Manifests,
    out: Annotated[Path, typer.Option(help="The run's folder.")] = Path("runs/latest"),
    outlines: Outlines = None,
    unsure_zeros: Annotated[
        list[str] | None, typer.Option(help="A set whose 0 for a finding may mean unmentioned.")
    ] = None,
    name: Annotated[str, typer.Option(help="The model's name in results.")] = Recipe.name,
    seed: Annotated[int, typer.Option(min=0)] = Recipe.seed,
    simulated_stills: Annotated[int, typer.Option(min=1)] = Recipe.simulated_stills,
    simulator_steps: Annotated[int, typer.Option(min=1)] = Recipe.simulator_steps,
    medaug: Annotated[Pairing | None, typer.Option(help="Pretrain by this rule.")] = Recipe.medaug,
    medaug_steps: Annotated[int, typer.Option(min=1)] = Recipe.medaug_steps,
    real_steps: Annotated[int, typer.Option(min=1)] = Recipe.real_steps,
    masks: Annotated[Method, typer.Option(help="How unmasked frames teach.")] = Recipe.masks,
    policy_steps: Annotated[int, typer.Option(min=1)] = Recipe.policy_steps,
    draw_consolidation: Annotated[
        bool, typer.Option(help="Turn it off if no real outlines show that it works.")
    ] = Recipe.draw_consolidation,
    device: Device = "auto",
) -> None:
    """Train a model, and one without each fold to calibrate it. Run it again to resume."""
    from dicom_node.reading import open_source
    from summarizer.training.corpus import load_footage
    from summarizer.training.manifest import read_manifests, without_unsure_zeros
    from summarizer.training.outlines import read_outlines
    from summarizer.training.pipeline import Run, bundle_folder

    recipe = Recipe(
        name=name,
        seed=seed,
        simulated_stills=simulated_stills,
        simulator_steps=simulator_steps,
        medaug=medaug,
        medaug_steps=medaug_steps,
        real_steps=real_steps,
        masks=masks,
        policy_steps=policy_steps,
        draw_consolidation=draw_consolidation,
    )
    with plain_errors():
        clips = read_manifests(manifests)
        outlined = read_outlines(outlines, manifests[0].parent, clips, open_source)
        clips = [without_unsure_zeros(c) if c.set in (unsure_zeros or []) else c for c in clips]
        footage = load_footage(clips, open_source, out / "cache")
        names = ", ".join(path.name for path in manifests)
        run = Run(footage, outlined, recipe, out, device=device, notes={"manifests": names})
        for held_out in (*run.folds, None):
            run.bundle(held_out).save(bundle_folder(out, held_out))
    typer.echo(
        f"The model is in {bundle_folder(out)}. Measure it: lusnode evaluate --run {out} ..."
    )
