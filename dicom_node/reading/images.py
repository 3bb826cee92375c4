"""The frames of a DICOM file that stores them one by one, compressed or not."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from pydicom import Dataset
from pydicom.uid import ExplicitVRLittleEndian

from dicom_node.reading import jpeg
from dicom_node.reading.codecs import LOSSY_JPEG
from dicom_node.reading.display import Samples, display_for
from dicom_node.reading.errors import reading
from dicom_node.reading.layout import Layout, describe
from dicom_node.reading.pipeline import FrameCache, ahead
from dicom_node.reading.pixel_data import Compressed, Uncompressed
from sr_writer.source import StoredFrames
from summarizer.loop import Pixels


class ImageFrames:
    def __init__(
        self, header: Dataset, pixels: Compressed | Uncompressed, cache: FrameCache
    ) -> None:
        self._header = header
        self._pixels = pixels
        self._cache = cache
        self._codec = pixels.codec if isinstance(pixels, Compressed) else None
        layout = replace(pixels.layout, planar=False)
        self._colour_jpeg = self._codec is LOSSY_JPEG and layout.samples == 3
        if self._colour_jpeg or layout.photometric in ("YBR_ICT", "YBR_RCT"):
            layout = replace(layout, photometric="RGB")  # the decoder has converted it already
        elif layout.photometric == "YBR_FULL_422":
            layout = replace(layout, photometric="YBR_FULL")
        self._decoded_layout = layout
        examples = sorted({0, layout.frames // 2, layout.frames - 1})
        self._display = display_for(
            layout, header, lambda: list(self._each(self._samples, examples))
        )

    def grey(self, indices: Sequence[int]) -> Iterator[Pixels]:
        if self._colour_jpeg and self._pixels.layout.bits_allocated == 8:
            return self._each(self._luma, indices)
        return self._each(lambda index: self._display.grey(self._samples(index)), indices)

    def rgb(self, indices: Sequence[int]) -> Iterator[Pixels]:
        return self._each(lambda index: self._display.rgb(self._samples(index)), indices)

    def stored(self, indices: Sequence[int]) -> StoredFrames:
        description = self._describe(self._pixels.layout)
        return StoredFrames(self._pixels.syntax, description, map(self._pixels.stored, indices))

    def uncompressed(self, indices: Sequence[int]) -> StoredFrames:
        frames = (frame.tobytes() for frame in self._each(self._pixels.samples, indices))
        return StoredFrames(ExplicitVRLittleEndian, self._describe(self._decoded_layout), frames)

    def _describe(self, layout: Layout) -> Dataset:
        description = describe(layout, self._header)
        if self._codec is LOSSY_JPEG:
            description.LossyImageCompression = "01"
        return description

    def _each(self, decode: Callable[[int], Samples], indices: Sequence[int]) -> Iterator[Samples]:
        def work(index: int) -> Samples:
            with reading(f"frame {index + 1} of the pixel data"):
                return decode(index)

        return ahead(work, indices, self._pixels.layout.frame_bytes)

    def _luma(self, index: int) -> Pixels:
        return jpeg.decode_lossy(self._pixels.stored(index), self._pixels.layout, grey=True)

    def _samples(self, index: int) -> Samples:
        if index in self._cache:
            return self._cache[index]
        samples = self._pixels.samples(index)
        if self._codec and self._codec.slow:
            self._cache.offer(index, samples)
        return samples
