"""The server side of DNS over TCP, TLS, HTTP/1.1 and HTTP/2, for the scripted upstream."""

import asyncio
import base64
import contextlib
import socket
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qs, urlsplit

import h2.config
import h2.connection
import h2.events
import h2.exceptions
from OpenSSL import SSL
from dns.message import Message

from .messages import framed

if TYPE_CHECKING:
    from .upstream import Upstream


@dataclass
class Response:
    """What a script returns when a message alone will not do. `status` and `headers` are for DoH."""

    body: Message | bytes = b""
    delay: float = 0
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)

    def wire(self) -> bytes:
        return self.body if isinstance(self.body, bytes) else self.body.to_wire(max_size=65535)

    def http_headers(self) -> dict[str, str]:
        return {"content-type": "application/dns-message", "content-length": str(len(self.wire())), **self.headers}


Send = Callable[[Response], None]


class Connection(asyncio.Protocol):
    """One accepted connection. Its public attributes tell tests what the client did."""

    def __init__(self, upstream: "Upstream") -> None:
        self.upstream = upstream
        self.is_open, self.is_frozen = True, False
        self.server_name: str | None = None
        self.tls_version: str | None = None
        self.client_name: str | None = None
        self.tls: Any = SSL.Connection(upstream.context, None) if upstream.context else None
        self.protocol: Framed | HTTP1 | HTTP2 | None = None if self.tls else Framed(self)

    def connection_made(self, transport: Any) -> None:
        self.transport = transport
        self.local_address = transport.get_extra_info("sockname")[0]
        self.source = transport.get_extra_info("peername")[0]
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.is_frozen = self.upstream.is_frozen
        self.upstream.connections.append(self)
        if self.tls:
            self.tls.set_accept_state()

    def connection_lost(self, error: Exception | None) -> None:
        self.is_open = False

    def data_received(self, data: bytes) -> None:
        if self.is_frozen:
            return
        try:
            data = self._decrypt(data) if self.tls else data
            if self.protocol and data:
                self.protocol.feed(data)
        except (SSL.Error, h2.exceptions.ProtocolError):
            self._flush()
            self.transport.close()

    def _decrypt(self, data: bytes) -> bytes:
        self.tls.bio_write(data)
        plain = b""
        with contextlib.suppress(SSL.WantReadError):
            if not self.protocol:
                self.tls.do_handshake()
                self._established()
            while True:
                plain += self.tls.recv(65536)
        self._flush()
        return plain

    def _established(self) -> None:
        self.server_name = (self.tls.get_servername() or b"").decode() or None
        self.tls_version = self.tls.get_protocol_version_name()
        if certificate := self.tls.get_peer_certificate():
            self.client_name = certificate.get_subject().CN
        kinds: dict[str, Any] = {"dot": Framed, "doh": HTTP2, "doh1": HTTP1}
        self.protocol = kinds[self.upstream.transport](self)

    def _flush(self) -> None:
        with contextlib.suppress(SSL.WantReadError):
            while not self.transport.is_closing():
                self.transport.write(self.tls.bio_read(65536))

    def write(self, data: bytes) -> None:
        if self.is_frozen or self.transport.is_closing() or not data:
            return
        step = self.upstream.write_size or len(data)
        for start in range(0, len(data), step):
            if self.tls:
                self.tls.sendall(data[start:start + step])
                self._flush()
            else:
                self.transport.write(data[start:start + step])

    def close(self, manner: str) -> None:
        if self.transport.is_closing():
            return
        if manner == "reset":
            linger = struct.pack("ii", 1, 0)
            self.transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            self.transport.abort()
            return
        if manner == "goaway" and isinstance(self.protocol, HTTP2):
            self.protocol.go_away()
        if manner != "eof" and self.tls and self.protocol:
            with contextlib.suppress(SSL.Error):
                self.tls.shutdown()
            self._flush()
        self.transport.close()


class Framed:
    def __init__(self, connection: Connection) -> None:
        self.connection, self.pending = connection, b""

    def feed(self, data: bytes) -> None:
        self.pending += data
        while len(self.pending) >= (end := 2 + int.from_bytes(self.pending[:2], "big")):
            wire, self.pending = self.pending[2:end], self.pending[end:]
            self.connection.upstream.receive(wire, self._send, connection=self.connection)

    def _send(self, response: Response) -> None:
        self.connection.write(framed(response.wire()))


def _receive_http(connection: Connection, headers: dict[str, str], body: bytes, send: Send) -> None:
    if headers[":method"] == "GET":
        body = base64.urlsafe_b64decode(parse_qs(urlsplit(headers[":path"]).query)["dns"][0] + "==")
    connection.upstream.receive(body, send, connection=connection, headers=headers)


class HTTP1:
    def __init__(self, connection: Connection) -> None:
        self.connection, self.pending = connection, b""

    def feed(self, data: bytes) -> None:
        self.pending += data
        head, separator, rest = self.pending.partition(b"\r\n\r\n")
        if not separator:
            return
        start, *lines = head.decode().split("\r\n")
        headers = {name.lower(): value.strip() for name, value in (line.split(":", 1) for line in lines)}
        headers[":method"], headers[":path"], _ = start.split()
        if len(rest) >= (length := int(headers.get("content-length", 0))):
            self.pending = rest[length:]
            _receive_http(self.connection, headers, rest[:length], self._send)

    def _send(self, response: Response) -> None:
        lines = "".join(f"{name}: {value}\r\n" for name, value in response.http_headers().items())
        self.connection.write(f"HTTP/1.1 {response.status} Status\r\n{lines}\r\n".encode() + response.wire())


class HTTP2:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.session = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False, header_encoding="utf-8"))
        self.session.initiate_connection()
        self.headers: dict[int, dict[str, str]] = {}
        self.bodies: dict[int, bytes] = {}
        self.unsent: dict[int, bytes] = {}
        self.last_answered = 0
        self.acknowledged_pings: list[bytes] = []

    def feed(self, data: bytes) -> None:
        for event in self.session.receive_data(data):
            if isinstance(event, h2.events.RequestReceived):
                self.headers[event.stream_id], self.bodies[event.stream_id] = dict(event.headers), b""
            elif isinstance(event, h2.events.DataReceived):
                self.bodies[event.stream_id] += event.data
                self.session.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            elif isinstance(event, h2.events.PingAckReceived):
                self.acknowledged_pings.append(event.ping_data)
            elif isinstance(event, h2.events.StreamEnded):
                stream = event.stream_id
                send = partial(self._send, stream)
                _receive_http(self.connection, self.headers.pop(stream), self.bodies.pop(stream), send)
        self._flush()

    def go_away(self) -> None:
        self.session.close_connection(last_stream_id=self.last_answered)
        self.connection.write(self.session.data_to_send())

    def _send(self, stream: int, response: Response) -> None:
        # The client may have cancelled the stream while its answer was delayed.
        with contextlib.suppress(h2.exceptions.ProtocolError):
            self.session.send_headers(stream, [(":status", str(response.status)), *response.http_headers().items()])
            self.unsent[stream] = response.wire()
            self.last_answered = max(self.last_answered, stream)
        self._flush()

    def _flush(self) -> None:
        waiting, self.unsent = self.unsent, {}
        for stream, body in waiting.items():
            with contextlib.suppress(h2.exceptions.ProtocolError):
                while body and (room := min(self.session.local_flow_control_window(stream), 16384)):
                    self.session.send_data(stream, body[:room])
                    body = body[room:]
                if body:
                    self.unsent[stream] = body
                else:
                    self.session.end_stream(stream)
        self.connection.write(self.session.data_to_send())
