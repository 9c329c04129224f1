"""`streammetrics inspect`."""

import asyncio
import shlex
from collections.abc import Iterator
from contextlib import aclosing, suppress
from typing import Annotated, Any

import typer

from ..errors import InputError, brief
from ..inspection import Survey, suggest
from ..mqtt import messages
from ..mqtt.broker import PASSWORD, Access, Broker
from ..options import option
from ..text import counted, name
from . import say

_WIDTH = 88


def _broker(help: str, metavar: str = "FILE") -> Any:
    return option(help, metavar, "Broker")


def command(
    url: Annotated[str, typer.Argument(metavar="BROKER", help="mqtt://HOST:PORT")],
    topic: Annotated[
        list[str] | None,
        option("Where to listen; give the labels' topic too. Default: everywhere.", "TOPIC"),
    ] = None,
    seconds: Annotated[
        float, typer.Option(metavar="N", min=0.1, help="How long to listen; Ctrl-C cuts it short.")
    ] = 10,
    username: Annotated[str | None, _broker(f"Its password goes in {PASSWORD}.", "USER")] = None,
    password_file: Annotated[str | None, _broker("Or in this file.")] = None,
    ca_file: Annotated[str | None, _broker("Trust this CA, not the system's.")] = None,
    cert_file: Annotated[str | None, _broker("A client certificate.")] = None,
    key_file: Annotated[str | None, _broker("Its key, if in a file of its own.")] = None,
) -> None:
    """Listen briefly, show the fields of the messages, and print the watch command that fits.

    streammetrics inspect mqtt://localhost --topic 'models/#'
    """
    access = Access(username, password_file, ca_file, cert_file, key_file)
    broker, topics, survey = Broker(url, access), topic or ["#"], Survey()
    say(f"Listening to {', '.join(topics)} on {broker} for {seconds:g} s…")
    with suppress(KeyboardInterrupt):
        asyncio.run(_listen(survey, url, topics, access, seconds))
    if not survey.received:
        raise InputError("no message came; check --topic, or listen for longer with --seconds")
    print("\n".join(_overview(survey)), flush=True)

    found = suggest(survey)
    # A query may be a secret, as a password is.
    address = f"{broker}{broker.path.partition('?')[0] if broker.transport != 'tcp' else ''}"
    given = vars(access) | {"username": broker.username}
    found.options |= {key.replace("_", "-"): value for key, value in given.items() if value}
    lines = [f"streammetrics watch {shlex.quote(address)}"]
    for flag in map(shlex.join, found.flags()):
        if len(lines[-1]) + len(flag) > _WIDTH:
            lines.append("   ")
        lines[-1] += f" {flag}"
    print("", " \\\n".join(lines), "", *found.notes, sep="\n")
    if broker.password and not password_file:
        print(f"It takes the password from {PASSWORD}.")


async def _listen(
    survey: Survey, url: str, topics: list[str], access: Access, seconds: float
) -> None:
    with suppress(TimeoutError):
        async with aclosing(messages(url, *topics, **vars(access))) as stream:
            async with asyncio.timeout(seconds):
                async for topic, payload in stream:
                    survey.add(topic, payload)


def _overview(survey: Survey) -> Iterator[str]:
    yield f"\n{counted(survey.received, 'message')}"
    for reason, count in survey.unreadable.most_common():
        yield f"{count:,} unreadable: {reason}"
    rows = [["field", "kind", "seen", "topics", "examples"]]
    for field in survey.fields.values():
        first, *others = sorted(set(field.topics)) or [""]
        topics = name(first, 32) + (f" and {len(others):,} more" if others else "")
        examples = name(", ".join(dict.fromkeys(map(brief, field.values[:200]))), 36)
        rows.append([name(field.path), field.kind, f"{len(field.values):,}", topics, examples])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield ""
    for row in rows if survey.fields else ():
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
