import shutil

import pytest

from summarizer.bundle import SHIPPED, Bundle, BundleError


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(SHIPPED, tmp_path / "model")


def test_a_bundle_keeps_its_identity_when_saved_again(analyser, tmp_path):
    analyser.bundle.save(tmp_path)
    assert Bundle.load(tmp_path).identity == analyser.identity


def test_the_shipped_bundle_is_within_its_size_limit():
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) < 30e6


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("weights.safetensors", None, "No such file"),
        ("model.json", None, "No such file"),
        ("weights.safetensors", lambda data: data[:-1] + bytes([data[-1] ^ 1]), "is damaged"),
        ("model.json", lambda data: data[:100], "is damaged"),
        ("model.json", lambda data: data.replace(b'"format": 1', b'"format": 2'), "format"),
    ],
)
def test_a_missing_or_damaged_bundle_is_refused(copy, name, damage, message):
    if damage:
        (copy / name).write_bytes(damage((copy / name).read_bytes()))
    else:
        (copy / name).unlink()
    with pytest.raises(BundleError, match=message):
        Bundle.load(copy)
