"""`lusnode summarize`: the node's analysis, on files."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dicom_node.cli.common import fail, open_settings

if TYPE_CHECKING:
    from dicom_node.processing.record import Result
    from dicom_node.settings import AnalysisSettings


def summarize(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...", readable=False, help="DICOM or video files, or folders of them."
        ),
    ],
    out: Annotated[Path, typer.Option("--out", "-o", help="Gets one folder for each input.")],
    config: Annotated[
        Path | None, typer.Option("--config", "-c", help="Analyse as the node of this file does.")
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="A trained bundle, instead of the shipped one.")
    ] = None,
    device: Annotated[str | None, typer.Option(help="auto, cpu, cuda or cuda:N.")] = None,
    latents: Annotated[
        bool, typer.Option("--latents", help="Save the frames' latents too, as HDF5.")
    ] = False,
) -> None:
    """Summarize and score loops that are in files. Exits with 1 if any was unreadable."""
    settings = _settings(config, model=model, device=device)

    from dicom_node.processing import process, record_unreadable
    from dicom_node.processing.batch import assign_folders, find_inputs

    files, skipped = find_inputs(inputs)
    for file in skipped:
        typer.echo(f"{typer.format_filename(file)}: skipped: neither DICOM nor video", err=True)
    if not files:
        fail("found no DICOM or video files")

    # Read when torch is imported. Its threads would otherwise spin, and starve those that decode.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    from sr_writer.wording import DISCLAIMER, NOT_ASSESSED_LINE
    from summarizer.analyser import Analyser
    from summarizer.bundle import BundleError
    from summarizer.device import DeviceError

    unreadable = 0
    try:
        analyser = Analyser.load(settings.model, settings.device)
        out.mkdir(parents=True, exist_ok=True)
        for file, folder in assign_folders(files, out).items():
            try:
                result = process(file, folder, analyser, settings, latents=latents)
            except Exception as error:  # one input must not cost the rest their results
                reason = f"the analysis failed: {type(error).__name__}: {error}"
                result = record_unreadable(file, folder, analyser, reason)
            unreadable += result["status"] == "unreadable"
            name, place = typer.format_filename(file), typer.format_filename(folder)
            typer.echo(f"{name}: {_outcome(result)} -> {place}")
    except (BundleError, DeviceError) as error:
        fail(error)
    except OSError as error:
        fail(f"cannot write the results to {out}: {error.strerror}")
    typer.echo(f"{NOT_ASSESSED_LINE} {DISCLAIMER}")
    if unreadable:
        fail(f"{unreadable} of {len(files)} inputs could not be read")


def _settings(config: Path | None, **options: object) -> "AnalysisSettings":
    from pydantic import ValidationError

    from dicom_node.settings import AnalysisSettings

    settings = open_settings(config).current if config else AnalysisSettings()
    given = {name: value for name, value in options.items() if value is not None}
    try:
        checked = AnalysisSettings.model_validate(given)
    except ValidationError as error:
        mistake = error.errors()[0]
        fail(f"--{mistake['loc'][0]}: {mistake['msg'].removeprefix('Value error, ')}")
    return settings.model_copy(update={name: getattr(checked, name) for name in given})


def _outcome(result: "Result") -> str:
    from sr_writer.wording import VERDICTS, score_line

    if "reason" in result:
        return f"{result['status']}: {result['reason']}"
    return (
        f"{VERDICTS[result['verdict']]}. {score_line(result['severity'], result['abnormal'])}; "
        f"{len(result['key_frames'])} of {result['frames']} frames kept"
    )
