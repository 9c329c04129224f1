"""A broker of the demo's own, on loopback."""

import contextlib
import logging
import socket
from collections.abc import AsyncIterator

from ..errors import InputError


@contextlib.asynccontextmanager
async def embedded() -> AsyncIterator[str]:
    """Run amqtt in this event loop, and give its address."""
    try:
        from amqtt.broker import Broker  # type: ignore[import-untyped]
    except ImportError:
        raise InputError(
            "the demo's broker is not installed: in a clone, pip install '.[demo]', "
            "or name one of your own with --broker"
        ) from None

    # It complains of ordinary things, such as a client that leaves while messages are on their way.
    logging.getLogger("amqtt").setLevel(logging.CRITICAL)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    anonymous = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    broker = Broker({"listeners": {"default": {"bind": address}}, "plugins": anonymous})
    await broker.start()
    try:
        yield f"mqtt://{address}"
    finally:
        await broker.shutdown()
