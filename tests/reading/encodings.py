"""One loop in every encoding that scanners use, made by DCMTK, GDCM and ffmpeg."""

import subprocess

import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.encaps import encapsulate, generate_frames
from pydicom.pixels import convert_color_space
from pydicom.tag import Tag

from tests.support import program


def run(name, *arguments, stdin=None):
    command = [program(name), *map(str, arguments)]
    result = subprocess.run(command, input=stdin, capture_output=True, timeout=300)
    assert result.returncode == 0, result.stderr.decode(errors="replace")


def write_plain(path, pixels, photometric="MONOCHROME2", bits=8, rate=25, **attributes):
    """An uncompressed loop. An attribute of None is left out."""
    dataset = Dataset()
    dataset.SOPClassUID = uid.UltrasoundMultiFrameImageStorage
    dataset.StudyInstanceUID = uid.generate_uid()
    dataset.SeriesInstanceUID = uid.generate_uid()
    dataset.Modality = "US"
    dataset.PatientName = "Private^Patient"
    dataset.PatientID = "PRIVATE-4711"
    dataset.FrameIncrementPointer = Tag("FrameTime")
    dataset.FrameTime = round(1000 / rate, 4)
    dataset.set_pixel_data(np.ascontiguousarray(pixels), photometric, bits)
    return _save(dataset, path, attributes)


def edit(path, **attributes):
    return _save(dcmread(path), path, attributes)


def region(left, top, right, bottom, spatial_format=1, data_type=1):
    item = Dataset()
    item.RegionSpatialFormat, item.RegionDataType = spatial_format, data_type
    item.RegionLocationMinX0, item.RegionLocationMinY0 = left, top
    item.RegionLocationMaxX1, item.RegionLocationMaxY1 = right, bottom
    return item


def change_frame(path, index, change):
    dataset = dcmread(path)
    frames = list(generate_frames(dataset.PixelData, number_of_frames=dataset.NumberOfFrames))
    frames[index] = change(frames[index])
    return edit(path, PixelData=encapsulate(frames))


def _save(dataset, path, attributes):
    for keyword, value in attributes.items():
        if value is None:
            dataset.pop(keyword, None)
        else:
            setattr(dataset, keyword, value)
    dataset.save_as(path, enforce_file_format=True)
    return path


def to_luma(colour):
    return np.rint(colour @ [0.299, 0.587, 0.114]).astype(np.uint8)


def _colour(frames):
    return frames if frames.ndim == 4 else np.stack([frames] * 3, axis=-1)


def mono(path, frames, rate):
    return write_plain(path, frames, rate=rate)


def inverted(path, frames, rate):
    return write_plain(path, 255 - frames, "MONOCHROME1", rate=rate)


def deep(bits, stated_bits=None):
    def write(path, frames, rate):
        pixels = np.rint(frames / 255 * (2**bits - 1)).astype(np.uint16)
        return write_plain(path, pixels, bits=stated_bits or bits, rate=rate)

    return write


def windowed_signed(path, frames, rate):
    pixels = frames.astype(np.int16) * 4 - 1000
    return write_plain(path, pixels, bits=16, rate=rate, WindowCenter=-489.5, WindowWidth=1021)


def rgb(path, frames, rate):
    return write_plain(path, _colour(frames), "RGB", rate=rate)


def planar(path, frames, rate):
    planes = _colour(frames).transpose(0, 3, 1, 2).tobytes()
    return edit(rgb(path, frames, rate), PlanarConfiguration=1, PixelData=planes)


def ybr(photometric):
    def write(path, frames, rate):
        pixels = convert_color_space(_colour(frames), "RGB", "YBR_FULL")
        return write_plain(path, pixels, photometric, rate=rate)

    return write


