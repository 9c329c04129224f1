"""The MQTT source of a monitor."""
