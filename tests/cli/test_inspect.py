import shlex

import pytest

from streammetrics_adapters.cli import main
from tests.brokers import free_port


def inspect(capsys, *arguments):
    with pytest.raises(SystemExit) as end:
        main(["inspect", *arguments, "--seconds", "1"])
    return end.value.code, *capsys.readouterr()


def test_it_shows_the_fields_and_a_command_that_holds_no_password(mosquitto, capsys):
    for site in "ab":
        body = {"it's the truth": 1, "score": 0.9, "note\x1b[2J": "\x1b[2J"}
        mosquitto.publish(f"ml/{site}", [body], retain=True)
    mosquitto.publish("ml/camera", [b"\xff\xd8"], retain=True)
    status, out, err = inspect(capsys, mosquitto.url.replace("//", "//ops:hunter2@"))
    assert status == 0
    assert "1 unreadable: the message is not UTF-8 text" in out
    assert "ml/a and 1 more" in out
    assert "hunter2" not in out + err
    assert "\x1b" not in out
    command = next(part for part in out.split("\n\n") if part.startswith("streammetrics"))
    assert shlex.split(command.replace("\\\n", "")) == [
        *("streammetrics", "watch", mosquitto.url, "--topic", "ml/+", "--task", "binary"),
        *("--true", "it's the truth", "--pred", "score", "--by", "@topic.1", "--username", "ops"),
    ]


def test_silence_is_an_error_that_says_what_to_try(mosquitto, capsys):
    status, _, err = inspect(capsys, mosquitto.url, "--topic", "nothing")
    assert status == 2
    assert "no message came; check --topic" in err


def test_an_absent_broker_is_one_line(capsys):
    status, _, err = inspect(capsys, f"mqtt://127.0.0.1:{free_port()}")
    assert status == 2
    assert err.splitlines()[-1].startswith("error: no connection to mqtt://127.0.0.1")
