"""A link between clients and a test's broker that can lose, change and cut what it carries."""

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
        self.connections = 0
        self._links = []
        self._cut, self._closed = threading.Event(), False
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *error):
        self._closed = True
        self._thread.join()
        self._listener.close()

    def cut(self):
        """End the connections. The next ones are carried faithfully."""
        self._cut.set()

    def answer(self, data):
        """Speak to the latest client in the broker's place."""
        self._links[-1][0].sendall(data)

    def _run(self):
        while not self._closed:
            ends = [end for link in self._links for end in link]
            ready = select.select([self._listener, *ends], [], [], 0.01)[0]
            for link in list(self._links):
                if not self._carry(*link, ready):
                    self._end(link)
            if self._cut.is_set():
                while self._links:
                    self._end(self._links[0])
                self.to_broker = self.to_client = bytes
                self._cut.clear()
            if self._listener in ready:
                self._accept()
        while self._links:
            self._end(self._links[0])

    def _accept(self):
        client = self._listener.accept()[0]
        try:
            link = client, socket.create_connection(("127.0.0.1", self._port))
        except OSError:
            client.close()
            return
        for end in link:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._links.append(link)
        self.connections += 1

    def _carry(self, client, broker, ready):
        """Returns whether both ends are still there."""
        with suppress(OSError):
            for source, target in ((client, broker), (broker, client)):
                if source in ready:
                    if not (data := source.recv(1 << 16)):
                        return False
                    target.sendall((self.to_broker if source is client else self.to_client)(data))
            return True
        return False

    def _end(self, link):
        self._links.remove(link)
        for end in link:
            end.close()
