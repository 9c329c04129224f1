"""Where a broker is, how to get in, and which failures waiting will not cure."""

import os
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import unquote, urlsplit

from paho.mqtt.reasoncodes import ReasonCode

from ..errors import InputError, brief

USERNAME = "STREAMMETRICS_MQTT_USERNAME"
PASSWORD = "STREAMMETRICS_MQTT_PASSWORD"

_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}
_FORM = "write the broker as mqtt://HOST:PORT, or with mqtts:// (TLS), ws:// or wss://"


@dataclass(frozen=True)
class Access:
    """What a broker may ask for. The password itself is in a file or in the environment."""

    username: str | None = None
    password_file: str | Path | None = None
    ca_file: str | Path | None = None
    cert_file: str | Path | None = None
    key_file: str | Path | None = None


class Broker:
    """An address with its credentials, which `str` leaves out. Raises `InputError`."""

    def __init__(self, url: str, access: Access | None = None) -> None:
        access = access or Access()
        # No message quotes the address as it was written, since it may hold a password.
        try:
            parts = urlsplit(url.strip() if "://" in url else f"mqtt://{url.strip()}")
            self.port = parts.port or _PORTS[parts.scheme]
            self.host = (parts.hostname or "").encode("idna").decode()
        except (ValueError, KeyError):
            raise InputError(_FORM) from None
        if parts.scheme not in _PORTS or not self.host or self.host.startswith("-"):
            raise InputError(_FORM)
        if "@" in parts.path + parts.query + parts.fragment:
            raise InputError(f"the broker's address is unclear; put its password in {PASSWORD}")
        self.scheme = parts.scheme
        self.transport: Literal["tcp", "websockets"] = "websockets" if "w" in self.scheme else "tcp"
        if self.transport == "tcp" and parts.path.strip("/"):
            raise InputError("the broker's address ends at its port; give the topic separately")
        self.path = (parts.path or "/mqtt") + (f"?{parts.query}" if parts.query else "")

        self.username = access.username or unquote(parts.username or "") or os.getenv(USERNAME)
        self.password = unquote(parts.password or "") or os.getenv(PASSWORD)
        if access.password_file:
            self.password = read_secret(access.password_file)
            if not self.username:
                raise InputError(f"a password needs a user: pass --username or set {USERNAME}")

        self.tls = _tls(access) if self.scheme in ("mqtts", "wss") else None
        if not self.tls and (access.ca_file or access.cert_file or access.key_file):
            raise InputError(f"{self} is not encrypted; with certificates write {self.scheme}s://")

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}"

    def check_answer(self, code: ReasonCode) -> None:
        """Raise `InputError` if the answer to connecting refuses who we are."""
        if code in ("Bad user name or password", "Not authorized", "Bad authentication method"):
            who = f"user {brief(self.username)}" if self.username else "a client with no user name"
            raise InputError(
                f"{self} refused {who} ({str(code).lower()}); check --username, and the password "
                f"in {PASSWORD} or --password-file"
            )
        if code in ("Client identifier not valid", "Banned"):
            raise InputError(f"{self} refused this client ({str(code).lower()}); see --client-id")

    def check_subscription(self, topic: str, code: ReasonCode) -> None:
        if code.is_failure:
            unsupported = "not supported" in str(code)
            raise InputError(
                f"{self} refused the subscription to {brief(topic)} ({str(code).lower()}); "
                + ("give plain topics" if unsupported else "check what it lets this user read")
            )

    def check_failure(self, error: BaseException | None) -> None:
        """Raise `InputError` if TLS failed in a way that trying again would repeat."""
        if isinstance(error, ssl.SSLCertVerificationError):
            raise InputError(
                f"the certificate of {self} is not trusted ({error.verify_message.rstrip('.')}); "
                "use the host name that it is made out to, and pass a private CA as --ca-file"
            )
        reason = (getattr(error, "reason", "") or "").lower().replace("_", " ")
        if isinstance(error, ssl.SSLError) and ("certificate" in reason or "unknown ca" in reason):
            raise InputError(
                f"{self} wants a client certificate that it trusts ({reason}); "
                "check --cert-file and --key-file"
            )


def read_secret(path: str | Path) -> str:
    """A file's one line, without the line ending that editors add."""
    try:
        return Path(path).expanduser().read_text(encoding="utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text") from None


class _Socket(ssl.SSLSocket):
    """paho leaves the socket open after a failed handshake."""

    def do_handshake(self, block: bool = False) -> None:
        try:
            super().do_handshake(block)
        except OSError:
            self.close()
            raise


def _tls(access: Access) -> ssl.SSLContext:
    files = (access.ca_file, access.cert_file, access.key_file)
    ca, cert, key = (Path(file).expanduser() if file else None for file in files)
    if key and not cert:
        raise InputError("--key-file needs --cert-file")
    try:
        context = ssl.create_default_context(cafile=ca)
    except OSError as error:
        raise InputError(f"cannot read a PEM certificate from {ca}: {error.strerror}") from None
    context.sslsocket_class = _Socket
    if cert:
        try:
            context.load_cert_chain(cert, key, password="")  # or OpenSSL would stop to ask for one
        except OSError as error:
            raise InputError(
                f"cannot read a PEM certificate from {cert} and its unencrypted key from "
                f"{key or cert}: {error.strerror}"
            ) from None
    return context
