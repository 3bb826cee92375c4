"""`lusnode jobs`"""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from dicom_node.cli.common import DEFAULT_CONFIG, ConfigOption, fail, open_settings

if TYPE_CHECKING:
    from dicom_node.jobs import JobStore


class Action(StrEnum):
    LIST = "list"
    SHOW = "show"
    RETRY = "retry"
    REANALYSE = "reanalyse"
    DISMISS = "dismiss"
    ABANDON = "abandon"


def jobs(
    action: Annotated[Action, typer.Argument(help="As above.")] = Action.LIST,
    target: Annotated[
        str | None, typer.Argument(metavar="JOB", help="A job's ID, or the start of it.")
    ] = None,
    config: ConfigOption = DEFAULT_CONFIG,
    state: Annotated[
        str | None, typer.Option(help="List only queued, running, done, set_aside or expired.")
    ] = None,
    attention: Annotated[
        bool, typer.Option("--attention", help="List only what needs attention.")
    ] = False,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="List at most so many.")] = 20,
    as_json: Annotated[bool, typer.Option("--json", help="List or show as JSON.")] = False,
) -> None:
    """List, show, retry or re-analyse jobs, whether or not the node is running.

    \b
    list           the newest jobs, what each destination is owed, and what failed
    show JOB       one job, with its deliveries and files
    retry [JOB]    try failed deliveries and set-aside jobs again, now
    reanalyse JOB  make and send new results
    dismiss JOB    take a job off the list of those that need attention
    abandon NAME   give up what a destination that is gone for good is owed
    """
    settings = open_settings(config).current
    from dicom_node.jobs import JobStore, StoreError

    if action == Action.LIST and target is not None:
        fail("`list` takes no job: use `show`")
    if action not in (Action.LIST, Action.RETRY) and not target:
        fail(f"`{action}` needs {'a destination' if action == Action.ABANDON else 'a job'}")
    try:
        # Opening the store would make it, perhaps for the wrong user.
        if not (settings.data_dir / "spool.json").exists():
            typer.echo("[]" if as_json else f"No jobs: no node has run in {settings.data_dir}.")
            raise typer.Exit(0 if action == Action.LIST else 1)
        with closing(JobStore.open(settings)) as store:
            if action == Action.LIST:
                _list(store, state, attention, limit, as_json)
            elif action == Action.SHOW:
                _show(store, target or "", as_json)
            else:
                typer.echo(_act(store, action, target))
    except (StoreError, OSError) as error:
        fail(error)


def _act(store: "JobStore", action: Action, target: str | None) -> str:
    if action == Action.RETRY or target is None:
        count = store.retry(target)
        return f"Trying {count} again." if count else "Nothing was stuck."
    if action == Action.REANALYSE:
        store.reanalyse(target)
        return "Queued for a new analysis."
    if action == Action.DISMISS:
        store.dismiss(target)
        return "Dismissed."
    count = store.abandon(target) or fail(f"Nothing is owed to a destination named {target!r}.")
    return f"Deliveries given up: {count}."


def _list(store: "JobStore", state: str | None, attention: bool, limit: int, as_json: bool) -> None:
    from dicom_node.jobs import JobState
    from dicom_node.wording import ago, moment, outcome
    from sr_writer.wording import NOT_ASSESSED_LINE

    if state is not None and state not in list(JobState):
        fail(f"{state!r} is not a state: choose from {', '.join(JobState)}")
    found = store.jobs(JobState(state) if state else None, attention, limit)
    if as_json:
        typer.echo(json.dumps([asdict(job) for job in found], indent=2))
        return
    _print_table(
        ("JOB", "RECEIVED", "SENDER", "STATE", "RESULT"),
        [
            (
                job.id[:12],
                moment(job.received_at),
                job.sender,
                job.state,
                outcome(job) + (" (flagged)" if job.flag and job.needs_attention else ""),
            )
            for job in found
        ],
    )
    if any(job.verdict for job in found):
        typer.echo(f"{NOT_ASSESSED_LINE}\n")
    _print_table(
        ("DESTINATION", "WAITING", "REFUSED", "DELIVERED", "LAST", "DOWN"),
        [
            (to.name, to.waiting, to.refused, to.delivered, ago(to.last_delivery), to.cause or "")
            for to in store.destinations()
        ],
    )
    _print_table(
        ("JOB", "NOT DELIVERED", "DESTINATION", "STATE", "CAUSE"),
        [
            (failed.job_id[:12], failed.kind, failed.destination, failed.state, failed.cause)
            for failed in store.failed_deliveries(limit)
        ],
    )
    counts = store.counts()
    tally = [f"{count} {name.replace('_', ' ')}" for name, count in counts.jobs.items()]
    typer.echo(f"Jobs: {', '.join(tally)}. Needing attention: {counts.attention}.")


def _show(store: "JobStore", job_id: str, as_json: bool) -> None:
    from dicom_node.wording import ago, moment, outcome
    from sr_writer.wording import NOT_ASSESSED, percent

    job = store.job(job_id) or fail(f"No single job has an ID that starts with {job_id!r}.")
    deliveries = store.deliveries(job.id)
    places = {"original": store.spool.original(job), "results": store.spool.results(job)}
    files = {name: str(path) for name, path in places.items() if path.exists()}
    if as_json:
        whole = asdict(job) | files | {"deliveries": [asdict(each) for each in deliveries]}
        typer.echo(json.dumps(whole, indent=2))
        return
    facts = {
        "state": job.state,
        "received": moment(job.received_at),
        "sender": job.sender,
        "instance": job.sop_instance_uid,
        "status": job.status,
        "result": outcome(job),
        "abnormal": job.abnormal is not None and percent(job.abnormal),
        "not assessed": job.verdict and NOT_ASSESSED,
        "flag": job.flag,
    }
    _print_table(("job", job.id), [fact for fact in (facts | files).items() if fact[1]])
    _print_table(
        ("OBJECT", "DESTINATION", "STATE", "UPDATED", "CAUSE"),
        [(d.kind, d.destination, d.state, ago(d.updated_at), d.cause or "") for d in deliveries],
    )


def _print_table(heading: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """One line a row whatever the terminal's width, so that IDs can be copied and searched."""
    from dicom_node.logs import printable

    if not rows:
        return
    cells = [[printable(str(cell)) for cell in row] for row in (heading, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    typer.echo("\n".join(lines) + "\n")
