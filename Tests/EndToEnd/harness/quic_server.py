"""The process that ends QUIC for every QUICUpstream of one test run. See quic.py for the other side.

Its standard input brings a pipe and UDP sockets for each server. The pipe carries (name, *arguments) both ways.
"""

import asyncio
import contextlib
import itertools
import socket
from collections import defaultdict
from multiprocessing.connection import Connection as Pipe

from aioquic import tls
from aioquic.asyncio import QuicConnectionProtocol
from aioquic.asyncio.server import QuicServer
from aioquic.buffer import encode_uint_var
from aioquic.h3.connection import FrameType, H3Connection, encode_frame
from aioquic.h3.events import HeadersReceived
from aioquic.quic import events
from aioquic.quic.configuration import QuicConfiguration
from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.serialization import load_pem_private_key

STATUS_REQUEST, SIGNED_CERTIFICATE_TIMESTAMP = 5, 18
NO_ERROR = {"doq": 0, "h3": 0x100}


def sized(width, content):
    return len(content).to_bytes(width, "big") + content


class Session(QuicConnectionProtocol):
    """One connection. aioquic has no settings for much of this, so its private parts are used."""

    numbers = itertools.count()

    def __init__(self, quic, server, address):
        super().__init__(quic)
        self.server, self.settings, self.number = server, server.settings, next(self.numbers)
        self.is_frozen, self.http, self.server_name, self.extra_frame = server.is_frozen, None, None, None
        self.bodies, self.headers, self.last_answered = defaultdict(bytes), {}, -4
        server.sessions[self.number] = self
        server.pipe.send(("opened", self.number, address))
        self.limit_credit()
        initialize = quic._initialize
        quic._initialize = lambda *arguments: (initialize(*arguments), self.prepare_tls(quic.tls))

    def limit_credit(self):
        quic, write_limits = self._quic, self._quic._write_connection_limits
        if (streams := self.settings["streams"]) is not None:
            quic._local_max_streams_bidi.value = quic._local_max_streams_bidi.sent = streams
        if (credit := self.settings["stream_credit"]) is not None:
            quic._local_max_stream_data_bidi_remote = credit

        def write(builder, space):
            if frame := self.extra_frame:
                self.extra_frame = None
                builder.start_frame(frame[0], capacity=len(frame)).push_bytes(frame[1:])
            if streams is None:
                write_limits(builder=builder, space=space)

        quic._write_connection_limits = write

    def prepare_tls(self, context):
        settings = self.settings
        handle_hello, handle_certificate = context._server_handle_hello, context._server_handle_certificate
        context.certificate, *context.certificate_chain = map(x509.load_pem_x509_certificate, settings["chain"])
        context.certificate_private_key = settings["key"]
        context._request_client_certificate = bool(settings["client_authority"])
        if not settings["has_parameters"]:
            context.handshake_extensions = []

        def hello(buffer, *output):
            greeting = tls.pull_client_hello(buffer)
            buffer.seek(0)
            self.server_name, asked = greeting.server_name, dict(greeting.other_extensions)
            offers = {STATUS_REQUEST: settings["staple"] and b"\1" + sized(3, settings["staple"]),
                      SIGNED_CERTIFICATE_TIMESTAMP: settings["timestamps"]}
            Session.leaf_extensions = b"".join(kind.to_bytes(2, "big") + sized(2, content)
                                               for kind, content in offers.items() if content and kind in asked)
            handle_hello(buffer, *output)

        def certificate(buffer):
            handle_certificate(buffer)
            chain = [*context.peer_certificates, x509.load_pem_x509_certificate(settings["client_authority"])]
            try:
                for link, issuer in zip(chain, chain[1:]):
                    link.verify_directly_issued_by(issuer)
            except (ValueError, InvalidSignature):
                raise tls.AlertBadCertificate from None
            if len(chain) == 1:
                raise tls.AlertBadCertificate

        context._server_handle_hello, context._server_handle_certificate = hello, certificate

    def datagram_received(self, data, address):
        self.source = address[0]
        if not self.is_frozen:
            super().datagram_received(data, address)

    def transmit(self):
        if self.is_frozen:
            self._quic.datagrams_to_send(now=self._loop.time())
        else:
            super().transmit()

    def quic_event_received(self, event):
        if isinstance(event, events.ProtocolNegotiated) and event.alpn_protocol == "h3":
            self.http = H3Connection(self._quic)
            if self.settings["is_going_away"]:
                self.hang_up("goaway")
        elif isinstance(event, events.HandshakeCompleted):
            names = [link.subject.rfc4514_string().removeprefix("CN=") for link in self._quic.tls.peer_certificates]
            self.tell("changed", {"tls_version": "TLSv1.3", "is_resumed": event.session_resumed, "source": self.source,
                                  "server_name": self.server_name, "client_name": names[0] if names else None})
        elif isinstance(event, events.ConnectionTerminated):
            self.tell("changed", {"is_open": False, "close_code": int(event.error_code)})
            self.server.sessions.pop(self.number, None)
        elif isinstance(event, events.StopSendingReceived):
            self.tell("changed", {"cancel_code": event.error_code})
        if self.http:
            for part in self.http.handle_event(event):
                if isinstance(part, HeadersReceived):
                    self.headers[part.stream_id] = {name.decode(): value.decode() for name, value in part.headers}
                self.take(part.stream_id, getattr(part, "data", b""), part.stream_ended)
        elif isinstance(event, events.StreamDataReceived):
            self.take(event.stream_id, event.data, event.end_stream)

    def tell(self, name, *arguments):
        if not self.server.pipe.closed:
            self.server.pipe.send((name, self.number, *arguments))

    def take(self, stream, data, is_final):
        self.bodies[stream] += data
        if is_final:
            self.tell("asked", stream, self.bodies.pop(stream), self.headers.pop(stream, {}))

    def answer(self, stream, body, headers, is_final):
        """Without `headers`, `body` is the stream's bytes as they are."""
        self.last_answered = max(self.last_answered, stream)
        if headers:
            self.http.send_headers(stream, [(name.encode(), value.encode()) for name, value in headers.items()])
            self.http.send_data(stream, body, end_stream=is_final)
        else:
            self._quic.send_stream_data(stream, body, end_stream=is_final)

    def reset(self, stream, code):
        self._quic.reset_stream(stream, code)

    def send_frame(self, frame):
        self.extra_frame = frame
        self.transmit()

    def send_tls(self, message):
        self._quic._crypto_streams[tls.Epoch.ONE_RTT].sender.write(message)
        self.transmit()

    def hang_up(self, manner):
        if manner == "goaway" and self.http:
            frame = encode_frame(FrameType.GOAWAY, encode_uint_var(self.last_answered + 4))
            self._quic.send_stream_data(self.http._local_control_stream_id, frame)
        else:
            self.close(NO_ERROR[self.server.transport] + (manner == "reset"))


