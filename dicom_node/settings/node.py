"""The whole settings file."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, SecretStr, model_validator

from dicom_node.settings.analysis import AnalysisSettings
from dicom_node.settings.peers import Destination, DicomDestination, Sender, ServerTls
from dicom_node.settings.values import (
    AeTitle,
    Days,
    Host,
    Location,
    MistakeAt,
    Port,
    Seconds,
    Secret,
    Section,
    is_loopback,
)
from sr_writer.zones import DEFAULT_ZONES

_POSTGRESQL_URL = re.compile(
    r"postgres(ql)?(\+psycopg)?://([^@]*@)?(\[[^]@]+\]|[^@:/?]*)(:\d+)?([/?][^@]*)?"
)


def _postgresql(url: SecretStr) -> SecretStr:
    """A second @ would turn the rest of the password into a host, which errors then quote."""
    if not _POSTGRESQL_URL.fullmatch(url.get_secret_value()):
        raise ValueError(
            "write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with %40 for any other @, "
            "or remove the line to use SQLite"
        )
    return url


def _token(token: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]{16,}", token.get_secret_value()):
        raise ValueError("use 16 or more ASCII characters, or remove the line to have one made")
    return token


def _pattern(pattern: str) -> str:
    try:
        matches_anything = re.search(pattern, "")
    except re.error as error:
        raise ValueError(f"{error}: write a regular expression, in 'single quotes'") from None
    if matches_anything:
        raise ValueError("this would match every loop: write the text that marks the zone")
    return pattern


_ANY_CASE = BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)


class ExamSettings(Section):
    quiet_seconds: Seconds = 120
    zones: dict[str, Annotated[str, AfterValidator(_pattern)]] = DEFAULT_ZONES


class Retention(Section):
    delivered_days: Days = 7


class ConsoleSettings(Section):
    enabled: bool = True
    host: Host = "127.0.0.1"
    port: Port = 11180
    token: Annotated[Secret, AfterValidator(_token)] | None = None
    tls: ServerTls | None = None


class LogSettings(Section):
    level: Annotated[Literal["debug", "info", "warning", "error"], _ANY_CASE] = "info"
    format: Annotated[Literal["auto", "text", "json"], _ANY_CASE] = "auto"


class Settings(AnalysisSettings):
    ae_title: AeTitle = "LUSNODE"
    host: Host = "127.0.0.1"
    port: Port = 11112
    tls: ServerTls | None = None
    data_dir: Location = Path("data")
    database: Annotated[Secret, AfterValidator(_postgresql)] | None = None
    mode: Annotated[Literal["live", "shadow"], _ANY_CASE] = "live"
    senders: tuple[Sender, ...] = ()
    destinations: tuple[Destination, ...] = ()
    discard_originals: bool = False
    retention: Retention = Retention()
    exam: ExamSettings = ExamSettings()
    console: ConsoleSettings = ConsoleSettings()
    log: LogSettings = LogSettings()

    def route(self, sender: Sender | None) -> tuple[Destination, ...]:
        """Where a sender's objects go. Without a `senders` list, there is no entry to pass."""
        if sender is None or sender.destinations is None:
            return self.destinations
        return tuple(each for each in self.destinations if each.name in sender.destinations)

    @model_validator(mode="after")
    def _strangers_stay_out(self) -> Self:
        if not self.senders and not is_loopback(self.host):
            raise MistakeAt(
                f"anyone could send to {self.host}: list the scanners under `senders`, "
                "or listen on 127.0.0.1",
                "host",
            )
        return self

    @model_validator(mode="after")
    def _is_not_its_own_destination(self) -> Self:
        """It would take each object for delivered, and in time delete the only copy."""
        for index, each in enumerate(self.destinations):
            if (
                isinstance(each, DicomDestination)
                and (each.ae_title, each.port) == (self.ae_title, self.port)
                and (is_loopback(each.host) or each.host == self.host)
            ):
                message = "this is the node itself: give the PACS's `ae_title`, `host` and `port`"
                raise MistakeAt(message, "destinations", index)
        return self

    @model_validator(mode="after")
    def _routes_are_unambiguous(self) -> Self:
        names = [destination.name for destination in self.destinations]
        for index, name in enumerate(names):
            if name in names[:index]:
                message = f"another destination is named {name!r}: rename one"
                raise MistakeAt(message, "destinations", index, "name")
        callers = [(sender.ae_title, sender.host) for sender in self.senders]
        for index, sender in enumerate(self.senders):
            if callers[index] in callers[:index]:
                raise MistakeAt("this sender is listed twice: remove one", "senders", index)
            for name in sender.destinations or ():
                if name not in names:
                    message = f"no destination is named {name!r}: choose from {names}"
                    raise MistakeAt(message, "senders", index, "destinations")
        return self
