"""`lusnode check`"""

from concurrent.futures import ThreadPoolExecutor

import typer

from dicom_node.cli.common import DEFAULT_CONFIG, ConfigOption, fail, open_settings

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


def check(config: ConfigOption = DEFAULT_CONFIG) -> None:
    """Validate the settings and try each destination. Nothing is stored there."""
    settings = open_settings(config).current

    from dicom_node.network.probe import Level, probe
    from dicom_node.network.review import review

    failures = 0
    with ThreadPoolExecutor(len(settings.destinations) + 1) as pool:
        heading = f"{config} is valid: {settings.ae_title} on {settings.host}:{settings.port}"
        sections = {heading: pool.submit(lambda: list(review(settings)))}
        for destination in settings.destinations:
            trial = pool.submit(probe, destination, settings.ae_title)
            sections[f"Destination {destination.name}"] = trial
        for heading, remarks in sections.items():
            typer.secho(heading, bold=True)
            for remark in remarks.result():
                level = typer.style(f"{remark.level:8}", fg=_COLOURS[remark.level])
                typer.echo(f"  {level}{remark.text}")
                failures += remark.level is Level.FAILED
    if failures:
        fail(f"{failures} {'check' if failures == 1 else 'checks'} failed.")
