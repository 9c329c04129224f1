"""Where samples come from: MQTT, HTTP, files and Python calls."""
