"""The overlay: the key frames with everything drawn in, for viewers that cannot draw a SEG."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pydicom.uid import JPEGBaseline8Bit

from sr_writer import drawing, wording
from sr_writer.dicom.calibration import calibration
from sr_writer.dicom.encoding import Attributes
from sr_writer.dicom.files import write_image
from sr_writer.dicom.instances import Family
from sr_writer.drawing import COLOURS, DARK, GREY, LIGHT, WHITE, write
from sr_writer.source import Source
from sr_writer.summary import key_frame_attributes
from summarizer.loop import Box, Mask, Pixels
from summarizer.results import Finding, Summary

MIN_WIDTH = 560  # what the caption needs
MAX_SIDE = 1280
CAPTION_HEIGHT = 160
_MARGIN = 12
# JPEG would wash out a line of one pixel, and OpenCV's next width is three.
_TWO_PIXELS_WIDE = np.array([(0, 0), (1, 0), (0, -1)], np.int32)
_STRIP_TOP, _STRIP_BOTTOM = 8, 20


class Overlay:
    """The picture in grey, so that only outlines have colour, above a caption that hides none."""

    def __init__(self, source: Source, summary: Summary) -> None:
        self._source, self._summary = source, summary
        rows, columns = source.header.Rows, source.header.Columns
        self._scale: float = min(max(1, MIN_WIDTH / columns), MAX_SIDE / max(rows, columns))
        self._picture = self._scaled(Box(0, 0, columns, rows))
        self._width = max(MIN_WIDTH, self._picture.width + self._picture.width % 2)
        self._indices = [key_frame.index for key_frame in summary.key_frames]
        self._caption = self._draw_caption()

    @property
    def scan_box(self) -> Box:
        return self._scaled(self._summary.scan_box)

    def draw(self, position: int, grey: Pixels, masks: Mapping[Finding, Mask]) -> Pixels:
        """The key frame at `position` in the summary. Safe to call from several threads."""
        height, width = self._picture.height, self._picture.width
        frame = np.empty((height + CAPTION_HEIGHT, self._width, 3), np.uint8)
        if self._scale != 1:
            method = cv2.INTER_AREA if self._scale < 1 else cv2.INTER_LINEAR
            grey = np.asarray(cv2.resize(grey, (width, height), interpolation=method))
        cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR, frame[:height, :width])
        frame[:height, width:] = 0
        for finding, mask in masks.items():
            cv2.polylines(frame, self._outlines(mask), True, COLOURS[finding])
        frame[height:] = self._caption
        self._mark_position(frame[height:], position)
        return frame

    def write(self, path: Path, family: Family, jpeg_frames: Iterable[bytes]) -> None:
        attributes = {
            **family.image_header("overlay"),
            **key_frame_attributes(self._source, self._indices),
            **self._calibration(),
            **drawing.JPEG_PIXELS,
            "Rows": self._picture.height + CAPTION_HEIGHT,
            "Columns": self._width,
            "DerivationDescription": "Key frames with a model's outlines and scores drawn in",
        }
        write_image(path, attributes, JPEGBaseline8Bit, jpeg_frames)

    def _calibration(self) -> Attributes:
        """A resized picture keeps its shape but is not calibrated: the summary is for measuring."""
        return {
            keyword: value
            for keyword, value in calibration(self._source.header).items()
            if self._scale == 1 or keyword == "PixelAspectRatio"
        }

    def _scaled(self, box: Box) -> Box:
        left, top = int(box.left * self._scale), int(box.top * self._scale)
        right, bottom = round(box.right * self._scale), round(box.bottom * self._scale)
        return Box(left, top, max(right, left + 1), max(bottom, top + 1))

    def _outlines(self, mask: Mask) -> list[Any]:
        corner = self._summary.scan_box.left, self._summary.scan_box.top
        contours, _ = cv2.findContours(
            mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=corner
        )
        lines = [((contour + 0.5) * self._scale).astype(np.int32) for contour in contours]
        return [line + shift for line in lines for shift in _TWO_PIXELS_WIDE]

    def _strip_x(self, index: int) -> int:
        return _MARGIN + (self._width - 2 * _MARGIN) * index // self._source.frame_count

    def _fill_strip(self, caption: Pixels, start: int, stop: int, colour: drawing.Colour) -> None:
        left = self._strip_x(start)
        caption[_STRIP_TOP:_STRIP_BOTTOM, left : max(self._strip_x(stop), left + 1)] = colour

    def _draw_caption(self) -> Pixels:
        """The part of the caption that every frame has."""
        scores = self._summary.scores
        caption = drawing.canvas(CAPTION_HEIGHT, self._width, DARK)
        self._fill_strip(caption, 0, self._source.frame_count, (64, 64, 64))
        for index in self._indices:
            self._fill_strip(caption, index, index + 1, GREY)
        write(caption, wording.VERDICTS[scores.verdict], _MARGIN, 68, 0.7)
        write(caption, wording.score_line(scores.severity, scores.abnormal), _MARGIN, 90, 0.55)
        drawing.legend(caption, self._summary.findings, _MARGIN, 113, 0.5)
        write(caption, wording.NOT_ASSESSED_LINE, _MARGIN, 134, 0.48, LIGHT)
        write(caption, wording.DISCLAIMER, _MARGIN, 152, 0.44, LIGHT)
        return caption

    def _mark_position(self, caption: Pixels, position: int) -> None:
        key_frame = self._summary.key_frames[position]
        index, x = key_frame.index, self._strip_x(key_frame.index)
        caption[_STRIP_TOP - 4 : _STRIP_BOTTOM + 4, x - 1 : x + 2] = WHITE
        where = f"Source frame {index + 1} of {self._source.frame_count}"
        write(caption, f"{where}, frame score {key_frame.severity:.1f}", _MARGIN, 41, 0.5, LIGHT)
        skipped = index - self._indices[position - 1] - 1 if position else 0
        if skipped:
            write(caption, f"Cut: {skipped} skipped", self._width - 150, 41, 0.5)
