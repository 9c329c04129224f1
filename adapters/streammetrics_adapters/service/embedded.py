"""A monitor inside a Python program."""

import atexit
import os
import threading
from collections import deque
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import islice
from typing import Any, Self

import msgspec

from ..errors import InputError
from ..monitor.settings import Settings
from ..options import build
from ..server.app import application
from ..sources.source import Kind, MessageBatch, Stalled
from .process import Runner

MAX_QUEUED = 500_000
_BATCH = 5000
_PAUSE = 0.05
_TOPICS = {Kind.PREDICTION: "predictions", Kind.LABEL: "labels"}


class Monitor:
    """The join, history, alerts and page of `streammetrics watch`, fed from your own code.

    It takes the options of `watch` as keywords, and any thread may call it. `page_url` is where
    people reach `asgi`, for the links in alerts.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     with Monitor(task="binary", id="tx", pred="score", true="fraud", state=folder) as m:
    ...         m.add_predictions([{"tx": 1, "score": 0.9}, {"tx": 2, "score": 0.2}])
    ...         m.add_labels([{"tx": 1, "fraud": True}])
    ...         m.flush()
    ...         m.status()["total"]["recall"]
    1.0
    """

    def __init__(self, *, page_url: str | None = None, **options: Any) -> None:
        given = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in options.items()}
        settings = build(
            Settings, {name: value for name, value in given.items() if value is not None}
        )
        self._queue: deque[tuple[Kind, list[Any]]] = deque()
        self._added = self._stored = 0
        self._changed, self._storing = threading.Condition(), threading.Lock()
        self._closed, self._process = threading.Event(), os.getpid()
        self._runner = Runner(settings)
        self._core = self._runner.core
        self._runner.start(page_url or "")
        self._thread = threading.Thread(target=self._run, name="monitor queue", daemon=True)
        self._thread.start()
        atexit.register(self.close)

    def add_predictions(self, records: Iterable[Any] | Mapping[str, Any]) -> None:
        """Queue records, or one. A bad one is counted in `status()`, and raises nothing here.

        This waits only while `MAX_QUEUED` records are queued. If the disk is failing by then, it
        raises `OSError`.
        """
        self._add(Kind.PREDICTION, records)

    def add_labels(self, records: Iterable[Any] | Mapping[str, Any]) -> None:
        """Queue labels, as `add_predictions` queues predictions."""
        if not self._core.settings.id:
            raise InputError("labels that come apart need id=, the field that pairs them")
        self._add(Kind.LABEL, records)

    def flush(self) -> None:
        """Return once all that was added is on the disk and counted. Raises `OSError`."""
        self._check_usable()
        self._store(self._added)
        self._core.settle(seconds=10)

    def status(self) -> dict[str, Any]:
        """What the API shows of this monitor, as plain data. What is undefined is None."""
        status: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self._core.status()))
        return status

    @cached_property
    def asgi(self) -> Any:
        """The page, the API and `/metrics`, to mount in FastAPI or Starlette under any prefix."""
        return application([self._core])

    def close(self) -> None:
        """Store what is queued, and let go of the folder."""
        if self._closed.is_set() or os.getpid() != self._process:
            return
        self._closed.set()
        atexit.unregister(self.close)
        try:
            self._thread.join()
            self._store(self._added)
        finally:
            self._runner.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Monitor {self._core.name!r} in {self._core.settings.folder}>"

    def _add(self, kind: Kind, records: Any) -> None:
        self._check_usable()
        if type(records) is list and len(records) <= _BATCH:
            self._enqueue(kind, records)
        elif isinstance(records, Mapping):
            self._enqueue(kind, [records])
        elif isinstance(records, str | bytes) or hasattr(records, "columns"):
            raise TypeError("pass records, such as dicts; for a table, its to_dict('records')")
        else:
            remaining = iter(records)
            while part := list(islice(remaining, _BATCH)):
                self._enqueue(kind, part)

    def _enqueue(self, kind: Kind, records: list[Any]) -> None:
        # The caller may go on to change its dicts.
        copies = [record.copy() if type(record) is dict else record for record in records]
        with self._changed:
            while self._added - self._stored >= MAX_QUEUED:
                if (connection := self._core.connection).state == "stalled":
                    raise Stalled(f"{MAX_QUEUED:,} records are queued; {connection.detail}")
                self._check_usable()
                self._changed.wait(_PAUSE)
            if self._queue and self._queue[-1][0] is kind and len(self._queue[-1][1]) < _BATCH:
                self._queue[-1][1].extend(copies)
            else:
                self._queue.append((kind, copies))
            self._added += len(copies)

    def _check_usable(self) -> None:
        if self._closed.is_set():
            raise RuntimeError("this monitor is closed")
        if os.getpid() != self._process:
            raise RuntimeError(
                "this monitor belongs to the process that made it; from several workers, "
                "post to one `streammetrics watch` instead"
            )

    def _run(self) -> None:
        while not self._closed.wait(_PAUSE):
            try:
                self._store(self._added)
            except Stalled:
                self._closed.wait(10 * _PAUSE)

    def _store(self, count: int) -> None:
        """Submit queued records until `count` have been stored in all."""
        while self._stored < count:
            with self._storing:
                with self._changed:
                    taken, size = [], 0
                    while self._queue and size < _BATCH:
                        taken.append(self._queue.popleft())
                        size += len(taken[-1][1])
                topics = [topic for kind, part in taken for topic in [_TOPICS[kind]] * len(part)]
                payloads = [record for _, part in taken for record in part]
                try:
                    if payloads:
                        kinds = {topic: kind for kind, topic in _TOPICS.items()}
                        self._core.submit(MessageBatch(topics, payloads, kinds, decoded=True))
                except BaseException:
                    with self._changed:
                        self._queue.extendleft(reversed(taken))
                    raise
                with self._changed:
                    self._stored += size
                    self._changed.notify_all()
