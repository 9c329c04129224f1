"""Sending messages from a thread of their own, so that no receiver can hold up the stream."""

import logging
import threading
from collections import deque
from collections.abc import Iterable

from .channels import Channel, Undeliverable
from .incidents import Message

MAX_WAITING = 10_000
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 60.0

log = logging.getLogger("streammetrics.alerts")


class Delivery:
    """Delivers to one channel, in order and at least once, until each is taken or refused."""

    def __init__(self, channel: Channel, waiting: Iterable[Message] = ()) -> None:
        self._channel = channel
        self._waiting = deque(waiting, MAX_WAITING)
        self._changed = threading.Condition()
        self._closed = False
        self.finished = 0
        """How many messages have left the queue."""
        self._thread = threading.Thread(target=self._deliver, name="delivery", daemon=True)
        self._thread.start()

    def send(self, message: Message) -> None:
        with self._changed:
            if len(self._waiting) == MAX_WAITING:
                oldest = self._waiting[0].text
                log.error("%s: too many messages wait; dropped %s", self._channel.name, oldest)
            self._waiting.append(message)
            self._changed.notify()

    def waiting(self) -> list[Message]:
        with self._changed:
            return list(self._waiting)

    def close(self) -> None:
        """Stop, giving a delivery that is under way a second to finish."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join(1)

    def _deliver(self) -> None:
        pause = FIRST_PAUSE
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed)
                if self._closed:
                    return
                message = self._waiting[0]
            problem = self._try(message)
            with self._changed:
                if problem:
                    log.warning("%s: %s; next try in %g s", self._channel.name, problem, pause)
                    self._changed.wait_for(lambda: self._closed, pause)
                elif self._waiting[0] is message:
                    self._waiting.popleft()
                    self.finished += 1
            pause = min(2 * pause, LONGEST_PAUSE) if problem else FIRST_PAUSE

    def _try(self, message: Message) -> str | None:
        try:
            return self._channel.send(message)
        except Undeliverable as refusal:
            log.error("%s: %s; dropped %s", self._channel.name, refusal, message.text)
            return None
        except Exception as error:  # the thread must go on, and the error's text may hold the URL
            return type(error).__name__
