import pytest

from summarizer.training.errors import TrainingError
from summarizer.training.examples import Labels
from summarizer.training.manifest import read_manifests

CLEAN = "file,group,fold,severity,b_lines\na.mp4,p1,0,2,1\nb.mp4,p2,1,,0\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        for name in ("a.mp4", "b.mp4"):
            (tmp_path / name).touch()
        (tmp_path / "clips.csv").write_bytes(text.encode())
        return read_manifests([tmp_path / "clips.csv"])

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(";2;", ";2,0;"),
        "Our loops\n\n" + CLEAN.replace("b_lines", "B-Lines").replace("2,1\n", "2,Yes\n,,,,\n"),
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(read, text):
    assert [(clip.path.name, clip.group, clip.fold, clip.labels) for clip in read(text)] == [
        ("a.mp4", "p1", 0, Labels(lung=True, severity=2, b_lines=True)),
        ("b.mp4", "p2", 1, Labels(lung=True, b_lines=False)),
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",2,", ",4,", "line 2, column severity"),
        ("p2", "p1", "line 3, column fold.*one fold"),
        ("b.mp4", "c.mp4", "line 3, column file"),
        ("group", "patient", "no header line"),
    ],
)
def test_a_mistake_is_named(read, old, new, message):
    with pytest.raises(TrainingError, match=message):
        read(CLEAN.replace(old, new))
