"""Segmentations over a loop, as a viewer would save them."""

import numpy as np
from pydicom import Dataset, FileMetaDataset, dcmread
from pydicom.pixels import pack_bits
from pydicom.uid import ExplicitVRLittleEndian, RLELossless, SegmentationStorage, generate_uid

from tests.adapt.sites import SIZE

LABEL_MAP_STORAGE = "1.2.840.10008.5.1.4.1.1.66.7"


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def band(top, size=SIZE):
    mask = np.zeros(size, bool)
    mask[top : top + 12, 90:110] = True
    return mask


def write_seg(path, image, planes, kind="BINARY"):
    """`planes` holds a segment label, a frame number and a mask each."""
    uid = dcmread(image, stop_before_pixels=True).SOPInstanceUID
    numbers = {label: n for n, label in enumerate(dict.fromkeys(p[0] for p in planes), 1)}
    groups = []
    for label, frame, _ in planes:
        source = item(ReferencedSOPInstanceUID=uid, ReferencedFrameNumber=frame)
        groups.append(item(DerivationImageSequence=[item(SourceImageSequence=[source])]))
        if kind != "LABELMAP":
            groups[-1].SegmentIdentificationSequence = [
                item(ReferencedSegmentNumber=numbers[label])
            ]
    levels = {"BINARY": lambda _: 1, "FRACTIONAL": lambda _: 200, "LABELMAP": numbers.get}[kind]
    pixels = np.array([mask * levels(label) for label, _, mask in planes], np.uint8)
    bits = 1 if kind == "BINARY" else 8
    seg = item(
        SOPClassUID=LABEL_MAP_STORAGE if kind == "LABELMAP" else SegmentationStorage,
        SOPInstanceUID=generate_uid(),
        Modality="SEG",
        SegmentationType=kind,
        SegmentSequence=[item(SegmentNumber=n, SegmentLabel=label) for label, n in numbers.items()],
        PerFrameFunctionalGroupsSequence=groups,
        NumberOfFrames=len(planes),
        Rows=pixels.shape[1],
        Columns=pixels.shape[2],
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        BitsAllocated=bits,
        BitsStored=bits,
        HighBit=bits - 1,
        PixelRepresentation=0,
    )
    seg.file_meta = FileMetaDataset(item(TransferSyntaxUID=ExplicitVRLittleEndian))
    if kind == "FRACTIONAL":
        seg.MaximumFractionalValue = 255
        seg.compress(RLELossless, np.maximum(pixels, 30))  # a faint background is no finding
    else:
        seg.PixelData = pack_bits(pixels.ravel()) if bits == 1 else pixels.tobytes()
    seg.save_as(path, enforce_file_format=True)
