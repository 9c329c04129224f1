"""A link between a client and a test's broker that can lose, change and cut what it carries."""

import select
import socket
import threading
from contextlib import suppress


class Relay:
    """`to_broker` and `to_client` get each chunk of bytes, and return what is passed on."""

    def __init__(self, port):
        self._port, self._listener = port, socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._listener.getsockname()[1]}"
        self.to_broker = self.to_client = bytes
        self._cut, self._closed = threading.Event(), False
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *error):
        self._closed = True
        self.cut()
        self._thread.join()
        self._listener.close()

    def cut(self):
        """End the connection. The next one is carried faithfully."""
        self._cut.set()

    def answer(self, data):
        """Speak to the client in the broker's place."""
        self._client.sendall(data)

    def _run(self):
        while not self._closed:
            if select.select([self._listener], [], [], 0.01)[0]:
                self._client = self._listener.accept()[0]
                with self._client, suppress(OSError):
                    self._carry(self._client)
            if self._cut.is_set():
                self.to_broker = self.to_client = bytes
                self._cut.clear()

    def _carry(self, client):
        with socket.create_connection(("127.0.0.1", self._port)) as broker:
            for end in (client, broker):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while not self._cut.is_set():
                for source in select.select([client, broker], [], [], 0.01)[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    if source is client:
                        broker.sendall(self.to_broker(data))
                    else:
                        client.sendall(self.to_client(data))
