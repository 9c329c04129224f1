"""The MQTT source of a monitor."""

from .options import MqttOptions
from .source import CLIENT_ID, SESSION, MqttSource, end_sessions

__all__ = ["CLIENT_ID", "SESSION", "MqttOptions", "MqttSource", "end_sessions"]
