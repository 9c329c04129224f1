"""From a monitor's settings to its MQTT source, which knows nothing of monitors."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import msgspec

from ..errors import InputError
from ..monitor import control
from ..monitor.settings import Settings
from ..sources.mqtt import CLIENT_ID, SESSION, MqttOptions, MqttSource
from ..sources.source import Inlet


def mqtt_source(settings: Settings) -> Callable[[Inlet], MqttSource] | None:
    if settings.broker:
        return partial(MqttSource, mqtt_options(settings))
    if settings.topic or settings.label_topic:
        raise InputError(
            f"{settings.name} has a topic and no broker; give one, such as mqtt://HOST, or "
            "leave the topics out to take records over HTTP"
        )
    return None


def mqtt_options(settings: Settings) -> MqttOptions:
    return MqttOptions(
        name=settings.name,
        broker=settings.connect_to(),
        topics=settings.topic,
        label_topics=settings.label_topic,
        client_id=settings.client_id,
        version=settings.mqtt_version,
        results_topic=settings.results_topic,
        status_topic=settings.status_topic,
        alert_topic=settings.alert_topic.replace("{name}", settings.name) or None,
        wait_seconds=settings.wait_seconds,
    )


def last_session(folder: Path, **access: str) -> tuple[MqttOptions, str] | None:
    """How to reach the session that a monitor last had, if any, and its client id.

    `access` replaces stored settings, such as `broker` and `password_file`.
    """
    with control.Control(folder) as monitor:
        session, made_up = (monitor.request("saved", name=name) for name in (SESSION, CLIENT_ID))
    if not session:
        return None
    address, client_id = session.decode().split(" ", 1)
    settings = monitor.settings
    changes = {
        "broker": settings.broker or address,
        "topic": settings.topic or ["#"],
        "client_id": None if client_id.encode() == made_up else client_id,
    }
    return mqtt_options(msgspec.structs.replace(settings, **changes | access)), client_id
