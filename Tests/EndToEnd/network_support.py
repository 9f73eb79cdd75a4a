"""Networks that a laptop joins and leaves, each with a router in a namespace of its own."""

import os
import socket
import subprocess

from harness import BINARY, answer, ip, scratch_network, values
from harness.proxy import environment

ROUTER = "10.60.0.1"


class Site:
    """A router at ROUTER whose resolver gives every name `address`. All sites hand out the same addresses."""

    def __init__(self, world, number, interface, transport="udp"):
        self.interface, self.address, self.mac = interface, f"192.0.2.{number}", f"02:00:00:00:60:{number:02x}"
        self.home = f"/proc/{os.getpid()}/fd/{world.enter_context(open('/proc/thread-self/ns/net')).fileno()}"
        with scratch_network():
            self.namespace = world.enter_context(open("/proc/thread-self/ns/net"))
            ip(f"address add {ROUTER}/32 dev lo")
            self.resolver = world.upstream(transport, addresses=[ROUTER], port=53, script=giving(self.address))

    def join(self, default_route=False):
        with scratch_network(self.namespace):
            ip(f"link add far address {self.mac} type veth peer name {self.interface} netns {self.home}",
               f"address add {ROUTER}/24 dev far", "link set far up")
        ip(f"link set {self.interface} addrgenmode none", f"link set {self.interface} up",
           f"address add 10.60.0.2/24 dev {self.interface}",
           *[f"route add default via {ROUTER} dev {self.interface}"] * default_route)
        return self

    def leave(self):
        ip(f"link delete {self.interface}")

    @property
    def index(self):
        return socket.if_nametoindex(self.interface)


def giving(address):
    return lambda query: answer(query, *[f"@ 300 A {address}"] * (query.question[0].rdtype == 1))


def gets(proxy, name, address, **options):
    return values(proxy.ask(name, **options)) == [address]


class Capture:
    """Every packet that leaves or reaches an interface."""

    def __init__(self, world, interface):
        self.socket = world.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_RAW))
        self.socket.bind((interface, 3))  # ETH_P_ALL
        self.socket.setblocking(False)

    def take(self):
        packets = []
        while True:
            try:
                packets.append(self.socket.recv(65536))
            except BlockingIOError:
                return packets


def with_own_files(world):
    """A wrapper under which /run and /etc are the folders of those names in the world."""
    world.file("etc/resolv.conf", "nameserver 127.0.0.1\n")
    (world.folder / "run").mkdir(exist_ok=True)
    return ["unshare", "--mount", "--propagation", "private", "sh", "-c",
            'mount -n --bind "$0/run" /run && mount -n --bind "$0/etc" /etc && exec "$@"', world.folder]


def run_beside(proxy, *arguments):
    """Runs a command that sees the same files as the proxy."""
    assert proxy.wrapper, "this machine's own files must never be changed"
    return subprocess.run([*map(str, proxy.wrapper), BINARY, *arguments, "--config", proxy.config_file], text=True,
                          capture_output=True, timeout=60, env=environment(proxy.folder, None))
