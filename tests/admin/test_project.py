"""The files around the code, held to the code."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path
from typing import get_args

from pydantic import BaseModel, TypeAdapter

from dicom_node.settings import Settings
from dicom_node.settings.watching import RELOADED

ROOT = Path(__file__).parents[2]
PACKAGES = ("dicom_node", "sr_writer", "summarizer")


def normalised(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def imported_packages():
    for path in (path for package in PACKAGES for path in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_the_dependencies_are_what_the_source_imports():
    providers = packages_distributions()
    foreign = set(imported_packages()) - {*PACKAGES, *sys.stdlib_module_names, "_typeshed"}
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    imported = {normalised(providers[name][0]) for name in foreign}
    assert imported | {"timm"} == set(map(normalised, declared))


def models_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for inner in get_args(annotation) for model in models_in(inner)]


def leaves(model, prefix=""):
    """Each key's dotted name, with its field. The `tls` sections are described once."""
    for name, field in model.model_fields.items():
        sections = models_in(field.annotation)
        if not sections or name == "tls":
            yield prefix + name, field
        for section in sections:
            yield from leaves(section, "tls." if name == "tls" else f"{prefix}{name}.")


def test_the_reference_lists_every_setting_with_its_default():
    page = (ROOT / "docs/settings.md").read_text()
    documented = dict(re.findall(r"(?m)^\| `([\w.]+)` \| (.*?) \|", page))
    fields = dict(leaves(Settings))
    assert set(documented) == set(fields)
    for key, field in fields.items():
        if literal := re.fullmatch(r"`(.*)`", documented[key]):
            kind = TypeAdapter(field.rebuild_annotation())
            assert kind.validate_python(literal[1]) == kind.validate_python(field.default), key
        elif not key.startswith("tls."):
            assert (documented[key] == "required") == field.is_required(), key
            assert field.is_required() or not isinstance(field.default, str | int | float), key
    without_restart = re.search(r"Edits to (.*?) apply", page, re.DOTALL)[1]
    assert set(re.findall(r"`(\w+)`", without_restart)) == set(RELOADED)


def test_the_admin_guide_lists_every_metric(site):
    metrics = re.findall(r"# TYPE (lusnode_\w+)", site.client().get("/metrics").text)
    assert set(re.findall(r"lusnode_\w+", (ROOT / "docs/admin.md").read_text())) == set(metrics)
