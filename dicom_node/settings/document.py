"""YAML as plain text values, with the line of each.

YAML would guess types, and make the AE titles 0123, NO and 1e3 into 83, False and 1000. Here
every value stays as it was typed, and the setting that it belongs to decides what it means.
"""

import re
from dataclasses import dataclass
from itertools import count

import yaml

Keys = tuple[str | int, ...]
_Entries = dict[str, tuple[yaml.Node, yaml.Node]]  # key and value, by the key's text

_MAX_VALUES = 100_000  # aliases can make a small file expand without end
_CURLY_QUOTES = tuple("\u2018\u201c\u201e")


@dataclass(frozen=True)
class Document:
    values: object
    lines: dict[Keys, int]

    def line(self, keys: Keys) -> int:
        """The line of a value or, if it is absent, of the nearest section around it."""
        while keys not in self.lines:
            keys = keys[:-1]
        return self.lines[keys]


def parse(content: bytes) -> Document:
    lines: dict[Keys, int] = {(): 1}
    values_seen = count()

    def convert(node: yaml.Node, keys: Keys, line: int) -> object:
        lines[keys] = line + 1
        if next(values_seen) > _MAX_VALUES:
            raise _mistake(node, "too many values", "use fewer aliases")
        if isinstance(node, yaml.MappingNode):
            return {
                name: convert(value, (*keys, name), key.start_mark.line)
                for name, (key, value) in _entries(node).items()
                if not _is_unset(name, value)
            }
        if isinstance(node, yaml.SequenceNode):
            return [
                convert(item, (*keys, index), item.start_mark.line)
                for index, item in enumerate(node.value)
            ]
        return _text(node)

    # Text pasted from a web page has no-break spaces, which YAML does not count as spaces.
    root = yaml.compose(content.replace("\N{NO-BREAK SPACE}".encode(), b" "), yaml.SafeLoader)
    if root is None or root.value == "":
        # Also what a watcher sees while an editor is saving: it must not mean "no destinations".
        raise yaml.MarkedYAMLError(problem="no settings here", note="`lusnode init` writes some")
    return Document(convert(root, (), root.start_mark.line), lines)


def _text(scalar: yaml.Node) -> str:
    """A value, unless taking it literally would surely not be what was meant."""
    text: str = scalar.value
    if scalar.tag.startswith("!"):
        raise _mistake(scalar, "YAML drops text that starts with !", "put the value in quotes")
    if text.startswith(_CURLY_QUOTES):
        raise _mistake(scalar, "these are a word processor's quotes", "type straight ones")
    if re.match(r"\$(\{|[A-Z_]+(/|$))", text):
        fix = "write the value itself or, for a secret, {env: VARIABLE}"
        raise _mistake(scalar, "variables are not expanded", fix)
    return text


def _entries(mapping: yaml.MappingNode) -> _Entries:
    own: _Entries = {}
    merged: _Entries = {}
    for key, value in mapping.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _mistake(key, "this is not a key", "write `key: value`")
        if key.value == "<<" and isinstance(value, yaml.MappingNode):
            merged |= _entries(value)
        elif key.value in own:
            first = own[key.value][0].start_mark.line + 1
            raise _mistake(key, f"`{key.value}` is already set on line {first}", "keep only one")
        else:
            own[key.value] = key, value
    return merged | own


def _is_unset(name: str, value: yaml.Node) -> bool:
    """Whether a key with nothing after it, or `null`, may stand for its default."""
    if name == "ae_title":  # NULL is a legal title
        return False
    if name in ("tls", "ca") and value.value == "":  # half-written, and the default is less safe
        return False
    return value.tag == "tag:yaml.org,2002:null"


def _mistake(node: yaml.Node, problem: str, fix: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark, note=fix)
