"""The scripted upstream over DoQ and HTTP/3.

aioquic cannot share a process with Debian's cryptography, so quic_server.py ends QUIC, and the scripts run here.
It gets its sockets from this process, and so serves in whichever namespace a test is in.
"""

import contextlib
import functools
import os
import queue
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from multiprocessing.connection import Pipe
from pathlib import Path
from typing import Any

from .certificates import Certificate
from .messages import framed
from .protocols import Response
from .upstream import Upstream

QUIC_TRANSPORTS = ["doq", "h3"]
AIOQUIC = Path(__file__).parents[3] / ".build/tools/aioquic"


@dataclass
class StreamFault(Response):
    """A response that misbehaves. With `is_raw`, `body` is all that the stream carries."""

    is_raw: bool = False
    is_final: bool = True
    reset_code: int | None = None


@dataclass(eq=False)
class QUICConnection:
    """What the client did on one connection. The codes are those of its close and of its last cancelled stream."""

    number: int
    local_address: str
    is_open: bool = True
    is_resumed: bool = False
    source: str | None = None
    tls_version: str | None = None
    server_name: str | None = None
    client_name: str | None = None
    close_code: int | None = None
    cancel_code: int | None = None


@functools.cache
def _server_process() -> tuple[socket.socket, "subprocess.Popen[bytes]"]:
    """Started once. It ends when this process does."""
    assert AIOQUIC.is_dir(), "QUIC servers need aioquic. Run Scripts/unpack-aioquic."
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        return ours, subprocess.Popen([sys.executable, "-W", "ignore", Path(__file__).with_name("quic_server.py")],
                                      stdin=theirs.fileno(), env=os.environ | {"PYTHONPATH": str(AIOQUIC)})


class QUICUpstream(Upstream):
    """`streams` is all that a connection is ever granted, and `stream_credit` the bytes that a stream starts with.

    `protocol` replaces the ALPN name, `suite` is the only cipher suite, and `retry` demands a Retry round.
    With `is_going_away`, an HTTP/3 connection starts with GOAWAY. `has_parameters` is for QUIC's TLS extension.
    """

    def __init__(self, *arguments: Any, idle_timeout: float = 60, streams: int | None = None,
                 stream_credit: int | None = None, protocol: str | None = None, suite: str | None = None,
                 retry: bool = False, is_going_away: bool = False, has_parameters: bool = True,
                 **options: Any) -> None:
        self._settings: dict[str, Any] = {
            "idle_timeout": idle_timeout, "streams": streams, "stream_credit": stream_credit, "protocol": protocol,
            "suite": suite, "retry": retry, "is_going_away": is_going_away, "has_parameters": has_parameters,
            "timestamps": None}
        self._pipe: Any = None
        self._lock = threading.Lock()
        self._done: queue.SimpleQueue[None] = queue.SimpleQueue()
        super().__init__(*arguments, **options)

    def present(self, certificate: Certificate, *, chain: Sequence[Certificate] | None = None,
                staple: bytes | None = None, client_authority: Certificate | None = None,
                versions: tuple[str, str] = ("1.2", "1.3")) -> None:
        assert versions[1] == "1.3", "QUIC has no other TLS"
        links = [certificate, *(certificate.chain[1:] if chain is None else chain)]
        self.certificate = certificate
        self._change(chain=[link.pem for link in links], key=certificate.key_file.read_bytes(), staple=staple,
                     client_authority=client_authority and client_authority.pem)

    def send_timestamps(self, timestamps: bytes) -> None:
        """Puts a list of SCTs into later handshakes."""
        self._change(timestamps=timestamps)

    def send_frame(self, frame: bytes) -> None:
        """Sends these bytes as a QUIC frame on the latest connection."""
        self._send("session", self.connections[-1].number, "send_frame", frame)

    def send_tls(self, message: bytes) -> None:
        """Sends these bytes as TLS data on the latest connection, after its handshake."""
        self._send("session", self.connections[-1].number, "send_tls", message)

    def hang_up(self, manner: str = "close") -> None:
        """Closes every connection, for "reset" with an error. "goaway" only asks HTTP/3 clients to leave."""
        self._order("hang_up", manner)

    def freeze(self, new_connections: bool = False) -> None:
        self._order("freeze", True, new_connections)

    def thaw(self) -> None:
        self._order("freeze", False, False)

    def start(self) -> None:
        self._pipe, theirs = Pipe()
        with contextlib.ExitStack() as stack:
            descriptors = [stack.enter_context(theirs).fileno()]
            for address in self.addresses:
                listener = stack.enter_context(
                    socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM))
                listener.bind((address, self.port))
                descriptors.append(listener.fileno())
            socket.send_fds(_server_process()[0], [b"."], descriptors)
        self._reader = threading.Thread(target=self._read, args=(self._pipe,), daemon=True)
        self._reader.start()
        self._order(self.transport, self._settings)

    def stop(self) -> None:
        """Closes the port, and forgets every connection without a word."""
        if self._pipe:
            with self._lock:
                pipe, self._pipe = self._pipe, None
                pipe.send(("stop",))
            self._reader.join()
            pipe.close()
        for connection in self.connections:
            connection.is_open = False

    def _change(self, **settings: Any) -> None:
        self._settings |= settings
        self._order("present", self._settings)

    def _send(self, *message: Any) -> bool:
        with self._lock:
            if self._pipe:
                self._pipe.send(message)
            return bool(self._pipe)

    def _order(self, *message: Any) -> None:
        if self._send(*message):
            self._done.get(timeout=30)

    def _read(self, pipe: Any) -> None:
        known: dict[int, Any] = {}
        with contextlib.suppress(EOFError, ConnectionError):
            while True:
                match pipe.recv():
                    case ("done",):
                        self._done.put(None)
                    case ("opened", number, address):
                        known[number] = QUICConnection(number, address)
                        self.connections.append(known[number])
                    case ("changed", number, attributes):
                        vars(known[number]).update(attributes)
                    case ("asked", number, *request):
                        self._loop.call_soon_threadsafe(self._take, known[number], *request)

    def _take(self, connection: QUICConnection, stream: int, body: bytes, headers: dict[str, str]) -> None:
        if self.transport == "doq":
            assert framed(body[2:]) == body, "a stream holds one query, after its length"
            body = body[2:]
        send = functools.partial(self._respond, connection.number, stream)
        self.receive(body, send, connection=connection, headers=headers)

    def _respond(self, number: int, stream: int, response: Response) -> None:
        fault = response if isinstance(response, StreamFault) else StreamFault()
        body, headers = response.wire(), None
        if fault.reset_code is not None:
            self._send("session", number, "reset", stream, fault.reset_code)
            return
        if self.transport == "h3" and not fault.is_raw:
            headers = {":status": str(response.status), **response.http_headers()}
        elif not fault.is_raw:
            body = framed(body)
        self._send("session", number, "answer", stream, body, headers, fault.is_final)
