"""Which files a call of `summarize` means, and which folder each one's results go to."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from dicom_node.processing.record import FILES, RESULT_FILE, input_path
from dicom_node.reading import UnreadableError, is_dicom

LOOP_SUFFIXES = (
    *(".dcm", ".dicom", ".3gp", ".asf", ".avi", ".flv", ".gif", ".h264", ".hevc", ".m2v", ".m4v"),
    *(".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ogv", ".ts", ".webm", ".wmv"),
)


def find_inputs(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The files to summarize, each once, and those in folders that are neither DICOM nor video."""
    inputs: dict[str, Path] = {}
    skipped = []
    for path in paths:
        for file in _files_under(path) if path.is_dir() else [path]:
            if file == path or _may_be_a_loop(file):
                inputs.setdefault(input_path(file), file)
            else:
                skipped.append(file)
    return list(inputs.values()), skipped


def _files_under(top: Path) -> list[Path]:
    """Without hidden files and earlier results. A closed folder is listed, to be reported."""
    found: list[Path] = []
    walk = os.walk(top, onerror=lambda error: found.append(Path(error.filename)))
    for parent, folders, names in walk:
        folders[:] = [name for name in folders if not name.startswith(".")]
        results = FILES if RESULT_FILE in names else ()
        found += [Path(parent, name) for name in names if name[0] != "." and name not in results]
    return sorted(found)


def _may_be_a_loop(file: Path) -> bool:
    try:
        return file.suffix.lower() in LOOP_SUFFIXES or is_dicom(file)
    except UnreadableError:
        return True  # to be reported, not passed over


def assign_folders(inputs: Sequence[Path], out: Path) -> dict[Path, Path]:
    """`out/<name>`, or `<name>-2` and so on. An input keeps the folder that it had before."""
    earlier = {_input_of(result): result.parent for result in out.glob(f"*/{RESULT_FILE}")}
    folders = {file: earlier[key] for file in inputs if (key := input_path(file)) in earlier}
    # Names are compared without case, as some file systems do.
    taken = {folder.name.casefold() for folder in folders.values()}
    taken |= {path.name.casefold() for path in out.iterdir() if not path.is_dir()}
    taken |= {file.resolve().parent.name.casefold() for file in inputs if _is_in_the_way(file, out)}

    def claim(file: Path, name: str) -> bool:
        if name.casefold() in taken:
            return False
        taken.add(name.casefold())
        folders[file] = out / name
        return True

    names = {file: file.stem if file.stem.strip(".") else "input" for file in inputs}
    colliding = [file for file in inputs if file not in folders and not claim(file, names[file])]
    taken |= {folder.name.casefold() for folder in earlier.values()}
    numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(2))
    for file in colliding:
        while not claim(file, f"{names[file]}-{next(numbers[names[file]])}"):
            pass
    return {file: folders[file] for file in inputs}


def _is_in_the_way(file: Path, out: Path) -> bool:
    """Results written to this input's own folder would replace it."""
    return file.name in FILES and file.resolve().parent.parent == out.resolve()


def _input_of(result: Path) -> str | None:
    try:
        return str(json.loads(result.read_bytes())["input"])
    except (OSError, ValueError, LookupError, TypeError):
        return None
