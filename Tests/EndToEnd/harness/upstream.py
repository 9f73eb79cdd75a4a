"""A real resolver on loopback whose answers and faults a test scripts."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import dns.flags
import dns.message
from OpenSSL import SSL, crypto
from dns.message import Message

from .certificates import Certificate
from .messages import answer, asked_name, usual_answer
from .namespace import new_port
from .protocols import Connection, Response, Send

# "doh" speaks only HTTP/2, "doh1" only HTTP/1.1, and "udp" also listens on TCP for truncated answers.
SCHEMES = {"dot": "tls", "doh": "https", "doh1": "https", "doq": "quic", "h3": "h3", "udp": "udp", "tcp": "tcp"}
TLS_VERSIONS = {"1.0": 0x301, "1.1": 0x302, "1.2": 0x303, "1.3": 0x304}

Script = Callable[[Message], Message | bytes | Response | None]


@dataclass
class Received:
    """One query as it arrived. Over UDP it has a source port and no connection."""

    wire: bytes
    message: Message
    connection: Connection | None = None
    headers: dict[str, str] = field(default_factory=dict)
    source_port: int | None = None

    @property
    def name(self) -> str:
        return asked_name(self.message)


class Upstream:
    """Answers each query with what `script` returns: a message, bytes, a Response, or None for silence.

    The script runs on the server's thread and must not block; Response has a delay for that.
    """

    def __init__(self, transport: str, name: str, certificate: Certificate, script: Script = usual_answer,
                 addresses: Sequence[str] = ("127.0.0.1",), port: int | None = None, **tls: Any) -> None:
        self.transport, self.name, self.script = transport, name, script
        self.addresses, self.port = list(addresses), port or new_port()
        self.received: list[Received] = []
        self.connections: list[Any] = []
        self.errors: list[object] = []
        self.is_frozen = False
        #: Splits what is sent into writes, and TLS records, of this many bytes.
        self.write_size: int | None = None
        self.certificate = certificate
        self.context: Any = None
        if self.is_encrypted:
            self.present(certificate, **tls)
        self._listeners: list[Any] = []
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(lambda _, details: self.errors.append(details))
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.start()

    def present(self, certificate: Certificate, *, chain: Sequence[Certificate] | None = None,
                staple: bytes | None = None, client_authority: Certificate | None = None,
                versions: tuple[str, str] = ("1.2", "1.3")) -> None:
        """Sets the TLS of later connections. `chain` replaces what is sent after the leaf; `context` is pyOpenSSL's."""
        context = SSL.Context(SSL.TLS_METHOD)
        context.set_cipher_list(b"ALL:@SECLEVEL=0")  # Refusing weak keys and versions is the client's job.
        context.set_min_proto_version(TLS_VERSIONS[versions[0]])
        context.set_max_proto_version(TLS_VERSIONS[versions[1]])
        context.set_session_id(b"upstream")
        context.use_certificate_file(str(certificate.file))
        context.use_privatekey_file(str(certificate.key_file))
        for link in certificate.chain[1:] if chain is None else chain:
            context.add_extra_chain_cert(crypto.X509.from_cryptography(link.x509))
        protocol = {"dot": b"dot", "doh": b"h2", "doh1": b"http/1.1"}[self.transport]
        context.set_alpn_select_callback(
            lambda _, offered: protocol if protocol in offered else SSL.NO_OVERLAPPING_PROTOCOLS)
        if staple:
            context.set_ocsp_server_callback(lambda *_: staple)
        if client_authority:
            context.load_verify_locations(str(client_authority.file))
            context.set_verify(SSL.VERIFY_PEER | SSL.VERIFY_FAIL_IF_NO_PEER_CERT)
        self.certificate, self.context = certificate, context

    @property
    def is_encrypted(self) -> bool:
        return self.transport not in ("udp", "tcp")

    @property
    def url(self) -> str:
        host = self.certificate.names[0] if self.is_encrypted and self.certificate.names else self.addresses[0]
        path = "/dns-query" if SCHEMES[self.transport] in ("https", "h3") else ""
        return f"{SCHEMES[self.transport]}://{f'[{host}]' if ':' in host else host}:{self.port}{path}"

    def entry(self, **changes: Any) -> dict[str, Any]:
        """This server as an item of `upstreams`. A change to None removes that key."""
        entry: dict[str, Any] = {"name": self.name, "url": self.url}
        if self.is_encrypted:
            entry |= {"addresses": self.addresses, "ca_file": str(self.certificate.root.file)}
        return {key: value for key, value in (entry | changes).items() if value is not None}

    def count(self, name: str) -> int:
        """How often that name was asked."""
        return sum(item.name == name.lower() for item in list(self.received))

    @property
    def open_connections(self) -> list[Connection]:
        return [connection for connection in self.connections if connection.is_open]

    def receive(self, wire: bytes, send: Send, **details: Any) -> None:
        query = dns.message.from_wire(wire)
        self.received.append(Received(wire, query, **details))
        if (result := self.script(query)) is None:
            return
        response = result if isinstance(result, Response) else Response(result)
        if response.delay:
            self._loop.call_later(response.delay, send, response)
        else:
            send(response)

    def hang_up(self, manner: str = "close") -> None:
        """Ends every connection by "close" (with a TLS alert), "eof" (without), "reset" or "goaway"."""
        async def close() -> None:
            for connection in self.open_connections:
                connection.close(manner)
            await asyncio.sleep(0)  # Lets asyncio close the sockets.

        self._run(close())

    def freeze(self, new_connections: bool = False) -> None:
        """Makes the open connections silent for good, and on request all that arrive until `thaw`."""
        self.is_frozen = new_connections
        for connection in self.open_connections:
            connection.is_frozen = True

    def thaw(self) -> None:
        self.is_frozen = False

    def start(self) -> None:
        async def listen() -> None:
            self._listeners.append(
                await self._loop.create_server(lambda: Connection(self), self.addresses, self.port, backlog=1024))
            for address in self.addresses if self.transport == "udp" else []:
                endpoint, _ = await self._loop.create_datagram_endpoint(lambda: _Datagrams(self), (address, self.port))
                self._listeners.append(endpoint)

        self._run(listen())

    def stop(self) -> None:
        """Refuses connections until `start`, and resets the open ones."""
        async def close() -> None:
            while self._listeners:
                self._listeners.pop().close()

        self._run(close())
        self.hang_up("reset")

    def close(self) -> None:
        self.stop()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        assert not self.errors, f"the scripted upstream failed: {self.errors[0]}"

    def _run(self, work: Any) -> None:
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        if threading.current_thread() is not self._thread:  # A script may call in too.
            future.result()


class _Datagrams(asyncio.DatagramProtocol):
    def __init__(self, upstream: Upstream) -> None:
        self.upstream = upstream

    def connection_made(self, transport: Any) -> None:
        self.transport = transport

    def datagram_received(self, data: bytes, source: tuple[Any, ...]) -> None:
        def send(response: Response) -> None:
            wire, query = response.wire(), dns.message.from_wire(data)
            if len(wire) > max(query.payload, 512):
                wire = answer(query, flags=dns.flags.TC).to_wire()
            if not self.transport.is_closing():
                self.transport.sendto(wire, source)

        if not self.upstream.is_frozen:
            self.upstream.receive(data, send, source_port=source[1])
