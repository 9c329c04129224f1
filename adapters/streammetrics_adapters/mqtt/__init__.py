"""MQTT: `subscribe` for asyncio code, and the durable session that monitors use."""

from .subscription import client, messages, subscribe

__all__ = ["client", "messages", "subscribe"]
