"""A DNS client that checks that each response belongs to its query."""

import socket
import ssl
from typing import Any

import dns.message
from dns.message import Message

from .messages import expected_address, framed, question, status, values

# Far longer than the proxy's own deadline, so that its SERVFAIL arrives first on a busy machine too.
PATIENCE = 20.0


class Stream:
    """A TCP or TLS connection that carries framed DNS messages."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()

    def send(self, *queries: Message | bytes) -> None:
        self.socket.sendall(b"".join(framed(item if isinstance(item, bytes) else item.to_wire()) for item in queries))

    def receive_bytes(self) -> bytes:
        return self._read(int.from_bytes(self._read(2), "big"))

    def receive(self) -> Message:
        return dns.message.from_wire(self.receive_bytes())

    def is_closed(self, within: float = 0.05) -> bool:
        """Whether the server hangs up in that time. Anything that it sends first is dropped."""
        previous = self.socket.gettimeout()
        self.socket.settimeout(within)
        try:
            while self.socket.recv(65536):
                pass
        except TimeoutError:
            return False
        except ConnectionError:
            pass
        finally:
            self.socket.settimeout(previous)
        return True

    def _read(self, count: int) -> bytes:
        data = b""
        while len(data) < count:
            if not (piece := self.socket.recv(count - len(data))):
                raise ConnectionResetError("the server closed the connection")
            data += piece
        return data


class Client:
    """Asks one server. Every method takes `source` and `timeout`, and those that ask take `tcp`."""

    def __init__(self, host: str, port: int) -> None:
        self.host, self.port = host, port

    def open_socket(self, kind: int = socket.SOCK_DGRAM, source: str | None = None,
                    timeout: float = PATIENCE) -> socket.socket:
        """A connected socket, which therefore hears only replies from the address that it asked."""
        connection = socket.socket(socket.AF_INET6 if ":" in self.host else socket.AF_INET, kind)
        try:
            connection.settimeout(timeout)
            if source:
                connection.bind((source, 0))
            connection.connect((self.host, self.port))
        except OSError:
            connection.close()
            raise
        return connection

    def stream(self, tls: ssl.SSLContext | None = None, server_name: str | None = None, **options: Any) -> Stream:
        connection = self.open_socket(socket.SOCK_STREAM, **options)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return Stream(tls.wrap_socket(connection, server_hostname=server_name) if tls else connection)

    def exchange(self, wire: bytes, tcp: bool = False, **options: Any) -> bytes:
        if tcp:
            with self.stream(**options) as stream:
                stream.send(wire)
                return stream.receive_bytes()
        with self.open_socket(**options) as connection:
            connection.send(wire)
            return connection.recv(65535)

    def ask(self, query: str | Message, kind: str | int = "A", **options: Any) -> Message:
        message = question(query, kind) if isinstance(query, str) else query
        response = dns.message.from_wire(self.exchange(message.to_wire(), **options))
        assert message.is_response(response), f"not a response to the query:\n{response}"
        for echoed, asked in zip(response.question, message.question):
            assert echoed.name.labels == asked.name.labels, "the letter case of the question changed"
        return response

    def resolves(self, name: str, **options: Any) -> bool:
        """Whether the name gets the address that the upstreams usually give it."""
        return values(self.ask(name, **options)) == [expected_address(name)]

    def blocks(self, name: str, **options: Any) -> bool:
        return values(self.ask(name, **options)) == ["0.0.0.0"]

    def fails(self, name: str, **options: Any) -> bool:
        return status(self.ask(name, **options)) == "SERVFAIL"
