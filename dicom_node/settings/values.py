"""The kinds of value that settings hold, each with a message that says how to put it right."""

import ipaddress
import os
import re
from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    SecretStr,
    ValidationInfo,
)

_HOST_NAME = re.compile(r"([\w-]{1,63}\.)*(?=[\w-]*[^\W\d])[\w-]{1,63}\.?", re.ASCII)


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        str_strip_whitespace=True,
        hide_input_in_errors=True,
        validate_default=True,
    )


class MistakeAt(ValueError):  # noqa: N818
    """A mistake found by comparing values, with the keys that lead to the one to change."""

    def __init__(self, message: str, *keys: str | int) -> None:
        super().__init__(message)
        self.keys = keys


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _ae_title(title: str) -> str:
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", title):
        raise ValueError(
            f"{title!r} is not an AE title: use 1 to 16 ASCII characters and no backslash"
        )
    return title


def _name(name: str) -> str:
    if not re.fullmatch(r"\w[\w .-]{0,63}", name):
        raise ValueError(f"{name!r} is not a name: use up to 64 letters, digits, spaces or . _ -")
    return name


def _host(host: str) -> str:
    if _HOST_NAME.fullmatch(host):
        return host
    try:
        return str(ipaddress.ip_address(host))
    except ValueError:
        raise ValueError(
            f"{host!r} is not an address or a host name: write one such as 10.1.2.3 or "
            "pacs.example.org, with no port and no leading zeros"
        ) from None


def _host_or_network(host: str) -> str:
    if "/" not in host:
        return _host(host)
    try:
        return str(ipaddress.ip_network(host))
    except ValueError as error:
        raise ValueError(f"{error}: write a network such as 10.1.2.0/24") from None


def _not_blank(path: object) -> object:
    if path == "":
        raise ValueError("the path is empty: give one, or remove the line")
    return path


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    folder = info.context["folder"] if info.context else Path.cwd()
    return Path(os.path.normpath(folder / os.path.expanduser(path)))  # noqa: PTH111


def _existing(path: Path) -> Path:
    if not os.access(path, os.R_OK):
        raise ValueError(f"{path} is missing or unreadable: paths start at the settings file")
    return path


def _fetch_secret(source: object, info: ValidationInfo) -> object:
    match source:
        case {"env": str(variable), **others} if not others:
            secret = os.environ.get(variable, "").strip()
            origin = f"the environment variable {variable} is not set"
        case {"file": str(name), **others} if not others:
            path = _beside_the_file(Path(name), info)
            try:
                secret = path.read_text(encoding="utf-8-sig").strip()
            except (OSError, UnicodeError) as error:
                raise ValueError(f"cannot read the secret: {error}") from None
            origin = f"{path} is empty"
        case dict() | list():
            raise ValueError("write {env: VARIABLE} or {file: PATH}")
        case _:
            return source
    if not secret:
        raise ValueError(f"{origin}: put the secret there")
    return secret


def _with_unit(size: object) -> object:
    if isinstance(size, str) and not re.fullmatch(r"0|\d+(\.\d+)? ?[kmgt]?i?b", size, re.I):
        raise ValueError(f"{size!r} is not a size: write a number and a unit, such as 500 MB")
    return size


AeTitle = Annotated[str, AfterValidator(_ae_title)]
Name = Annotated[str, AfterValidator(_name)]
Host = Annotated[str, AfterValidator(_host)]
HostOrNetwork = Annotated[str, AfterValidator(_host_or_network)]
Port = Annotated[int, Field(ge=1, le=65535)]
Count = Annotated[int, Field(ge=1)]
Seconds = Annotated[float, Field(gt=0, le=86_400)]
Days = Annotated[float, Field(ge=0, le=36_500)]
Size = Annotated[ByteSize, BeforeValidator(_with_unit)]
Location = Annotated[Path, BeforeValidator(_not_blank), AfterValidator(_beside_the_file)]
ExistingPath = Annotated[Location, AfterValidator(_existing)]
Secret = Annotated[SecretStr, Field(min_length=1), BeforeValidator(_fetch_secret)]
