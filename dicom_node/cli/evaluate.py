"""`lusnode evaluate`: measures models on loops that they never learnt from."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from dicom_node.cli.train import Device, Manifests, Outlines, plain_errors


class Part(StrEnum):
    SCORES = "scores"
    MASKS = "masks"
    SUMMARIES = "summaries"
    ABLATIONS = "ablations"


def evaluate(
    manifests: Manifests,
    run: Annotated[
        Path | None, typer.Option(help="A training run: each fold goes to the model without it.")
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="One bundle, for new loops. Default: the shipped one.")
    ] = None,
    part: Annotated[
        list[Part] | None, typer.Option(help="What to measure. Default: scores and masks.")
    ] = None,
    outlines: Outlines = None,
    pleura: Annotated[
        Path | None, typer.Option(exists=True, help="A folder of images/ and pleural-line masks/.")
    ] = None,
    plots: Annotated[Path | None, typer.Option(help="A folder for the plots.")] = None,
    device: Device = "auto",
) -> None:
    """Print fold-wise figures, with confidence intervals over patients."""
    from dicom_node.reading import open_source
    from summarizer.training.evaluation.trial import Trial
    from summarizer.training.manifest import read_manifests

    with plain_errors():
        trial = Trial(read_manifests(manifests), open_source, run, model, plots, device)
        sections = {
            Part.SCORES: trial.scores,
            Part.MASKS: lambda: trial.masks(outlines, manifests[0].parent, pleura),
            Part.SUMMARIES: trial.summaries,
            Part.ABLATIONS: trial.ablations,
        }
        for each in part or [Part.SCORES, Part.MASKS]:
            typer.echo(sections[each]())
