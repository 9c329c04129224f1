"""From a source's batch to the entry that the journal stores.

An entry holds values as they were read, and only those of the fields that the options name. So
replaying it gives the same result, whatever the options say by then about how values are written.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import msgspec

from ..decode import Fields, Rejection, Samples, screen
from ..errors import as_flags, brief
from ..records.frame import BY, FEATURE, ID, LABEL, PRED, TIME, WEIGHT
from ..sources.source import Kind, MessageBatch, Receipt
from .settings import Settings

MODEL = "model"
FURTHER = "further:"
"""In an entry, each `--pred` after the first has the column named by this prefix and its field."""
_EXAMPLES = 50


class Rejected(msgspec.Struct, array_like=True):
    """The rejections of one batch that share a reason, with the latest as an example."""

    reason: str
    count: int
    topic: str
    example: str
    hint: str


class Flow(msgspec.Struct, array_like=True):
    """How many records of one kind a batch held."""

    accepted: int = 0
    rejected: int = 0


class Entry(msgspec.Struct, array_like=True):
    """One batch, as the journal stores it."""

    time: float
    parts: list[dict[str, list[Any]]] = []
    """Columns by name: those of the predictions, and then those of the labels that came alone."""
    received: int = 0
    predictions: Flow = msgspec.field(default_factory=Flow)
    labels: Flow = msgspec.field(default_factory=Flow)
    rejected: list[Rejected] = []
    topics: list[str] = []
    """The distinct topics on which predictions came."""
    redelivered: int = 0
    uncertain: int = 0
    imported: bool = False

    @property
    def size(self) -> int:
        return self.predictions.accepted + self.labels.accepted

    def split(self, size: int) -> Iterator["Entry"]:
        """Its records alone, in entries of at most `size`."""
        for part in self.parts:
            for start in range(0, len(part[next(iter(part))]), size):
                piece = {name: values[start : start + size] for name, values in part.items()}
                flow = Flow(len(piece[next(iter(piece))]))
                flows = (flow, Flow()) if PRED in piece else (Flow(), flow)
                yield Entry(self.time, [piece], 0, *flows)

    @property
    def cells(self) -> int:
        """Roughly the work of counting it. A prediction may list thousands of classes."""
        first = self.parts[0].get(PRED, [0])[0] if self.parts else 0
        return 10 + self.size * (len(first) if isinstance(first, dict | list) else 1)


encode = msgspec.msgpack.Encoder().encode
decode = msgspec.msgpack.Decoder(Entry).decode


class Intake:
    """Reads batches with the fields that the options name, and checks the values."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._suite = settings, settings.suite()
        values = settings.values()
        self.labels = settings.fields(values, "true")
        self.logs = settings.fields(values, "optional" if settings.id else None)
        """For predictions that may bring their labels along."""
        # Where labels have a topic of their own, a "label" beside a score may be the predicted one.
        alone = settings.id and (settings.label_topic or settings.true in settings.pred)
        self.predictions = settings.fields(values, "pred") if alone else self.logs

    def read(self, now: float, batch: MessageBatch) -> tuple[Entry, bytes, Receipt]:
        """The entry, as it is and as it is stored.

        This never raises: a message that breaks the reader is rejected, and costs only itself.
        """
        try:
            return self._read_batch(now, batch, [])
        except Exception:
            faults = [fault for i in range(len(batch.topics)) if (fault := self._fault(batch, i))]
            return self._read_batch(now, batch, faults)

    def _read_batch(
        self, now: float, batch: MessageBatch, faults: list[Rejection]
    ) -> tuple[Entry, bytes, Receipt]:
        predictions, labels = self._halves(batch, {fault.position for fault in faults})
        predictions.rejected += faults
        entry = self.entry(now, predictions, labels, batch.topics)
        entry.received = len(batch.topics)
        entry.topics = [t for t in set(batch.topics) if Kind.PREDICTION in batch.kinds[t]]
        entry.redelivered, entry.uncertain = batch.redelivered, batch.uncertain
        rejected = sorted(predictions.rejected + labels.rejected, key=lambda r: r.position)
        return entry, encode(entry), Receipt(entry.size, rejected)

    def entry(
        self, now: float, predictions: Samples, labels: Samples, topics: Sequence[str] = ()
    ) -> Entry:
        """The entry for samples that have been read and screened."""
        return Entry(
            now,
            [_columns(half, self._settings.by) for half in (predictions, labels) if len(half)],
            predictions=Flow(len(predictions), len(predictions.rejected)),
            labels=Flow(len(labels), len(labels.rejected)),
            rejected=_by_reason(predictions.rejected + labels.rejected, topics),
        )

    def screened(self, samples: Samples, fields: Fields) -> Samples:
        return screen(samples, self._suite, fields)

    def _fault(self, batch: MessageBatch, i: int) -> Rejection | None:
        """A rejection of one message, if reading it alone raises an exception."""
        one = MessageBatch(
            batch.topics[i : i + 1], batch.payloads[i : i + 1], batch.kinds, batch.decoded
        )
        try:
            self._read_batch(0.0, one, [])
        except Exception as error:
            return Rejection(i, "the message could not be read", brief(error))
        return None

    def _halves(
        self, batch: MessageBatch, skipped: Collection[int] = ()
    ) -> tuple[Samples, Samples]:
        """The batch's predictions, and the labels that came without one."""
        kinds = {topic: batch.kinds[topic] for topic in set(batch.topics)}
        everywhere: Sequence[int] = range(len(batch.topics))

        def places(kind: Kind) -> Sequence[int]:
            wanted = {topic for topic in kinds if kind in kinds[topic]}
            if not wanted or (len(wanted) == len(kinds) and not skipped):
                return everywhere if wanted else ()
            return [i for i, t in enumerate(batch.topics) if t in wanted and i not in skipped]

        predictions = self._read(batch, places(Kind.PREDICTION), self.predictions)
        labels = self._read(batch, places(Kind.LABEL), self.labels)
        if either := {topic for topic in kinds if kinds[topic] == Kind.PREDICTION | Kind.LABEL}:
            _allow_lone_halves(predictions, labels, [topic in either for topic in batch.topics])
        if len(labels) and not self._settings.id:
            reason = "a label that comes alone needs --id, by which to find its prediction"
            labels = Samples((), labels.rejected + [Rejection(i, reason) for i in labels.position])
        return predictions, labels

    def _read(self, batch: MessageBatch, places: Sequence[int], fields: Fields) -> Samples:
        if not places:
            return Samples((), [])
        topics, payloads = batch.topics, batch.payloads
        if part := len(places) < len(topics):
            topics, payloads = [topics[i] for i in places], [payloads[i] for i in places]
        read = (
            fields.read(payloads, topics)
            if batch.decoded
            else fields.read_messages(topics, payloads)
        )
        samples = self.screened(read, fields)
        return _with_batch_positions(samples, places) if part else samples


