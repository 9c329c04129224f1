"""Posting events from a thread of their own, so that no receiver can hold up the stream."""

import logging
import threading
from base64 import b64encode
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import unquote, urlsplit

import msgspec

from ..errors import InputError
from .view import Event

MAX_WAITING = 1000
TIMEOUT = 10.0
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 60.0

# Chat services show only `text`, and would make mentions and links of these in a group's name.
_INERT = str.maketrans("<>@[]", "‹›﹫⟦⟧")  # noqa: RUF001

log = logging.getLogger("streammetrics.alerts")


def check_url(url: str) -> None:
    """The URL is often the secret, so no message quotes it."""
    with suppress(ValueError):
        parts = urlsplit(url)
        plain = url.isascii() and url.isprintable() and " " not in url
        if plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return
    raise InputError("--webhook takes an http:// or https:// URL in ASCII, without spaces")


class Webhook:
    """Delivers events in order and at least once, trying until each is taken or refused."""

    def __init__(self, url: str, waiting: Iterable[Event] = ()) -> None:
        parts = urlsplit(url)
        login, _, self._host = parts.netloc.rpartition("@")
        self._url = parts._replace(netloc=self._host).geturl()
        self._headers = {"Content-Type": "application/json", "User-Agent": "streammetrics"}
        if login:
            self._headers["Authorization"] = f"Basic {b64encode(unquote(login).encode()).decode()}"
        self._waiting = deque(waiting, MAX_WAITING)
        self._changed = threading.Condition()
        self._closed = False
        self._thread = threading.Thread(target=self._deliver, name="webhook", daemon=True)
        self._thread.start()

    def send(self, event: Event) -> None:
        with self._changed:
            if len(self._waiting) == MAX_WAITING:
                log.error("webhook: too many events wait; dropped %s", self._waiting[0].text)
            self._waiting.append(event)
            self._changed.notify()

    def waiting(self) -> list[Event]:
        with self._changed:
            return list(self._waiting)

    def close(self) -> None:
        """Stop, giving a delivery that is under way a second to finish."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join(1)

    def _deliver(self) -> None:
        pause = FIRST_PAUSE
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed)
                if self._closed:
                    return
                event = self._waiting[0]
            problem = self._post(event)
            with self._changed:
                if problem:
                    log.warning("webhook at %s: %s; next try in %g s", self._host, problem, pause)
                    self._changed.wait_for(lambda: self._closed, pause)
                elif self._waiting[0] is event:
                    self._waiting.popleft()
            pause = min(2 * pause, LONGEST_PAUSE) if problem else FIRST_PAUSE

    def _post(self, event: Event) -> str | None:
        """What went wrong, if another try could mend it."""
        from http.client import HTTPException
        from urllib import error, request

        # Following a redirect would turn the POST into a GET, and lose the event unseen.
        class Stay(request.HTTPRedirectHandler):
            def redirect_request(self, *_: object) -> None:
                return None

        text = event.headline.translate(_INERT)
        body = msgspec.json.encode(msgspec.structs.replace(event, text=text))
        try:
            post = request.Request(self._url, body, self._headers)
            request.build_opener(Stay).open(post, timeout=TIMEOUT).close()
        except error.HTTPError as answer:
            answer.close()
            if answer.code >= 500 or answer.code in (408, 429):
                return f"status {answer.code}"
            log.error("webhook at %s: status %d; dropped %s", self._host, answer.code, event.text)
        except error.URLError as failure:
            return str(failure.reason)
        except (OSError, HTTPException, ValueError) as failure:
            return type(failure).__name__
        return None
