import codecs
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from dicom_node.settings import Kind, SettingsError, load_settings
from summarizer.results import Budget

EXAMPLES = Path(__file__).parents[2] / "config"
MINIMAL = (EXAMPLES / "minimal.yaml").read_text()
PACS = "destinations:\n  - name: pacs\n    ae_title: PACS\n    host: 127.0.0.1\n    port: 104\n"


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "node.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_settings(path)

    return load


def test_the_defaults_are_safe(load, tmp_path):
    settings = load(PACS)
    assert (settings.host, settings.console.host) == ("127.0.0.1", "127.0.0.1")
    assert settings.destinations[0].send == tuple(Kind)
    assert not settings.discard_originals
    assert not settings.score_children
    assert settings.budget == Budget()
    assert settings.data_dir == tmp_path / "data"


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.name)
def test_every_example_loads(example, load, tmp_path, monkeypatch):
    monkeypatch.setenv("LUSNODE_DATABASE", "postgresql://node@127.0.0.1/jobs")
    for name in ("tls/node.crt", "tls/node.key", "tls/hospital-ca.crt", "secrets/remote.token"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("content")
    assert load(example.read_text()).destinations


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + MINIMAL.encode(),
        MINIMAL.encode("utf-16"),
        MINIMAL.replace("\n", "\r\n"),
        MINIMAL.replace("4242", '"4242"').replace("11112", "'11112'"),
        MINIMAL.replace("4242", "04242"),
        MINIMAL.replace(" ", "\N{NO-BREAK SPACE}"),
        f"---\n{MINIMAL}model:\nconsole: null\n...\n",
    ],
    ids=["bom", "utf-16", "crlf", "quoted", "leading zero", "no-break spaces", "empty keys"],
)
def test_a_file_as_people_save_it_means_the_same(saved, load):
    assert load(saved) == load(MINIMAL)


@pytest.mark.parametrize(
    "title", ["0123", "1234", "NO", "on", "1e3", "1.10", "0x1F", "1_000", "NULL", "2024-01-01"]
)
def test_an_ae_title_stays_as_typed(title, load):
    settings = load(f"ae_title: {title}\nsenders: [{{ae_title: {title}, host: 10.0.0.0/8}}]")
    assert settings.ae_title == settings.senders[0].ae_title == title


MISTAKES = [
    ("ae_title: A\nprot: 104", 2, "did you mean `port`?"),
    (PACS.replace("ae_title", "aetitle"), 3, "did you mean `ae_title`?"),
    ("destinations:\n  - name: a\n    foldr: out", 3, "did you mean `folder`?"),
    (PACS + "    tls:\n      certifcate: a", 7, "did you mean `certificate`?"),
    ("summary:\npercent: 10", 2, "check its indentation"),
    ("port: 104\nhost: localhost\nport: 105", 3, "already set on line 1"),
    ("\nport: 70000", 2, "65535"),
    ("port: 11,112", 1, "whole number"),
    ("ae_title: SEVENTEEN_LETTERS", 1, "1 to 16"),
    ("port: 104\nhost: 0.0.0.0", 2, "`senders`"),
    ("senders:\nhost: 0.0.0.0", 2, "`senders`"),
    ("senders:\n  - {ae_title: A}", 2, "add `host`"),
    ("senders:\n  - {ae_title: A, host: 10.0.0.256}", 2, "not an address"),
    ("senders:\n  - {ae_title: A, host: 010.0.0.1}", 2, "leading zeros"),
    ("senders:\n  - {ae_title: A, host: 10.0.0.5/8}", 2, "write a network"),
    ("senders:\n  ae_title: A\n  host: b", 1, "start each entry with `- `"),
    ("senders:\n  - ae_title: A\n    host: b\n    destinations: [x]", 4, "no destination is named"),
    (PACS.replace("127.0.0.1", "pacs:104"), 4, "no port"),
    (PACS + "    send: [summary, sr]", 6, "'report'"),
    (PACS + "ae_title: PACS\nport: 104", 2, "the node itself"),
    (PACS + "    send: []", 6, "empty"),
    (PACS + "    tls:\n", 6, "key: value"),
    (PACS + "  - {name: pacs, folder: out}", 6, "rename one"),
    ("destinations:\n  - {name: ../up, folder: out}", 2, "not a name"),
    ("destinations:\n  - {name: a, url: 'http://b', tls: true}", 2, "https://"),
    ("limits:\n  max_object_size: 4", 2, "a unit"),
    ("summary:\n  percent: 0.2", 2, "greater than or equal to 1"),
    ("retention:\n  delivered_days: nan", 2, "finite"),
    ("exam:\n  zones:\n    Right 1: R(1", 3, "regular expression"),
    ("model: absent", 1, "missing"),
    ("mode: shadows", 1, "'shadow'"),
    ("database: postgresql://node:p@ssword@127.0.0.1/jobs", 1, "%40"),
    ("database: postgresql://node@127.0.0.1:port/jobs", 1, "HOST:PORT"),
    ("device: gpu", 1, "cuda"),
    ("database: {env: LUSNODE_UNSET}", 1, "LUSNODE_UNSET is not set"),
    ("console:\n  token: ${LUSNODE_CONSOLE_TOKEN}", 2, "{env: VARIABLE}"),
    ("data_dir: $HOME/data", 1, "not expanded"),
    ("data_dir: \u201c./data\u201d", 1, "straight"),
    ('data_dir: "D:\\lusnode"', 1, "single quotes"),
    ("console:\n\tport: 80", 2, "not tabs"),
    ("host: localhost\nport:104\nmode: live", 2, "with a space"),
    ("senders:\n  - {ae_title: A, host: b\nport: 104", 2, "close the bracket"),
    ("```yaml\nport: 104\n```", 1, "remove the ```"),
    ("port: 104\n# caf\xe9 \n".encode("latin-1"), 2, "UTF-8"),
    ("# nothing", 1, "lusnode init"),
    ("- port: 104", 1, "key: value"),
]


