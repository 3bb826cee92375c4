"""What the commands share: the `--config` option and the way they stop on a mistake."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

if TYPE_CHECKING:
    from dicom_node.settings import SettingsFile

DEFAULT_CONFIG = Path("node.yaml")

ConfigOption = Annotated[
    Path, typer.Option("--config", "-c", envvar="LUSNODE_CONFIG", help="The settings file.")
]


def fail(message: object) -> NoReturn:
    typer.secho(str(message), fg="red", err=True)
    raise typer.Exit(1)


def open_settings(path: Path) -> "SettingsFile":
    from dicom_node.settings import SettingsError, SettingsFile

    try:
        return SettingsFile(path)
    except SettingsError as error:
        fail(error)
