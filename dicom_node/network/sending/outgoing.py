"""A file that is to be sent."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydicom.uid import UID, ExplicitVRLittleEndian, ImplicitVRLittleEndian

from dicom_node.network.part10 import Identity, read_file_start
from dicom_node.network.protocol.streaming import CHUNK_SIZE, Bytes

UNCOMPRESSED = (ExplicitVRLittleEndian, ImplicitVRLittleEndian)
_STORED_BYTES_PER_SECOND = 5_000_000  # by a slow archive, after the last byte has reached it


class ConversionError(Exception):
    """The object cannot be put into another transfer syntax."""


@dataclass(frozen=True)
class Outgoing:
    path: Path
    identity: Identity
    offset: int  # of the data set
    size: int

    @classmethod
    def open(cls, path: Path) -> Self:
        return cls(path, *read_file_start(path), path.stat().st_size)

    @property
    def syntaxes(self) -> list[UID]:
        """What it can be sent in, best first."""
        return list(dict.fromkeys((self.identity.transfer_syntax, *UNCOMPRESSED)))

    @property
    def patience(self) -> float:
        """Seconds to wait for the answer, on top of the destination's timeout."""
        return self.size / _STORED_BYTES_PER_SECOND

    def chunks(self, start: int = 0) -> Iterator[Bytes]:
        with self.path.open("rb", buffering=0) as file:
            file.seek(start)
            while chunk := file.read(CHUNK_SIZE):
                yield chunk

    def data_set(self, syntax: UID) -> Iterator[Bytes]:
        """Byte for byte in its own syntax. In another, reading may raise ConversionError."""
        if syntax == self.identity.transfer_syntax:
            return self.chunks(self.offset)
        from dicom_node.network.sending.conversion import convert  # its codecs are slow to import

        return convert(self, syntax)
