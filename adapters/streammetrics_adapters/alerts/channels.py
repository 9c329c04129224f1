"""The ways to reach people: a webhook, and the services that Apprise knows.

A URL is often the secret, so no error or log line quotes one.
"""

from __future__ import annotations

import logging
import re
from base64 import b64encode
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Protocol
from urllib.parse import unquote, urlsplit

import msgspec

from streammetrics.metrics.tables import figure

from ..errors import InputError
from ..text import name

if TYPE_CHECKING:
    from .incidents import Message

TIMEOUT = 10.0

# Chat services would make mentions and links of these in a group's name or an id.
_INERT = str.maketrans("<>@[]", "‹›﹫⟦⟧")  # noqa: RUF001
_COMPARISONS = {"<": "below", "<=": "at most", ">": "above", ">=": "at least"}


class Undeliverable(Exception):
    """The receiver refused a message, and would refuse it again."""


class Channel(Protocol):
    name: str
    """What the log calls it."""

    def send(self, message: Message) -> str | None:
        """Returns what went wrong, if another try could mend it. Raises `Undeliverable`."""


def check_webhook_url(url: str) -> None:
    with suppress(ValueError):
        parts = urlsplit(url)
        plain = url.isascii() and url.isprintable() and " " not in url
        if plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return
    raise InputError("--webhook takes an http:// or https:// URL in ASCII, without spaces")


class WebhookChannel:
    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        login, _, host = parts.netloc.rpartition("@")
        self.name = f"webhook at {host}"
        self._url = parts._replace(netloc=host).geturl()
        self._headers = {"Content-Type": "application/json", "User-Agent": "streammetrics"}
        if login:
            self._headers["Authorization"] = f"Basic {b64encode(unquote(login).encode()).decode()}"

    def send(self, message: Message) -> str | None:
        from http.client import HTTPException
        from urllib import error, request

        # Following a redirect would turn the POST into a GET, and lose the message unseen.
        class NoRedirects(request.HTTPRedirectHandler):
            def redirect_request(self, *_: object) -> None:
                return None

        text = message.headline.translate(_INERT)
        body = msgspec.json.encode(msgspec.structs.replace(message, text=text))
        try:
            post = request.Request(self._url, body, self._headers)
            request.build_opener(NoRedirects).open(post, timeout=TIMEOUT).close()
        except error.HTTPError as answer:
            answer.close()
            if answer.code >= 500 or answer.code in (408, 429):
                return f"status {answer.code}"
            raise Undeliverable(f"status {answer.code}") from None
        except error.URLError as failure:
            return str(failure.reason)
        except (OSError, HTTPException, ValueError) as failure:
            return type(failure).__name__
        return None


def check_notify_url(url: str, position: int) -> None:
    AppriseChannel(url, position)


class AppriseChannel:
    def __init__(self, url: str, position: int) -> None:
        try:
            import apprise
        except ImportError:
            raise InputError(
                "--notify needs Apprise: pip install 'streammetrics[notify]'"
            ) from None
        # Its log lines quote URLs and tokens.
        logging.getLogger("apprise").setLevel(logging.CRITICAL + 1)
        if url.lower().startswith("pagerduty:") and "action=" not in url:
            # Otherwise the end of an incident would page someone again.
            url += f"{'&' if '?' in url else '?'}action=map"
        asset = apprise.AppriseAsset(
            app_id="streammetrics", app_desc="streammetrics", image_url_mask="", image_url_logo=""
        )
        service: Any = apprise.Apprise.instantiate(url, asset=asset)
        if service is None:
            raise InputError(
                f"--notify number {position} is not a URL that Apprise knows, such as "
                "discord://ID/TOKEN; for JSON of your own use --webhook"
            )
        self.name = f"--notify number {position} ({service.service_name})"
        self._apprise = apprise.Apprise(service, asset=asset)

    def send(self, message: Message) -> str | None:
        # The title is the same when an incident ends, so mail is threaded and a page is closed.
        group = "" if message.group is None else f" ({name(message.group, 60)})"
        rule = re.sub("[<>]=?", lambda sign: _COMPARISONS[sign[0]], message.rule)
        lines = [f"{message.state.capitalize()}: {message.text}"]
        if len(message.worst_groups) > (message.group is not None):
            worst = (f"{name(g.group, 40)} {_value(g.value)}" for g in message.worst_groups)
            lines.append(f"Worst groups: {', '.join(worst)}")
        if message.examples:
            lines.append(f"Example ids: {', '.join(name(id, 60) for id in message.examples)}")
        sent = self._apprise.notify(
            title=_inert(f"{message.monitor}: {rule}{group}"),
            body="\n".join(filter(None, [*map(_inert, lines), message.link])),
            notify_type="failure" if message.state == "firing" else "success",
            body_format="text",
        )
        return None if sent else "it was not delivered"


def _value(value: float | None) -> str:
    return "" if value is None else f"({figure(value)})"


def _inert(text: str) -> str:
    return text.translate(_INERT).replace("://", ":⁄⁄")  # noqa: RUF001