def _allow_lone_halves(predictions: Samples, labels: Samples, either: Sequence[bool]) -> None:
    """Where a message may be `either` half, reject it at most once, and not for lacking a half."""
    used = {*predictions.position, *labels.position}
    rejected = sorted(predictions.rejected + labels.rejected, key=lambda r: not r.empty)
    worst = {r.position: r for r in rejected if not (r.empty and r.position in used)}
    for samples in (predictions, labels):
        samples.rejected = [
            r for r in samples.rejected if not either[r.position] or worst.get(r.position) is r
        ]


def _with_batch_positions(samples: Samples, places: Sequence[int]) -> Samples:
    """Samples that were read from only these `places` of a batch, with positions in the whole."""
    samples.position = [places[i] for i in samples.position]
    samples.rejected = [r._replace(position=places[r.position]) for r in samples.rejected]
    return samples


def _columns(samples: Samples, by: Sequence[str]) -> dict[str, list[Any]]:
    columns = {
        LABEL: samples.true,
        PRED: samples.pred,
        WEIGHT: samples.weight,
        TIME: samples.time,
        ID: samples.id,
        MODEL: samples.model,
    }
    if by and samples.key:
        values = [samples.key] if len(by) == 1 else map(list, zip(*samples.key, strict=True))
        columns |= {BY + field: column for field, column in zip(by, values, strict=True)}
    columns |= {FURTHER + field: column for field, column in samples.others.items()}
    columns |= {FEATURE + field: column for field, column in samples.features.items()}
    return {name: column for name, column in columns.items() if column is not None}


def _by_reason(rejections: Sequence[Rejection], topics: Sequence[str]) -> list[Rejected]:
    found: dict[str, Rejected] = {}
    for rejection in rejections:
        reason = rejection.reason
        if reason not in found and len(found) >= _EXAMPLES:
            reason = next(reversed(found))
        topic = topics[rejection.position] if topics else ""
        entry = found.setdefault(reason, Rejected(as_flags(reason), 0, "", "", ""))
        entry.count, entry.topic, entry.example = entry.count + 1, topic, rejection.value
        entry.hint = rejection.hint or entry.hint
    return list(found.values())
