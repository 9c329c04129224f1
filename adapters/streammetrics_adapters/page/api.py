"""The JSON API. What is undefined is null."""

from typing import Any

from ..service.view import View
from . import cards

_COUNTS = ("received", "rejected", "duplicate", "pending", "expired")


def summary(view: View) -> dict[str, Any]:
    """One monitor, for the API, the piped terminal and MQTT. Encode it with `msgspec.json`."""
    return {
        "name": view.name,
        "time": view.time,
        "state": cards.state(view),
        "total": view.total.get(),
        "window": view.window.get(),
        "intervals": view.window.interval(),
        "messages": {key: getattr(view.messages, key) for key in _COUNTS},
        "groups": view.group_count,
        "labels": view.labelling,
        "alerts": view.alerting.alerts,
        "estimate": view.alerting.estimate,
        "drift": view.alerting.drift,
        "stream": {
            "connection": view.connection.state,
            "broker": view.connection.broker,
            "detail": view.connection.detail,
            "rate": view.rate,
            "last_message": view.last_message,
            "conflicting": view.messages.conflicting,
            "redelivered": view.messages.redelivered,
            "notices": view.notices,
            "rejections": view.rejections,
        },
    }
