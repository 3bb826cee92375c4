"""`lusnode demo`"""

from pathlib import Path
from typing import Annotated

import typer

from dicom_node.cli.common import fail


def demo(
    out: Annotated[Path, typer.Option("--out", "-o", help="Gets the results.")] = Path("demo"),
    seed: Annotated[int, typer.Option(min=0, help="Another seed simulates another lung.")] = 6,
    console: Annotated[
        bool, typer.Option("--console", help="Keep the node running, to look at its console.")
    ] = False,
) -> None:
    """Send a simulated lung loop through a running node, and show what comes out."""
    from dicom_node.demo import DemoError, run_demo
    from dicom_node.jobs import StoreError
    from dicom_node.node.analyst import StartError

    try:
        run_demo(out, seed, console)
    except (DemoError, StartError, StoreError, OSError) as error:
        fail(error)
