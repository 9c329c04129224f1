"""The MQTT source of a monitor."""

from .options import MqttOptions
from .source import MqttSource, end_sessions

__all__ = ["MqttOptions", "MqttSource", "end_sessions"]