def push_certificate(buffer, message, push=tls.push_certificate):
    """Adds the staple and the SCTs of the handshake that is being answered."""
    message.certificates[0] = (message.certificates[0][0], Session.leaf_extensions)
    push(buffer, message)


class Server:
    def __init__(self, pipe):
        self.pipe, self.sessions, self.tickets, self.listeners, self.is_frozen = pipe, {}, {}, [], False

    async def listen(self, sockets):
        loop = asyncio.get_running_loop()
        self.transport, settings = self.pipe.recv()
        self.present(settings)
        configuration = QuicConfiguration(
            is_client=False, alpn_protocols=[settings["protocol"] or self.transport],
            idle_timeout=settings["idle_timeout"], private_key=self.settings["key"],
            certificate=x509.load_pem_x509_certificate(settings["chain"][0]),
            cipher_suites=settings["suite"] and [tls.CipherSuite[settings["suite"]]])
        for listener in sockets:
            server = QuicServer(
                configuration=configuration, retry=settings["retry"],
                create_protocol=lambda quic, at=listener.getsockname()[0], **_: Session(quic, self, at),
                session_ticket_fetcher=lambda label: self.tickets.pop(label, None), session_ticket_handler=self.keep)
            self.listeners.append((await loop.create_datagram_endpoint(lambda: server, sock=listener))[0])
        loop.add_reader(self.pipe, self.obey)
        self.pipe.send(("done",))

    def keep(self, ticket):
        if not self.settings["client_authority"]:  # A resumed session would not show the certificate.
            self.tickets[ticket.ticket] = ticket

    def obey(self):
        name, *arguments = self.pipe.recv()
        if name == "session":
            return self.direct(*arguments)
        getattr(self, name)(*arguments)
        if name != "stop":
            self.pipe.send(("done",))

    def direct(self, number, action, *arguments):
        if session := self.sessions.get(number):
            with contextlib.suppress(AssertionError, RuntimeError, ValueError):  # The client has cancelled the stream.
                getattr(session, action)(*arguments)
            session._transmit_soon()

    def present(self, settings):
        key = load_pem_private_key(settings["key"], None, unsafe_skip_rsa_key_validation=True)
        self.settings, self.tickets = settings | {"key": key}, {}

    def hang_up(self, manner):
        for session in list(self.sessions.values()):
            session.hang_up(manner)
            session.transmit()

    def freeze(self, open_connections, new_connections):
        self.is_frozen = new_connections
        for session in self.sessions.values():
            session.is_frozen |= open_connections

    def stop(self):
        """As in a crash: clients are told nothing."""
        self.freeze(True, True)
        loop = asyncio.get_running_loop()
        loop.remove_reader(self.pipe)
        for listener in self.listeners:
            listener.abort()
        loop.call_soon(self.pipe.close)  # After the sockets.


async def main():
    tls.push_certificate = push_certificate
    orders = socket.socket(fileno=0)
    while descriptors := (await asyncio.to_thread(socket.recv_fds, orders, 1, 16))[1]:
        await Server(Pipe(descriptors[0])).listen([socket.socket(fileno=number) for number in descriptors[1:]])


if __name__ == "__main__":
    asyncio.run(main())
