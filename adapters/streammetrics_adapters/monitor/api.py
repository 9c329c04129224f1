"""The JSON API. What is undefined is null."""

from typing import Any

from .status import View

_COUNTS = ("received", "rejected", "duplicate", "pending", "expired")


def state(view: View) -> str:
    """One word. A monitor with no rules is `live`: nothing has found it `ok`."""
    if view.alerting.state == "firing":
        return "firing"
    if view.connection.state != "live":
        return "offline"
    if view.alerting.state == "suspect":
        return "suspect"
    if not view.window.n:
        return "waiting"
    return "ok" if view.alerting.alerts else "live"


def summary(view: View) -> dict[str, Any]:
    """One monitor, for the API, the piped terminal and MQTT. Encode it with `msgspec.json`."""
    return {
        "name": view.name,
        "time": view.time,
        "state": state(view),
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
