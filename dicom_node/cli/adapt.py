"""`lusnode adapt`: from a site's own loops and an hour of labelling to its own model."""

import secrets
import threading
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dicom_node.cli.common import fail, open_settings
from dicom_node.cli.train import plain_errors
from summarizer.training.pairing import Pairing

if TYPE_CHECKING:
    from dicom_node.settings import Settings

app = typer.Typer(no_args_is_help=True, help="Adapt the model to this site's scanners.")


class Target(StrEnum):
    SEVERITY = "severity"
    QUALITY = "quality"


Folders = Annotated[
    list[Path],
    typer.Argument(metavar="FOLDER...", exists=True, help="DICOM or video loops, at any depth."),
]
Config = Annotated[
    Path | None, typer.Option("--config", "-c", help="Take the model and limits from this file.")
]
Model = Annotated[Path | None, typer.Option(help="The current model, if not the shipped one.")]
SHEET = Path("labels.csv")


@app.command()
def suggest(
    folders: Folders,
    count: Annotated[int, typer.Option(min=1, help="How many loops to add to the sheet.")] = 40,
    out: Annotated[
        Path, typer.Option(dir_okay=False, help="The sheet. Its rows and labels are kept.")
    ] = SHEET,
    target: Annotated[Target, typer.Option(help="Which grade to learn.")] = Target.SEVERITY,
    sampler: Annotated[
        str | None, typer.Option(help="Such as svm-dist-corr or perceptron-bvsb-id.")
    ] = None,
    model: Model = None,
    config: Config = None,
) -> None:
    """Pick the loops that are most worth labelling, given the labels so far."""
    settings = _settings(config, model)

    from dicom_node.adapt import suggesting
    from dicom_node.adapt.archive import survey, work_folder
    from dicom_node.adapt.sheet import add_loops, read_entries
    from summarizer.analyser import Analyser
    from summarizer.training.active.sampler import DEFAULTS, SAMPLERS

    method = SAMPLERS.get(sampler.lower()) if sampler else DEFAULTS[target]
    if method is None:
        fail(f"--sampler: {sampler!r} is not one of {', '.join(SAMPLERS)}")
    with plain_errors():
        entries = read_entries(out) if out.exists() else {}
        analyser = Analyser.load(settings.model, settings.device)
        archive = survey(folders, entries, analyser, settings, work_folder(out))
        chosen = suggesting.suggest(archive, entries, count, target, method)
        add_loops(out, chosen)
    typer.echo("\n".join(archive.describe()))
    if len(chosen) < count:
        typer.echo(f"Fewer than {count}: the rest are in the sheet, or are near-duplicates.")
    if videos := sum(not loop.patient for loop in archive.loops if loop.path in chosen):
        typer.echo(f"Videos name no patient: fill in the patient column for those {videos}.")
    typer.echo(f"Added {len(chosen)} to {out}. Next: lusnode adapt label {out}")


@app.command()
def label(
    sheet: Annotated[Path, typer.Argument(exists=True, dir_okay=False)] = SHEET,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 0,
    config: Config = None,
) -> None:
    """Serve the labelling page, on this machine only, until Ctrl-C."""
    settings = _settings(config, None)

    from dicom_node.adapt.labelling import labelling_app
    from dicom_node.adapt.sheet import read_entries
    from dicom_node.console.web import serving

    token = secrets.token_urlsafe(24)
    with plain_errors(), suppress(KeyboardInterrupt):
        read_entries(sheet)  # a bad cell is named here, not in the radiologist's browser
        with serving(labelling_app(sheet, token, settings.limits), "127.0.0.1", port) as url:
            typer.echo(f"Open {url}/#token={token}\nAnswers go to {sheet} at once. Ctrl-C stops.")
            threading.Event().wait()


@app.command()
def train(
    folders: Folders,
    labels: Annotated[Path, typer.Option(exists=True, dir_okay=False, help="The sheet.")] = SHEET,
    out: Annotated[
        Path, typer.Option(help="A new folder for the model, which takes its name.")
    ] = Path("site-model"),
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Start without the current model's weights.")
    ] = False,
    pairing: Annotated[
        Pairing, typer.Option(metavar="RULE", help="Which loops MedAug takes for alike.")
    ] = Pairing.SAME_STUDY_SAME_SIDE,
    steps: Annotated[int, typer.Option(min=1, help="The time taken is in proportion.")] = 300,
    model: Model = None,
    config: Config = None,
) -> None:
    """Train this site's model and compare it with the current one. Run it again to resume."""
    settings, out = _settings(config, model), out.resolve()
    if out.exists():
        fail(f"{out} exists, and a node may be using it: give --out a new name")

    from dicom_node.adapt.archive import survey, work_folder
    from dicom_node.adapt.cohort import assign
    from dicom_node.adapt.comparison import verdict
    from dicom_node.adapt.segmentations import read_masks
    from dicom_node.adapt.sheet import read_entries
    from dicom_node.adapt.training import REPORT_FILE, Adaptation, site_recipe
    from summarizer.analyser import Analyser

    with plain_errors():
        entries, work = read_entries(labels), work_folder(labels)
        current = Analyser.load(settings.model, settings.device)
        archive = survey(folders, entries, current, settings, work)
        clips = assign(archive, entries)
        outlined, problems = read_masks(archive, clips, settings.limits)
        problems += [
            f"{path}: label left out: this patient has a copy of a held-out patient's loop"
            for path, entry in entries.items()
            if entry.is_labelled and path not in clips
        ]
        typer.echo("\n".join([*archive.describe(), *problems, f"Outlined frames: {len(outlined)}"]))
        contests = Adaptation(archive, clips, outlined, current, settings).run(
            site_recipe(out.name, steps, pairing), work, out, from_scratch=from_scratch
        )
    typer.echo(f"{verdict(contests)[1]}\nThe report: {out / REPORT_FILE}")
    typer.echo(f"The line for the node's settings, should you switch: model: {out}")


def _settings(config: Path | None, model: Path | None) -> "Settings":
    from dicom_node.settings import Settings

    settings = open_settings(config).current if config else Settings()
    return settings.model_copy(update={"model": model or settings.model})
