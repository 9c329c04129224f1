"""`monitors.toml`: several monitors for one process, with the options of the flags."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from ..errors import InputError, brief, nearest
from ..monitor.settings import Settings
from ..mqtt.broker import PASSWORD
from ..options import build

DEFAULT_HTTP = "127.0.0.1:8787"

_TOKEN_FILES = ("token_file", "write_token_file")
_OF_PROCESS = ("http", "public_url", *_TOKEN_FILES)
_FILES = ("state", "password_file", "ca_file", "cert_file", "key_file", *_TOKEN_FILES)


class Config(msgspec.Struct, frozen=True):
    """One process: its monitors, and where it serves them."""

    monitors: list[Settings]
    http: str | None = None
    token_file: str | None = None
    write_token_file: str | None = None
    public_url: str | None = None


def read_config(path: Path, flags: Mapping[str, Any] | None = None) -> Config:
    """A table `[monitors.NAME]` for each monitor. Keys above the tables go for all of them.

    `flags` override both.
    """
    flags = dict(flags or {})
    if "name" in flags:
        raise InputError(f"--name does not go with {path}, whose headings name its monitors")
    try:
        shared = _options(tomllib.loads(path.read_text(encoding="utf-8-sig")), path.parent)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, InputError) as error:
        raise InputError(f"{path}: {error}") from None
    tables = shared.pop("monitors", {})
    process = {k: str(t.pop(k)) for t in (shared, flags) for k in _OF_PROCESS if k in t}
    known = ["monitors", *_OF_PROCESS, *Settings.__struct_fields__]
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
            if misplaced := sorted(own.keys() & _OF_PROCESS):
                raise InputError(f"{misplaced[0]} is for all monitors; put it above the tables")
            if "name" in shared | own:
                raise InputError("a monitor's name is in its heading; remove the key 'name'")
            monitors.append(build(Settings, shared | own | flags | {"name": name}))
        except InputError as error:
            raise InputError(f"{path}, [monitors.{name}]: {error}") from None
    ids = [(each.broker, each.client_id) for each in monitors if each.client_id]
    if len(set(ids)) < len(ids):
        raise InputError(f"{path}: each monitor needs a client-id of its own")
    return Config(monitors, **process)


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
