"""What one monitor is told, by flags or by `monitors.toml`."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

import streammetrics as sm

from ..alerting.options import AlertOptions
from ..errors import InputError, brief, nearest
from ..join.pairing import DEFAULT_WAIT
from ..mqtt.broker import PASSWORD, Access, Broker
from ..mqtt.topics import check_filter
from ..options import build, option
from ..payloads import BadValue, Values

DEFAULT_WINDOW = "1h"

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
_FILES = ("state", "password_file", "ca_file", "cert_file", "key_file", "token_file")
# The stored figures mean what these made them mean. The others may change between runs.
_MEANING = (
    *("task", "topic", "label_topic", "true", "pred", "weight", "time", "by", "id", "label_id"),
    *("positive", "threshold", "predictions", "default_label", "max_groups", "max_classes"),
)


def _monitor(help: str, metavar: str) -> Any:
    return option(help, metavar, "Monitor")


def _broker(help: str, metavar: str) -> Any:
    return option(help, metavar, "Broker")


class Settings(AlertOptions, kw_only=True, frozen=True):
    """One monitor."""

    broker: str = ""
    topic: Annotated[list[str], _monitor("Where predictions arrive; + and # match.", "TOPIC")]
    label_topic: Annotated[list[str], _monitor("Where labels arrive, if apart.", "TOPIC")] = []
    wait: Annotated[str, _monitor("How long an id waits for its other half.", "SPAN")] = (
        DEFAULT_WAIT
    )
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
        if self.window is None:
            msgspec.structs.force_setattr(self, "window", DEFAULT_WINDOW)
        super().__post_init__()
        check_name(self.name)
        if not self.topic:
            raise InputError("give a --topic")
        for topic in self.topic + self.label_topic:
            check_filter(topic)
        if self.label_topic and not self.id:
            raise InputError("--label-topic needs --id, the field that a label shares with its prediction")
        if not self.label_topic and (self.label_id or self.default_label is not None):
            raise InputError("--label-id and --default-label go with --label-topic")
        if self.publish is not None and not re.fullmatch(r"[^+#\0]*[^+#\0/]", self.publish):
            raise InputError(f"--publish {brief(self.publish)} must be a topic such as results/ml")
        sm.seconds(self.wait)
        values = self.values()
        self.fields(values)
        self.default(values)

    def __repr__(self) -> str:
        return f"<Settings of {self.name!r}>"  # the broker's address and the webhook may be secret

    @property
    def folder(self) -> Path:
        return state_folder(self.state, self.name)

    def connect_to(self) -> Broker:
        if not self.broker:
            raise InputError(f'{self.name} has no broker; add a line like broker = "mqtt://HOST"')
        access = (self.username, self.password_file, self.ca_file, self.cert_file, self.key_file)
        return Broker(self.broker, Access(*access))

    def default(self, values: Values) -> Any:
        """The default label as a metric takes it, or None."""
        if self.default_label is None:
            return None
        try:
            label = values.reader("true")(self.default_label)
            self.suite().check_true(label)
        except BadValue as error:
            raise InputError(f"--default-label {brief(self.default_label)} {error}") from None
        return label

    def meaning(self) -> dict[str, Any]:
        """The settings that must stay the same for as long as a state is kept."""
        meaning = {name: getattr(self, name) for name in _MEANING}
        return meaning | {name: sorted(set(meaning[name])) for name in ("topic", "label_topic")}

    def check_meaning(self, stored: dict[str, Any]) -> None:
        differences = [
            f"--{name.replace('_', '-')} was {_shown(stored.get(name))} and is now {_shown(value)}"
            for name, value in self.meaning().items()
            if stored.get(name) != value
        ]
        if differences:
            raise InputError(
                f"the figures in {self.folder} were made with other settings: "
                f"{'; '.join(differences)}. Change that back to go on, or start afresh with "
                "another --name or by deleting that folder"
            )


class Config(msgspec.Struct, frozen=True):
    """One process: its monitors, and where it serves them."""

    monitors: list[Settings]
    http: str | None = None
    token_file: str | None = None


def read_config(path: Path) -> Config:
    """A table `[monitors.NAME]` for each monitor. Keys above the tables go for all of them."""
    try:
        shared = _options(tomllib.loads(path.read_text(encoding="utf-8-sig")), path.parent)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, InputError) as error:
        raise InputError(f"{path}: {error}") from None
    tables = shared.pop("monitors", {})
    process = {key: str(shared.pop(key)) for key in ("http", "token_file") if key in shared}
    known = ["monitors", "http", "token_file", *Settings.__struct_fields__]
    for key in shared:
        if key not in known:
            hint = nearest(key, [name.replace("_", "-") for name in known])
            raise InputError(f"{path}: unknown key {brief(key.replace('_', '-'))}; {hint}")
    if not (tables and isinstance(tables, dict) and all(type(t) is dict for t in tables.values())):
        raise InputError(f"{path}: give each monitor a table, headed like [monitors.fraud]")
    if len({name.lower() for name in tables}) < len(tables):
        raise InputError(f"{path}: two monitors' names differ only in case")
    monitors = []
    for name, table in tables.items():
        try:
            own = _options(table, path.parent)
            if misplaced := sorted(own.keys() & {"http", "token_file"}):
                raise InputError(f"{misplaced[0]} is for all monitors; put it above the tables")
            if "name" in shared | own:
                raise InputError("a monitor's name is in its heading; remove the key 'name'")
            monitors.append(build(Settings, shared | own | {"name": name}))
        except InputError as error:
            raise InputError(f"{path}, [monitors.{name}]: {error}") from None
    ids = [(each.broker, each.client_id) for each in monitors if each.client_id]
    if len(set(ids)) < len(ids):
        raise InputError(f"{path}: each monitor needs a client-id of its own")
    return Config(monitors, **process)


def state_folder(state: str | None, name: str) -> Path:
    check_name(name)
    if state:
        return Path(state).expanduser() / name
    return Path(os.getenv("XDG_STATE_HOME") or Path.home() / ".local/state", "streammetrics", name)


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{brief(name)} cannot name a monitor; use up to 64 of A-Z, a-z, 0-9, and _ . - inside"
        )


def _options(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    """`table` with one spelling of each key, and with paths that start from `folder`."""
    options: dict[str, Any] = {}
    for written, value in table.items():
        key = written.strip().lower().replace("-", "_")
        if key in options:
            raise InputError(f"{written} is given twice")
        if key == "password":
            raise InputError(f"keep the password out of this file: use password-file or {PASSWORD}")
        is_path = key in _FILES and isinstance(value, str)
        options[key] = str(folder / Path(value).expanduser()) if is_path else value
    return options


def _shown(value: Any) -> str:
    if value is None or value == []:
        return "not given"
    return ", ".join(map(brief, value)) if isinstance(value, list) else brief(value)
