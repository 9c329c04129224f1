"""`streammetrics demo`."""

from collections.abc import Iterator
from typing import Annotated

import typer


def command(
    broker: Annotated[
        str | None,
        typer.Option(metavar="URL", help="A broker of your own, such as mqtt://localhost."),
    ] = None,
    http: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Where to serve the page."),
    ] = None,
    seconds: Annotated[
        int, typer.Option(metavar="N", min=1, help="When to print the report.")
    ] = 30,
) -> None:
    """Watch two models over MQTT, find a stuck sensor, and see which model is better.

    After the report it goes on until Ctrl-C at a terminal, and otherwise exits.
    """
    import asyncio

    from aiomqtt import MqttError

    from ..demo import plant
    from ..demo.show import INTRODUCTION, show
    from ..demo.stage import staged
    from ..mqtt.broker import Broker
    from .watch import logging_to_stderr

    async def run(story: Iterator[plant.Step]) -> None:
        async with staged(story, broker, http) as stage:
            with logging_to_stderr():
                await show(stage, seconds)

    address = Broker(broker) if broker else "the demo's broker"
    print(INTRODUCTION, flush=True)
    try:
        asyncio.run(run(plant.steps()))
    except MqttError as error:
        raise ConnectionError(f"no connection to {address}: {error}") from None
