import json
import os
import pty
import re
import signal
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

import pytest

from streammetrics_adapters.cli import main
from tests.brokers import free_port

DEMO = [sys.executable, "-c", "from streammetrics_adapters.cli import main; main()", "demo"]
DEMO += ["--http", "127.0.0.1:0"]


def test_piped_it_runs_its_own_broker_reports_and_leaves_nothing_behind(tmp_path):
    env = os.environ | {"TMPDIR": str(tmp_path), "XDG_STATE_HOME": str(tmp_path)}
    done = subprocess.run(
        [*DEMO, "--seconds", "4"], capture_output=True, text=True, env=env, timeout=120
    )
    assert done.returncode == 0, done.stderr
    assert re.search(r"3 s  F1 ", done.stdout)
    assert re.search(r"^roc_auc +0\.[789]\d+ .* 0\.[89]\d+", done.stdout, re.MULTILINE)
    assert done.stderr == ""
    assert list(tmp_path.iterdir()) == []


def test_at_a_terminal_it_stays_up_until_ctrl_c_and_clears_its_sessions(mosquitto):
    ours, theirs = pty.openpty()
    command = [*DEMO, "--seconds", "1", "--broker", mosquitto.url]
    with subprocess.Popen(command, stdout=theirs) as demo, os.fdopen(ours, "rb") as screen:
        os.close(theirs)
        try:
            line = next(line for line in screen if b"Until Ctrl-C" in line).decode()
            url = re.search(r"http://\S+", line)[0] + "api/v1/monitors/parts"
            with build_opener(ProxyHandler({})).open(url) as answer:
                assert json.load(answer)["messages"]["received"] > 0
        finally:
            demo.send_signal(signal.SIGINT)
        assert demo.wait(60) == 0
    log = (mosquitto.folder / "mosquitto.log").read_text()
    assert re.findall(r" as demo\w+monitor \(p\d, c(\d)", log) == ["0", "1"]


def test_an_absent_broker_is_one_line(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["demo", "--broker", f"mqtt://127.0.0.1:{free_port()}"])
    assert capsys.readouterr().err.startswith("error: no connection to mqtt://127.0.0.1")
