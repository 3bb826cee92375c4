"""`lusnode init`"""

import shlex
from importlib.resources import files

import typer

from dicom_node.cli.common import DEFAULT_CONFIG, ConfigOption, fail


def init(config: ConfigOption = DEFAULT_CONFIG) -> None:
    """Write a commented settings file to start from."""
    template = files("dicom_node").joinpath("settings/template.yaml").read_bytes()
    if config.exists():
        fail(f"{config} exists already and was left alone: name a new file with --config")
    try:
        config.parent.mkdir(parents=True, exist_ok=True)
        config.touch(mode=0o640, exist_ok=False)  # it may come to hold a secret
        config.write_bytes(template)
    except OSError as error:
        fail(f"cannot write {config}: {error.strerror}")
    option = "" if config == DEFAULT_CONFIG else f" --config {shlex.quote(str(config))}"
    typer.echo(f"Wrote {config}. Add your scanners and PACS to it, then run:")
    typer.echo(f"  lusnode check{option}\n  lusnode serve{option}")
