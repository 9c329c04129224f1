"""The system's Firefox, over WebDriver BiDi. Playwright drives only its own build of it."""

import contextlib
import itertools
import json
import shutil
import subprocess

import pytest
from websockets.sync.client import connect

from tests.brokers import wait_for


class FirefoxTab:
    """The few methods of a playwright page that the main test needs."""

    def __init__(self, socket):
        self._socket, self._ids, self.errors = socket, itertools.count(), []
        self._call("session.new", capabilities={})
        self._call("session.subscribe", events=["log.entryAdded"])
        self._context = self._call("browsingContext.create", type="tab")["context"]
        size = {"width": 1280, "height": 2400}
        self._call("browsingContext.setViewport", context=self._context, viewport=size)

    def goto(self, url):
        self._call("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def evaluate(self, expression):
        answer = self._call(
            "script.evaluate",
            expression=f"JSON.stringify(({expression}) ?? null)",
            target={"context": self._context},
            awaitPromise=False,
        )
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def click(self, selector):
        box = self.evaluate(f"document.querySelector({selector!r}).getBoundingClientRect()")
        middle = {"x": box["x"] + box["width"] // 2, "y": box["y"] + box["height"] // 2}
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        mouse = {"type": "pointer", "id": "mouse"}
        actions = [mouse | {"actions": [{"type": "pointerMove", **middle}, *presses]}]
        self._call("input.performActions", context=self._context, actions=actions)

    def _call(self, method, **params):
        number = next(self._ids)
        self._socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(120))).get("id") != number:
            if message.get("params", {}).get("type") == "javascript":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]


@contextlib.contextmanager
def visit(url, profile):
    """A tab at `url` that must raise no error, in a Firefox that looks up no host's name."""
    if not (path := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not installed")
    (profile / "user.js").write_text('user_pref("network.dns.disabled", true);\n')
    command = [path, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    announced = profile / "WebDriverBiDiServer.json"
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as firefox:
        try:
            wait_for(lambda: announced.exists() and announced.stat().st_size)
            port = json.loads(announced.read_text())["ws_port"]
            with connect(f"ws://127.0.0.1:{port}/session", max_size=None, proxy=None) as socket:
                tab = FirefoxTab(socket)
                tab.goto(url)
                yield tab
                assert tab.errors == []
        finally:
            firefox.terminate()