def palette(path, frames, rate):
    """Shuffled, so that the indices look like nothing until the palette is applied."""
    greys = np.random.default_rng(0).permutation(256)
    table = {}
    for colour in ("Red", "Green", "Blue"):
        table[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        table[f"{colour}PaletteColorLookupTableData"] = (greys * 257).astype("<u2").tobytes()
    indices = np.argsort(greys).astype(np.uint8)[frames]
    return write_plain(path, indices, "PALETTE COLOR", rate=rate, **table)


def converted(write_source, *command):
    def write(path, frames, rate):
        run(*command, write_source(path.with_name(f"plain-{path.name}"), frames, rate), path)
        return path

    return write


def video(container, *options):
    def write(path, frames, rate):
        size = f"{frames.shape[2]}x{frames.shape[1]}"
        source = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", size, "-r", rate, "-i", "-"]
        target = [*options, "-f", container, path]
        run("ffmpeg", "-y", *source, *target, stdin=_colour(frames).tobytes())
        return path

    return write


def embedded(write_video, syntax, fragments=1):
    def write(path, frames, rate):
        stream = write_video(path.with_suffix(".stream"), frames, rate).read_bytes()
        dataset = dcmread(rgb(path, frames, rate))
        dataset.file_meta.TransferSyntaxUID = syntax
        dataset.PhotometricInterpretation = "YBR_PARTIAL_420"
        dataset.PixelData = encapsulate([stream], fragments, has_bot=False)
        return _save(dataset, path, {})

    return write


H264 = ("-c:v", "libx264", "-preset", "veryfast", "-crf", "14", "-pix_fmt", "yuv420p")
HEVC = ("-c:v", "libx265", "-preset", "ultrafast", "-crf", "10", "-pix_fmt")
MPEG2 = ("-c:v", "mpeg2video", "-q:v", "2", "-bf", "2", "-pix_fmt", "yuv420p")
BT709 = ("-vf", "scale=out_color_matrix=bt709", "-colorspace", "bt709")

LOSSLESS_COLOUR = {
    "rgb": rgb,
    "rgb planar": planar,
    "rgb big-endian": converted(rgb, "dcmconv", "+tb"),
    "rgb rle": converted(rgb, "dcmcrle"),
    "rgb rle gdcm": converted(planar, "gdcmconv", "--rle"),
    "rgb jpeg lossless": converted(rgb, "dcmcjpeg", "+e1"),
    "rgb jpeg lossless gdcm": converted(rgb, "gdcmconv", "--jpeg"),
    "rgb jpeg-ls": converted(rgb, "dcmcjpls"),
    "rgb jpeg-ls by plane": converted(planar, "dcmcjpls", "+iv"),
    "rgb jpeg 2000": converted(rgb, "gdcmconv", "--j2k"),
}
LOSSLESS_GREY = {
    "explicit": mono,
    "implicit": converted(mono, "dcmconv", "+ti"),
    "big-endian": converted(mono, "dcmconv", "+tb"),
    "deflated": converted(mono, "dcmconv", "+td"),
    "bare data set": converted(mono, "dcmconv", "+ti", "-F"),
    "rle": converted(mono, "dcmcrle"),
    "jpeg lossless": converted(mono, "dcmcjpeg", "+el"),
    "jpeg-ls": converted(mono, "dcmcjpls"),
    "jpeg 2000": converted(mono, "gdcmconv", "--j2k"),
    "monochrome1": inverted,
    "monochrome1 jpeg-ls": converted(inverted, "dcmcjpls"),
    "12 bits": deep(12),
    "12 bits said to be 16": deep(12, 16),
    "12 bits jpeg lossless": converted(deep(12), "dcmcjpeg", "+e1"),
    "12 bits jpeg-ls": converted(deep(12), "dcmcjpls"),
    "12 bits rle": converted(deep(12), "dcmcrle"),
    "12 bits big-endian": converted(deep(12), "dcmconv", "+tb"),
    "16 bits": deep(16),
    "16 bits jpeg 2000": converted(deep(16), "gdcmconv", "--j2k"),
    "signed and windowed": windowed_signed,
    "signed jpeg 2000": converted(windowed_signed, "gdcmconv", "--j2k"),
    "palette": palette,
    "palette rle": converted(palette, "dcmcrle"),
    "palette big-endian": converted(palette, "dcmconv", "+tb"),
}
LOSSY_COLOUR = {
    "ybr": ybr("YBR_FULL"),
    "ybr 4:2:2": ybr("YBR_FULL_422"),
    "ybr rle": converted(ybr("YBR_FULL"), "dcmcrle"),
    "ybr jpeg lossless": converted(ybr("YBR_FULL"), "dcmcjpeg", "+e1"),
    "ybr jpeg 2000": converted(ybr("YBR_FULL"), "gdcmconv", "--j2k"),
    "jpeg": converted(rgb, "dcmcjpeg", "+eb"),
    "jpeg 4:4:4": converted(rgb, "dcmcjpeg", "+eb", "+s4"),
    "jpeg rgb": converted(rgb, "dcmcjpeg", "+eb", "+cr", "+s4"),
    "jpeg fragmented": converted(rgb, "dcmcjpeg", "+eb", "+fs", "1", "-ot"),
    "jpeg decompressed": converted(converted(rgb, "dcmcjpeg", "+eb"), "dcmdjpeg", "+cn"),
    "jpeg 2000 lossy": converted(rgb, "gdcmconv", "--j2k", "--lossy", "-q", "45"),
}
LOSSY_GREY = {
    "jpeg grey": converted(mono, "dcmcjpeg", "+eb"),
    "jpeg 12 bits": converted(deep(12), "dcmcjpeg", "+ee"),
    "jpeg-ls near-lossless": converted(mono, "dcmcjpls", "+en"),
}
EMBEDDED_VIDEO = {
    "mpeg-2": embedded(video("mpeg2video", *MPEG2), uid.MPEG2MPML),
    "h.264": embedded(video("mp4", *H264), uid.MPEG4HP41),
    "h.264 transport stream": embedded(video("mpegts", *H264), uid.MPEG4HP41F, fragments=3),
    "h.264 elementary": embedded(video("h264", *H264), uid.MPEG4HP41),
    "hevc": embedded(video("mp4", *HEVC, "yuv420p"), uid.HEVCMP51),
    "hevc 10 bits": embedded(video("mp4", *HEVC, "yuv420p10le"), uid.HEVCM10P51),
}
VIDEO_FILES = {
    "mp4": video("mp4", *H264, "-movflags", "+faststart"),
    "mp4 full range": video("mp4", *H264, "-pix_fmt", "yuvj420p"),
    "mov bt.709": video("mov", *H264, *BT709),
    "mkv": video("matroska", *H264),
    "avi": video("avi", "-c:v", "mpeg4", "-q:v", "2"),
    "avi mjpeg": video("avi", "-c:v", "mjpeg", "-q:v", "2"),
    "mpeg": video("mpeg", *MPEG2),
    "gif": video("gif", "-vf", "split[a][b];[a]palettegen[p];[b][p]paletteuse=dither=none"),
}
COLOUR = LOSSLESS_COLOUR | LOSSY_COLOUR | EMBEDDED_VIDEO | VIDEO_FILES
ENCODINGS = COLOUR | LOSSLESS_GREY | LOSSY_GREY
