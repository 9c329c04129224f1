"""Setting the demo up: a broker, a monitor of both models, and a publisher that plays the story."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any

import aiomqtt
import msgspec

from ..monitor.settings import Settings
from ..mqtt import client
from ..mqtt.broker import Broker
from ..service.config import Config
from ..service.process import Service, running
from .broker import embedded
from .plant import MODELS, PARTS_PER_SECOND, SENSORS, Step

RULES = ["f1 < 0.7", *(f"drift({sensor}) > 0.2" for sensor in SENSORS)]
_LAST_MESSAGES = 0.3  # seconds for them to reach the monitor, so that a report has them all


def settings(run: str, **where: Any) -> Settings:
    """`run` keeps this demo apart from others on the same broker."""
    return Settings(
        name="parts",
        client_id=f"{run}monitor",
        topic=[f"{run}/parts/+"],
        label_topic=[f"{run}/labels"],
        task="binary",
        true="bad",
        pred=list(MODELS),
        id=["id"],
        by=["site"],
        feature=list(SENSORS),
        window="10s",
        reference="8s",
        alert=RULES,
        alert_topic=f"{run}/alerts",
        **where,
    )


@dataclass
class Stage:
    service: Service
    publisher: aiomqtt.Client
    run: str
    story: Iterator[Step]
    interrupted: bool = False

    def interrupt(self) -> None:
        self.interrupted = True

    @property
    def over(self) -> bool:
        return self.interrupted or self.service.stop.is_set()

    async def play(self, seconds: float) -> AsyncIterator[Step]:
        """Publish the next `seconds` of the story at its own pace, unless it is over first."""
        start, parts = time.monotonic(), 0
        while parts < seconds * PARTS_PER_SECOND and not self.over:
            step = next(self.story)
            for topic, body in step.messages:
                await self.publisher.publish(f"{self.run}/{topic}", msgspec.json.encode(body), 1)
            yield step
            parts += 1
            await asyncio.sleep(start + parts / PARTS_PER_SECOND - time.monotonic())
        await asyncio.sleep(_LAST_MESSAGES)


@asynccontextmanager
async def staged(story: Iterator[Step], url: str | None, http: str | None) -> AsyncIterator[Stage]:
    """Without a `url`, the broker is the demo's own. Nothing is left behind, there or on disk."""
    run = f"demo{secrets.token_hex(3)}"
    async with AsyncExitStack() as stack:
        address = url or await stack.enter_async_context(embedded())
        broker = Broker(address)
        publisher = await stack.enter_async_context(client(broker))
        state = stack.enter_context(TemporaryDirectory(prefix="streammetrics-demo-"))
        version = None if url else "3.1.1"  # amqtt has no other
        where = {"broker": address, "mqtt_version": version, "state": state}
        monitor = settings(run, **where)
        if url:
            stack.push_async_callback(_end_session, broker, monitor.client_id)
        service = stack.enter_context(running(Config([monitor], http)))
        while any(m.connection.state != "live" for m in service.monitors):
            if service.stop.is_set():
                break
            await asyncio.sleep(0.02)
        yield Stage(service, publisher, run, story)


async def _end_session(broker: Broker, identifier: str | None) -> None:
    """A client that asks for a clean session makes the broker drop the one that it kept."""
    async with client(broker, identifier):
        pass
