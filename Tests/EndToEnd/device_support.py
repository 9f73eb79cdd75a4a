"""Clients for pinion's own DoT and DoH listeners."""

import base64
import http.client
import ssl
from dataclasses import dataclass, field

import dns.message
import h2.config
import h2.connection
import h2.events

from harness import HOST, Client, Proxy, World, expected_address, new_port, question, values
from harness.client import Stream

MESSAGE = "application/dns-message"


@dataclass
class Reply:
    status: int = 0
    headers: dict = field(default_factory=dict)
    body: bytes = b""

    @property
    def message(self):
        assert (self.status, self.headers["content-type"]) == (200, MESSAGE), self
        return dns.message.from_wire(self.body)


def encoded(wire):
    return base64.urlsafe_b64encode(wire).decode().rstrip("=")


class Device:
    """One connection, closed with the test's world."""

    listener = "doh"
    protocol = ""

    def __init__(self, world, proxy, identity=None, source=None, path="/dns-query", resuming=None,
                 server_name=HOST, version=ssl.TLSVersion.MAXIMUM_SUPPORTED):
        context = resuming.socket.context if resuming else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(world.root.file)
        context.set_alpn_protocols([self.protocol])
        context.maximum_version = version
        if identity:
            context.load_cert_chain(identity.chain_file, identity.key_file)
        self.path = path
        plain = listener(proxy, self.listener).stream(source=source).socket
        self.socket = context.wrap_socket(plain, server_hostname=server_name,
                                          session=resuming and resuming.socket.session)
        self.stream = world.enter_context(Stream(self.socket))
        assert self.socket.selected_alpn_protocol() == self.protocol

    def exchange(self, wire):
        reply = self.request("POST", self.path, wire, {"content-type": MESSAGE})
        assert reply.status == 200, reply
        return reply.body

    def ask(self, name, kind="A", **options):
        return dns.message.from_wire(self.exchange(question(name, kind, **options).to_wire()))

    def resolves(self, name):
        return values(self.ask(name)) == [expected_address(name)]


class DoT(Device):
    listener = protocol = "dot"

    def exchange(self, wire):
        self.stream.send(wire)
        return self.stream.receive_bytes()


class HTTP1(Device):
    protocol = "http/1.1"

    def request(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection(HOST)
        connection.sock = self.socket
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        return Reply(response.status, {name.lower(): value for name, value in response.getheaders()}, response.read())


class HTTP2(Device):
    protocol = "h2"

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.session = h2.connection.H2Connection(h2.config.H2Configuration(header_encoding="ascii"))
        self.session.initiate_connection()
        self.replies, self.ended, self.farewell = {}, [], None
        self.grants_window = True

    def open(self, method, path, headers=None, end=True):
        stream = self.session.get_next_available_stream_id()
        fields = {":method": method, ":scheme": "https", ":authority": HOST, ":path": path} | (headers or {})
        self.session.send_headers(stream, list(fields.items()), end_stream=end)
        self.replies[stream] = Reply()
        return stream

    def open_query(self, name, kind="A"):
        return self.open("GET", f"{self.path}?dns={encoded(question(name, kind).to_wire())}")

    def send_body(self, stream, body):
        while body:
            if room := min(self.session.local_flow_control_window(stream), 16384):
                self.session.send_data(stream, body[:room])
                body = body[room:]
            else:
                self.step()

    def request(self, method, path, body=None, headers=None):
        stream = self.open(method, path, headers, end=body is None)
        if body is not None:
            self.send_body(stream, body)
            self.session.end_stream(stream)
        return self.wait_for(stream)

    def wait_for(self, stream):
        while stream not in self.ended:
            self.step()
        return self.replies[stream]

    def flush(self):
        self.socket.sendall(self.session.data_to_send())

    def step(self):
        self.flush()
        if not (data := self.socket.recv(65536)):
            raise ConnectionResetError("the server closed the connection")
        for event in self.session.receive_data(data):
            if isinstance(event, h2.events.ResponseReceived):
                reply = self.replies[event.stream_id]
                reply.headers = dict(event.headers)
                reply.status = int(reply.headers[":status"])
            elif isinstance(event, h2.events.DataReceived):
                self.replies[event.stream_id].body += event.data
                if self.grants_window:
                    self.session.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            elif isinstance(event, (h2.events.StreamEnded, h2.events.StreamReset)):
                self.ended.append(event.stream_id)
            elif isinstance(event, h2.events.ConnectionTerminated):
                self.farewell = event.error_code


def listener(proxy: Proxy, kind: str) -> Client:
    return Client("127.0.0.1", int(proxy.settings["encrypted"][kind][0].rsplit(":", 1)[1]))


def encrypted(world: World, **changes: object) -> dict[str, object]:
    """The `encrypted` settings, with both listeners."""
    return {"name": HOST, "certificate": world.leaf.chain_file, "key": world.leaf.key_file,
            "dot": [f"127.0.0.1:{new_port()}"], "doh": [f"127.0.0.1:{new_port()}"]} | changes
