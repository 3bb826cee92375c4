"""The Image Pixel attributes: checked for decoding, and copied for a derived object."""

from dataclasses import dataclass

import numpy as np
from pydicom import DataElement, Dataset
from pydicom.datadict import dictionary_VR

from dicom_node.reading.attributes import integer, stated_frame_count
from dicom_node.reading.errors import UnreadableError

SAMPLES_PER_PIXEL = {
    **dict.fromkeys(["MONOCHROME1", "MONOCHROME2", "PALETTE COLOR"], 1),
    **dict.fromkeys(["RGB", "YBR_FULL", "YBR_FULL_422", "YBR_PARTIAL_422"], 3),
    **dict.fromkeys(["YBR_ICT", "YBR_RCT"], 3),
}
PALETTE = [
    keyword
    for colour in ("Red", "Green", "Blue")
    for keyword in (
        f"{colour}PaletteColorLookupTableDescriptor",
        f"{colour}PaletteColorLookupTableData",
        f"Segmented{colour}PaletteColorLookupTableData",
    )
]
WINDOW = ["WindowCenter", "WindowWidth"]
LOSSY_HISTORY = [f"LossyImageCompression{part}" for part in ("", "Ratio", "Method")]


@dataclass(frozen=True)
class Layout:
    frames: int
    rows: int
    columns: int
    photometric: str
    planar: bool = False
    bits_allocated: int = 8
    bits_stored: int = 8
    signed: bool = False

    @classmethod
    def of(cls, header: Dataset) -> "Layout":
        allocated = integer(header, "BitsAllocated")
        layout = cls(
            frames=stated_frame_count(header),
            rows=integer(header, "Rows"),
            columns=integer(header, "Columns"),
            photometric=str(header.get("PhotometricInterpretation", "")).strip().upper(),
            planar=integer(header, "PlanarConfiguration") == 1,
            bits_allocated=allocated,
            bits_stored=integer(header, "BitsStored", allocated),
            signed=integer(header, "PixelRepresentation") == 1,
        )
        layout._check(integer(header, "SamplesPerPixel", 1))
        return layout

    def _check(self, samples: int) -> None:
        sizes = {"NumberOfFrames": self.frames, "Rows": self.rows, "Columns": self.columns}
        for keyword, size in sizes.items():
            if size < 1:
                raise UnreadableError(f"{keyword} is missing or not a positive number")
        if SAMPLES_PER_PIXEL.get(self.photometric) != samples:
            raise UnreadableError(
                f"PhotometricInterpretation {self.photometric[:16]!r} "
                f"with SamplesPerPixel {samples} is not supported"
            )
        if self.bits_allocated not in (8, 16) or not 0 < self.bits_stored <= self.bits_allocated:
            raise UnreadableError(
                f"BitsAllocated {self.bits_allocated} with BitsStored {self.bits_stored} "
                "is not supported: samples must be of 8 or 16 bits"
            )

    def check_bitstream(self, rows: int, columns: int, samples: int) -> None:
        if (rows, columns, samples) != (self.rows, self.columns, self.samples):
            raise UnreadableError(
                f"a compressed frame is {columns}×{rows} with {samples} samples a pixel, but the "
                f"header says {self.columns}×{self.rows} with {self.samples}"
            )

    @property
    def samples(self) -> int:
        return SAMPLES_PER_PIXEL[self.photometric]

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.rows, self.columns, 3) if self.samples == 3 else (self.rows, self.columns)

    @property
    def dtype(self) -> np.dtype[np.uint8 | np.uint16]:
        return np.dtype(f"<u{self.bits_allocated // 8}")

    @property
    def frame_bytes(self) -> int:
        """Of a frame with no chroma subsampling."""
        return self.rows * self.columns * self.samples * self.dtype.itemsize

    def description(self) -> Dataset:
        description = Dataset()
        description.Rows, description.Columns = self.rows, self.columns
        description.SamplesPerPixel = self.samples
        description.PhotometricInterpretation = self.photometric
        if self.samples > 1:
            description.PlanarConfiguration = int(self.planar)
        description.BitsAllocated = self.bits_allocated
        description.BitsStored = self.bits_stored
        description.HighBit = self.bits_stored - 1
        description.PixelRepresentation = int(self.signed)
        return description


def describe(layout: Layout, header: Dataset) -> Dataset:
    """What a little-endian object needs to say about frames copied from the source."""
    description = layout.description()
    big_endian = header.original_encoding[1] is False
    keywords = LOSSY_HISTORY + PALETTE * (layout.photometric == "PALETTE COLOR")
    if layout.photometric.startswith("MONOCHROME") and layout.bits_stored > 8:
        keywords += WINDOW
    for element in (header[keyword] for keyword in keywords if keyword in header):
        if element.VR in dictionary_VR(element.tag) or element.VR == "OB":
            swap = big_endian and element.VR == "OW"
            value = swap_words(element.value) if swap else element.value
            description.add(DataElement(element.tag, element.VR, value))
    return description


def swap_words(data: bytes) -> bytes:
    return np.frombuffer(data, np.uint16).byteswap().tobytes()
