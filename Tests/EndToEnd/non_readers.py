"""Clients that pipeline queries with large answers and never read the replies."""

import array
import collections
import fcntl
import ipaddress
import itertools
import socket
import ssl
import struct
import sys
import termios
import threading
from pathlib import Path

import h2.connection
from dns.message import Message

from device_support import encoded, listener
from harness import HOST, Proxy, World, framed, question

#: "tcp", then the ALPN names of DoT and of DoH's two versions.
PROTOCOLS = ("tcp", "dot", "h2", "http/1.1")
#: Fifteen answers of this size come to just under 1 MiB.
PIPELINED, LARGE_ANSWER_BYTES = 15, 64_000
QUERIES = [question(f"large{number}.example", "TXT").to_wire() for number in range(PIPELINED)]
# With loopback's segment size and the usual buffer, the kernel would hold megabytes for the proxy.
SEGMENT_BYTES, RECEIVE_BUFFER_BYTES = 1460, 4096
TURNS_A_SECOND = 100
SOURCES = ipaddress.ip_network("127.1.0.0/16")


def text_answer(query: Message, size: int, ttl: int) -> bytes:
    """A response with one TXT record of about that size, as bytes. dnspython would take far too long."""
    asked = query.question[0].name.to_wire() + struct.pack(">HH", 16, 1)
    data = (b"\xff" + b"x" * 255) * (size // 256)
    header = struct.pack(">6H", query.id, 0x8180, 1, 1, 0, 0)
    return header + asked + b"\xc0\x0c" + struct.pack(">HHIH", 16, 1, ttl, len(data)) + data


def sockets_held_for_non_readers():
    """How many of their connections the proxy has open."""
    count = 0
    for line in Path("/proc/net/tcp").read_text().splitlines()[1:]:
        fields = line.split()
        peer = ipaddress.ip_address(int(fields[2][:8], 16).to_bytes(4, sys.byteorder))
        # A socket without a descriptor has no inode.
        if peer in SOURCES and fields[9] != "0":
            count += 1
    return count


class NonReader:
    """One client, with an address of its own."""

    def __init__(self, world, proxy, protocol, source):
        self.protocol = protocol
        self.source = source
        self.socket = None
        self.session = None
        self.queries = itertools.cycle(QUERIES)
        self.connections = 0
        self.was_answered = False
        if protocol == "tcp":
            self.server = proxy
        else:
            self.server = listener(proxy, "dot" if protocol == "dot" else "doh")
            self.tls = ssl.create_default_context(cafile=world.root.file)
            self.tls.set_alpn_protocols([protocol])

    def take_turn(self):
        """Connects and pipelines, or else asks once more, since only a write shows that the proxy has hung up."""
        try:
            if self.socket:
                self.was_answered |= self.unread_bytes() > SEGMENT_BYTES
                self.ask(1)
            else:
                self.connect()
                self.ask(PIPELINED)
        except OSError:
            self.close()

    def connect(self):
        self.socket = socket.socket()
        self.socket.settimeout(5)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER_BYTES)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, SEGMENT_BYTES)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.bind((self.source, 0))
        self.socket.connect((self.server.host, self.server.port))
        if self.protocol != "tcp":
            self.socket = self.tls.wrap_socket(self.socket, server_hostname=HOST)
        if self.protocol == "h2":
            self.session = h2.connection.H2Connection()
            self.session.initiate_connection()
        self.connections += 1

    def ask(self, count):
        self.socket.sendall(b"".join(self.request(wire) for wire in itertools.islice(self.queries, count)))

    def request(self, wire):
        if self.protocol in ("tcp", "dot"):
            return framed(wire)
        path = f"/dns-query?dns={encoded(wire)}"
        if self.protocol == "http/1.1":
            return f"GET {path} HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode()
        headers = [(":method", "GET"), (":scheme", "https"), (":authority", HOST), (":path", path)]
        self.session.send_headers(self.session.get_next_available_stream_id(), headers, end_stream=True)
        return self.session.data_to_send()

    def unread_bytes(self):
        count = array.array("i", [0])
        fcntl.ioctl(self.socket, termios.FIONREAD, count)
        return count[0]

    def close(self):
        if self.socket:
            self.socket.close()
        self.socket = None


class NonReaders:
    """That many clients, spread evenly over the protocols."""

    def __init__(self, world: World, proxy: Proxy, count: int) -> None:
        self.clients = [NonReader(world, proxy, protocol, str(SOURCES[1 + number]))
                        for number, protocol in zip(range(count), itertools.cycle(PROTOCOLS))]

    def run(self, finished: threading.Event) -> None:
        for client in itertools.cycle(self.clients):
            if finished.wait(1 / TURNS_A_SECOND):
                break
            client.take_turn()
        for client in self.clients:
            client.close()

    def connections(self):
        """How many were made, by protocol."""
        counts = collections.Counter()
        for client in self.clients:
            counts[client.protocol] += client.connections
        return dict(counts)

    def unanswered_protocols(self):
        """Those over which no large answer began to arrive, and which therefore tested nothing."""
        answered = {client.protocol for client in self.clients if client.was_answered}
        return {client.protocol for client in self.clients} - answered
