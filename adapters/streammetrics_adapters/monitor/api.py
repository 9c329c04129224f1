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
    if any(notice.fault for notice in view.notices):
        return "failing"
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
        "corrected": None if view.corrected is None else view.corrected.get(),
        "intervals": view.shown.interval(),
        "as_of": view.as_of,
        "rebuilding": view.rebuilding,
        "comparisons": view.contests,
        "messages": {key: getattr(view.messages, key) for key in _COUNTS},
        "groups": view.group_count,
        "labels": view.labelling,
        "alerts": view.alerting.alerts,
        "mutes": view.alerting.mutes,
        "estimate": view.alerting.estimate,
        "estimate_intervals": view.alerting.estimate_intervals,
        "drift": view.alerting.drift,
        "positive_share": view.alerting.positive_share,
        "features": view.alerting.features,
        "reference": view.alerting.reference,
        "records": view.storage,
        "stream": {
            "connection": view.connection.state,
            "broker": view.connection.broker,
            "detail": view.connection.detail,
            "rate": view.rate,
            "last_message": view.last_message,
            "conflicting": view.messages.conflicting,
            "redelivered": view.messages.redelivered,
            "uncertain": view.messages.uncertain,
            "wrong_clock": view.messages.wrong_clock,
            "notices": view.notices,
            "rejections": view.rejections,
        },
    }
