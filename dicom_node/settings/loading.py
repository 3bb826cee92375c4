"""Read a settings file, and name the line and the fix of each mistake in it."""

from difflib import get_close_matches
from pathlib import Path
from typing import get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from dicom_node.settings.document import Document, Keys, parse
from dicom_node.settings.node import Settings
from dicom_node.settings.peers import DicomDestination
from dicom_node.settings.values import MistakeAt

_MAX_BYTES = 1_000_000
_EXPECTED = {
    "model_type": "expected indented `key: value` lines, or {key: value}",
    "dict_type": "expected indented `key: value` lines, or {key: value}",
    "tuple_type": "expected a list: start each entry with `- `, or write [first, second]",
    "string_type": "expected one value: put it in quotes if it holds brackets or a colon",
    "path_type": "expected one path: put it in quotes if it holds brackets or a colon",
    "int_parsing": "expected a whole number, in digits only",
    "float_parsing": "expected a number such as 2.5, with no unit or comma",
    "bool_parsing": "expected true or false",
    "too_short": "this is empty: fill it in, or remove the line",
}


class SettingsError(Exception):
    """What is wrong with a settings file, one mistake a line."""


def load_settings(path: Path) -> Settings:
    document = _read(path)
    try:
        return Settings.model_validate(document.values, context={"folder": path.absolute().parent})
    except ValidationError as invalid:
        mistakes = sorted(
            (document.line(keys), _dotted(keys), fix)
            for keys, fix in map(_explain, _root_causes(invalid.errors()))
        )
        lines = [f"{path}, line {line}: {where}{fix}" for line, where, fix in mistakes]
        raise SettingsError("\n".join(lines)) from None


def _read(path: Path) -> Document:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise SettingsError(f"{path} is over 1 MB, so it is no settings file")
        return parse(path.read_bytes())
    except FileNotFoundError:
        raise SettingsError(f"{path} does not exist: `lusnode init` writes one") from None
    except OSError as error:
        raise SettingsError(f"cannot read {path}: {error.strerror}") from None
    except yaml.reader.ReaderError as error:
        line = path.read_bytes().count(b"\n", 0, error.position) + 1
        raise SettingsError(f"{path}, line {line}: {error.reason}: save it as UTF-8 text") from None
    except yaml.MarkedYAMLError as error:
        raise SettingsError(f"{path}, {_explain_syntax(error)}") from None
    except RecursionError:
        raise SettingsError(f"{path} is nested too deeply to be a settings file") from None


def _explain_syntax(error: yaml.MarkedYAMLError) -> str:
    """Never quotes the line, which may hold a secret."""
    problem, context = error.problem or "", error.context or ""
    unclosed = "flow" in context or "quoted" in context or "simple key" in context
    mark = error.context_mark if unclosed else error.problem_mark
    if error.note:
        fix = error.note
    elif "'\\t'" in problem:
        fix = "use spaces, not tabs"
    elif "alias" in problem:
        problem, fix = "undefined alias", "put a value that starts with * in quotes"
    elif "`" in problem:
        fix = "remove the ``` lines that came with the pasted text"
    elif "escape" in problem:
        fix = "put text with backslashes in 'single quotes'"
    elif "flow" in context or "quoted" in context:
        fix = "close the bracket or quote that opens here, with commas between entries"
    else:
        fix = "write `key: value` with a space, line it up with its neighbours, and quote symbols"
    return f"line {mark.line + 1 if mark else 1}: {problem}: {fix}"


def _root_causes(errors: list[ErrorDetails]) -> list[ErrorDetails]:
    """Leave out what follows from another mistake: a misspelt key is also a missing one."""
    misspelt = {error["loc"][:-1] for error in errors if error["type"] == "extra_forbidden"}
    parents = {error["loc"][:-1] for error in errors}
    return [
        error
        for error in errors
        if not (error["type"] == "missing" and error["loc"][:-1] in misspelt)
        and not (error["type"] == "too_short" and error["loc"] in parents)
    ]


def _explain(error: ErrorDetails) -> tuple[Keys, str]:
    sections = _sections(Settings)
    keys = tuple(key for key in error["loc"] if key not in sections)  # a union's tag is no key
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, MistakeAt):
        return keys + cause.keys, str(cause)
    if isinstance(cause, ValueError):
        return keys, str(cause)
    if error["type"] == "extra_forbidden":
        return keys, f"unknown key: {_suggest(error['loc'])}"
    if error["type"] == "missing":
        return keys[:-1], f"add `{keys[-1]}`"
    return keys, _EXPECTED.get(error["type"], error["msg"].replace("Input should", "this must"))


def _sections(annotation: object) -> dict[str, type[BaseModel]]:
    """The models within a type, by name, outermost first."""
    found, inner = {}, get_args(annotation)
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        found[annotation.__name__] = annotation
        inner = tuple(field.annotation for field in annotation.model_fields.values())
    for each in inner:
        found |= _sections(each)
    return found


def _suggest(location: Keys) -> str:
    *parents, unknown = location
    sections = _sections(Settings)
    section: type[BaseModel] = Settings
    for key in parents:
        if isinstance(key, str):
            within = sections.get(key) or section.model_fields[key].annotation
            section = next(iter(_sections(within).values()))
    known = list(section.model_fields)
    if section is DicomDestination:  # what a destination is taken for without one of these
        known += ["folder", "url"]
    if close := get_close_matches(str(unknown).lower(), known, n=1, cutoff=0.7):
        return f"did you mean `{close[0]}`?"
    if any(unknown in other.model_fields for other in sections.values()):
        return f"it belongs elsewhere, so check its indentation; here go {', '.join(known)}"
    return f"choose from {', '.join(known)}"


def _dotted(keys: Keys) -> str:
    names = [key for key in keys if isinstance(key, str)]
    return f"{'.'.join(names)}: " if names else ""
