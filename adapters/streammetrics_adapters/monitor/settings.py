"""What one monitor is told, by flags or by `monitors.toml`."""

import math
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import msgspec

import streammetrics as sm

from ..alerts.options import AlertOptions
from ..errors import InputError, brief
from ..mqtt.broker import PASSWORD, Access, Broker
from ..mqtt.topics import check_filter
from ..options import Options, option
from ..records.database import check_name, state_folder
from ..records.keys import DEFAULT_WAIT, Keying

_SIZE = re.compile(r"\s*(\d+(?:\.\d*)?)\s*([kmgt])(i?)b?\s*", re.IGNORECASE)


def _monitor(help: str, metavar: str) -> Any:
    return option(help, metavar, "Monitor")


def _broker(help: str, metavar: str) -> Any:
    return option(help, metavar, "Broker")


class Settings(AlertOptions, kw_only=True, frozen=True):
    """One monitor."""

    broker: str = ""
    topic: Annotated[list[str], _monitor("Where predictions arrive; + and # match.", "TOPIC")] = []  # noqa: RUF012
    label_topic: Annotated[list[str], _monitor("Where labels arrive, if apart.", "TOPIC")] = []  # noqa: RUF012
    wait: Annotated[str, _monitor("How long an id waits for its other half.", "SPAN")] = (
        DEFAULT_WAIT
    )
    champion: Annotated[
        str | None, _monitor("With --model, the one to beat, if not the first seen.", "NAME")
    ] = None
    retain: Annotated[str, _monitor("How long a record is kept after it arrives.", "SPAN")] = "90d"
    max_disk: Annotated[str, _monitor("Past this size the oldest records go.", "SIZE")] = "10GB"
    name: Annotated[str, _monitor("Names the monitor, and its state.", "NAME")] = "default"
    state: Annotated[
        str | None, _monitor("Where states are kept, if not ~/.local/state/streammetrics.", "DIR")
    ] = None
    publish: Annotated[
        str | None, _monitor("Keep results and status, retained, under this topic.", "TOPIC")
    ] = None
    username: Annotated[str | None, _broker(f"Its password goes in {PASSWORD}.", "USER")] = None
    password_file: Annotated[str | None, _broker("Or in this file.", "FILE")] = None
    ca_file: Annotated[str | None, _broker("Trust this CA, not the system's.", "FILE")] = None
    cert_file: Annotated[str | None, _broker("A client certificate.", "FILE")] = None
    key_file: Annotated[str | None, _broker("Its key, if in a file of its own.", "FILE")] = None
    client_id: Annotated[str | None, _broker("For brokers that prescribe one.", "ID")] = None
    mqtt_version: Annotated[
        Literal["5", "3.1.1"] | None, _broker("5 or 3.1.1, if not the newest it has.", "VERSION")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_name(self.name)
        if self.broker and not (self.topic or self.label_topic):
            raise InputError("give a --topic")
        for topic in self.topic + self.label_topic:
            check_filter(topic)
        if self.label_topic and not self.id:
            raise InputError(
                "--label-topic needs --id, the field that a label shares with its prediction"
            )
        if not self.id and (self.label_id or self.default_label is not None or self.match_within):
            raise InputError("--label-id, --default-label and --match-within need --id")
        if self.model and not self.id:
            raise InputError("--model needs --id, since models are compared on the ids they share")
        if self.champion and not self.model:
            raise InputError("--champion goes with --model; of several --pred, it is the first")
        if not (size := _SIZE.fullmatch(self.max_disk)) or not float(size[1]):
            raise InputError(
                f"--max-disk {brief(self.max_disk)} is not a size such as 500MB or 10GB"
            )
        sm.seconds(self.retain, "--retain")
        if self.publish is not None and not re.fullmatch(r"[^+#\0]*[^+#\0/]", self.publish):
            raise InputError(f"--publish {brief(self.publish)} must be a topic such as results/ml")
        sm.seconds(self.wait, "--wait")
        self.fields(self.values())

    def __repr__(self) -> str:
        return f"<Settings of {self.name!r}>"  # the broker's address and the webhook may be secret

    @property
    def folder(self) -> Path:
        return state_folder(self.state, self.name)

    @property
    def window_seconds(self) -> float:
        """Infinite for a window of samples, which time does not move."""
        return math.inf if self.window_size else sm.seconds(self.window)

    @property
    def wait_seconds(self) -> float:
        return sm.seconds(self.wait)

    @property
    def retain_seconds(self) -> float:
        return sm.seconds(self.retain)

    @property
    def max_disk_bytes(self) -> float:
        number, prefix, binary = _SIZE.findall(self.max_disk)[0]
        return float(float(number) * (1024 if binary else 1000) ** (" kmgt".index(prefix.lower())))

    @property
    def apart(self) -> bool:
        """Whether labels may come in other messages than their predictions."""
        return bool(self.id)

    @property
    def always_apart(self) -> bool:
        """Whether the options say that labels come apart. If not, the first lone half shows it."""
        named = self.label_topic or self.label_id or self.match_within
        return bool(named or self.default_label is not None)

    def keying(self) -> Keying:
        within = sm.seconds(self.match_within) if self.match_within else 0.0
        return Keying(within, () if self.always_apart or not self.id else tuple(self.by))

    @property
    def results_topic(self) -> str | None:
        return self.publish and f"{self.publish}/{self.name}"

    @property
    def status_topic(self) -> str | None:
        return self.publish and f"{self.results_topic}/status"

    def connect_to(self) -> Broker:
        if not self.broker:
            raise InputError(f'{self.name} has no broker; add a line like broker = "mqtt://HOST"')
        access = (self.username, self.password_file, self.ca_file, self.cert_file, self.key_file)
        return Broker(self.broker, Access(*access))

    def stored(self) -> bytes:
        """The options as they are kept with the records: all but the secrets and the alerts'."""
        secret = set(AlertOptions.__struct_fields__) - set(Options.__struct_fields__)
        options = {k: v for k, v in msgspec.structs.asdict(self).items() if k not in secret}
        options["broker"] = re.sub(r"[^/]*@|\?.*", "", self.broker)
        return msgspec.json.encode(options | {"state": None})

    @classmethod
    def from_stored(cls, data: bytes, folder: Path) -> Self:
        """The options of a monitor's last run. Its folder may have been moved or renamed since."""
        options = {k: v for k, v in msgspec.json.decode(data).items() if k in cls.__struct_fields__}
        options.update(state=str(folder.parent), name=folder.name)
        return cls(**options)