@pytest.mark.parametrize(("content", "line", "fix"), MISTAKES)
def test_a_mistake_names_its_line_and_its_fix(content, line, fix, load):
    with pytest.raises(SettingsError) as error:
        load(content)
    (message,) = str(error.value).splitlines()
    assert f"node.yaml, line {line}: " in message
    assert fix in message


def test_all_mistakes_are_told_at_once(load):
    with pytest.raises(SettingsError, match=r"line 1: port.*\n.*line 2: mode"):
        load("port: x\nmode: y")


@pytest.mark.parametrize(
    "content",
    [
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(50)),
        "senders: &self [*self]",
        "#" * 2_000_000,
    ],
    ids=["aliases that multiply", "an alias of itself", "2 MB"],
)
def test_an_endless_file_is_refused(content, load):
    with pytest.raises(SettingsError, match=r"too many|too deeply|over 1 MB"):
        load(content)


def test_secrets_come_from_the_environment_or_a_file(load, tmp_path, monkeypatch):
    monkeypatch.setenv("DATABASE", "postgresql://node:hunter2@db/jobs")
    (tmp_path / "token").write_bytes(codecs.BOM_UTF8 + b"hunter2-hunter2-hunter2\r\n")
    settings = load("database: {env: DATABASE}\nconsole: {token: {file: token}}")
    assert settings.database.get_secret_value() == "postgresql://node:hunter2@db/jobs"
    assert settings.console.token.get_secret_value() == "hunter2-hunter2-hunter2"
    assert "hunter2" not in repr(settings)


@pytest.mark.parametrize(
    "content",
    [
        "database: mysql://node:hunter2@db",
        "console: {token: hunter2}",
        "console: {token: 'hunter2}",
        "console:\n  token: *hunter2",
        "destinations: [{name: a, url: 'https://node:hunter2@pacs/'}]",
    ],
)
def test_a_mistake_never_quotes_a_secret(content, load):
    with pytest.raises(SettingsError) as error:
        load(content)
    assert "hunter2" not in str(error.value)


def test_a_sender_is_routed_to_its_own_destinations(load):
    settings = load(
        "senders: [{ae_title: A, host: a, destinations: two}, {ae_title: B, host: b}]\n"
        "destinations: [{name: one, folder: a}, {name: two, folder: b}]"
    )
    routes = [[each.name for each in settings.route(sender)] for sender in settings.senders]
    assert routes == [["two"], ["one", "two"]]


def test_only_settings_that_change_results_change_the_fingerprint(load):
    usual = load("port: 104").fingerprint
    assert load("device: cpu\nsummary: {percent: 20%}").fingerprint == usual
    assert load("summary: {percent: 10}").fingerprint != usual


@hypothesis_settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(at=st.integers(0, len(MINIMAL)), cut=st.integers(0, 12), typed=st.text(max_size=4))
def test_any_slip_of_the_hand_gives_settings_or_a_line(tmp_path_factory, at, cut, typed):
    path = tmp_path_factory.getbasetemp() / "slip.yaml"
    path.write_text(MINIMAL[:at] + typed + MINIMAL[at + cut :], encoding="utf-8")
    try:
        outcome = load_settings(path).ae_title
    except SettingsError as error:
        outcome = ", line " in str(error)
    assert outcome
