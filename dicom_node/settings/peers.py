"""Who may send to the node, and where the node delivers."""

from enum import StrEnum
from typing import Annotated, Self

from pydantic import BeforeValidator, Discriminator, Field, HttpUrl, Tag, model_validator

from dicom_node.settings.values import (
    AeTitle,
    ExistingPath,
    Host,
    HostOrNetwork,
    Location,
    MistakeAt,
    Name,
    Port,
    Seconds,
    Secret,
    Section,
)


class Kind(StrEnum):
    """What a destination can ask for."""

    ORIGINAL = "original"
    SUMMARY = "summary"
    OVERLAY = "overlay"
    SEG = "seg"
    REPORT = "report"


class ServerTls(Section):
    certificate: ExistingPath
    key: ExistingPath
    key_password: Secret | None = None
    ca: ExistingPath | None = None  # if set, clients must show a certificate that it signed


class ClientTls(Section):
    ca: ExistingPath | None = None  # the system's authorities if unset
    certificate: ExistingPath | None = None
    key: ExistingPath | None = None
    key_password: Secret | None = None

    @model_validator(mode="after")
    def _certificate_comes_with_its_key(self) -> Self:
        if (self.certificate is None) != (self.key is None):
            raise ValueError("give both `certificate` and `key`, or neither")
        return self


def _switch(tls: object) -> object:
    """Let `tls: true` stand for TLS with the system's authorities."""
    if isinstance(tls, str | bool):
        return {"true": {}, "yes": {}, "false": None, "no": None}.get(str(tls).lower(), tls)
    return tls


def _listed(value: object) -> object:
    return [each.strip() for each in value.split(",")] if isinstance(value, str) else value


OptionalTls = Annotated[ClientTls | None, BeforeValidator(_switch)]
Kinds = Annotated[tuple[Kind, ...], Field(min_length=1), BeforeValidator(_listed)]
Names = Annotated[tuple[Name, ...], Field(min_length=1), BeforeValidator(_listed)]


class Sender(Section):
    ae_title: AeTitle
    host: HostOrNetwork
    destinations: Names | None = None  # all of them if unset
    port: Port | None = None  # where it listens for storage commitment reports
    tls: OptionalTls = None  # for those reports


class _Destination(Section):
    name: Name
    send: Kinds = tuple(Kind)


class DicomDestination(_Destination):
    ae_title: AeTitle
    host: Host
    port: Port
    tls: OptionalTls = None
    storage_commitment: bool = False
    timeout_seconds: Seconds = 30


class WebDestination(_Destination):
    url: HttpUrl  # the DICOMweb root, to which STOW-RS adds /studies
    username: str | None = None
    password: Secret | None = None
    token: Secret | None = None
    tls: OptionalTls = None
    timeout_seconds: Seconds = 30

    @model_validator(mode="after")
    def _credentials_are_usable(self) -> Self:
        if self.url.username or self.url.password:
            raise MistakeAt("move the credentials to `username` and `password`", "url")
        if (self.username is None) != (self.password is None):
            raise ValueError("give both `username` and `password`, or neither")
        if self.token and self.password:
            raise MistakeAt("give a `token` or a `password`, not both", "token")
        if self.tls and self.url.scheme != "https":
            raise MistakeAt("`tls` is set, so start the address with https://", "url")
        return self


class FolderDestination(_Destination):
    folder: Location


def _destination_type(entry: object) -> str:
    if not isinstance(entry, dict):
        return type(entry).__name__ if isinstance(entry, _Destination) else "DicomDestination"
    if "url" in entry:
        return "WebDestination"
    return "FolderDestination" if "folder" in entry else "DicomDestination"


Destination = Annotated[
    Annotated[DicomDestination, Tag("DicomDestination")]
    | Annotated[WebDestination, Tag("WebDestination")]
    | Annotated[FolderDestination, Tag("FolderDestination")],
    Discriminator(_destination_type),
]
