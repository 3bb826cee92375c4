"""The `lusnode` command. Each subcommand imports what is slow only once it runs."""

from typing import Annotated

import typer

from dicom_node.cli import adapt
from dicom_node.cli.check import check
from dicom_node.cli.demo import demo
from dicom_node.cli.evaluate import evaluate
from dicom_node.cli.init import init
from dicom_node.cli.jobs import jobs
from dicom_node.cli.serve import serve
from dicom_node.cli.summarize import summarize
from dicom_node.cli.train import train
from dicom_node.cli.worker import worker

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(init)
app.command()(check)
app.command()(serve)
app.command()(worker)
app.command()(jobs)
app.command()(summarize)
app.command()(demo)
app.command()(train)
app.command()(evaluate)
app.add_typer(adapt.app, name="adapt")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"lusnode {version('lusnode')}")
        raise typer.Exit


@app.callback()
def lusnode(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """A DICOM node that summarizes and scores lung ultrasound loops.

    Research software, not a medical device.
    """
