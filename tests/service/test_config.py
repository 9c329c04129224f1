import pytest

from streammetrics_adapters.errors import InputError
from streammetrics_adapters.monitor.settings import Settings
from streammetrics_adapters.service.config import read_config
from tests.pages import ROOT, blocks

SHARED = 'broker = "mqtt://127.0.0.1"\ntask = "binary"\ntrue = "y"\npred = "s"\n'
TABLE = '[monitors.a]\ntopic = "p"\n'


@pytest.fixture
def read(tmp_path):
    def parsed(text):
        (path := tmp_path / "monitors.toml").write_bytes(text.encode())
        return read_config(path)

    return parsed


def test_keys_above_the_tables_go_for_all(read, tmp_path):
    second = '[monitors.b]\ntopic = ["q", "r"]\nPred = "t"\nwindow = 500\nmax_groups = 7\n'
    text = f'\ufeffhttp = 9000\nstate = "kept"\n{SHARED}{TABLE}{second}'
    config = read(text.replace("\n", "\r\n"))
    a, b = config.monitors
    assert (a.name, a.topic, a.pred, a.window) == ("a", ["p"], ["s"], "1h")
    assert (b.topic, b.pred, b.window_size, b.max_groups) == (["q", "r"], ["t"], 500, 7)
    assert (config.http, b.folder) == ("9000", tmp_path / "kept" / "b")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            SHARED + TABLE + "treshold = 0.7",
            "[monitors.a]: unknown key 'treshold'; did you mean 'threshold'?",
        ),
        ('lable-topic = "l"\n' + SHARED + TABLE, "did you mean 'label-topic'?"),
        (SHARED + TABLE.replace("monitors", "monitor"), "did you mean 'monitors'?"),
        (SHARED + 'topic = "p"', "headed like [monitors.fraud]"),
        (SHARED + "[monitors.a]", "give a --topic"),
        (SHARED + TABLE + "window = 1h", "line 7"),
        (SHARED + TABLE + 'wait = "a while"', "is not a length of time"),
        (SHARED + TABLE + 'password = "x"', "use password-file"),
        (SHARED + TABLE + "http = 80", "put it above the tables"),
        (SHARED + TABLE + 'label-topic = "l"', "needs --id"),
        (
            SHARED + TABLE + 'label-topic = "l"\nid = "i"\ndefault-label = "no idea"',
            "--default-label",
        ),
        (SHARED + TABLE + 'publish = "results/#"', "must be a topic"),
        (SHARED + TABLE.replace('"p"', '"p/#/q"'), "# comes last"),
        (SHARED + TABLE.replace(".a", '."../a"'), "cannot name a monitor"),
        (SHARED + TABLE + TABLE.replace(".a", ".A"), "differ only in case"),
        ('client-id = "x"\n' + SHARED + TABLE + TABLE.replace(".a", ".b"), "client-id of its own"),
    ],
)
def test_a_mistake_is_named(read, text, words):
    with pytest.raises(InputError, match=r"monitors\.toml") as refusal:
        read(text)
    assert words in str(refusal.value)


def test_the_sample_and_the_manuals_files_are_valid(read):
    texts = [(ROOT / "examples/monitors.toml").read_text(encoding="utf-8")]
    texts += blocks("docs/options.md", "toml") + blocks("docs/labels.md", "toml")
    assert all(len(read(text).monitors) > 1 for text in texts)


def test_the_manual_lists_every_option():
    page = (ROOT / "docs/options.md").read_text(encoding="utf-8")
    keys = [name.replace("_", "-") for name in Settings.__struct_fields__]
    assert [key for key in keys if f"`{key}`" not in page] == []
