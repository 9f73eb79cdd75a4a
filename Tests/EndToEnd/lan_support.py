"""Devices on a network of their own, each at the far end of a cable to this host's bridge."""

import ipaddress
import os
from pathlib import Path

from harness import Client, ip, new_port, scratch_network, wait_until

SERVER = {4: "10.9.0.1", 6: "fd09::1"}


class Neighbour(Client):
    """A device in its own namespace. It asks over the family of `source`."""

    def __init__(self, world, number, port):
        super().__init__(SERVER[4], port)
        self.mac, self.v4, self.v6 = f"02:00:00:00:09:{number:02x}", f"10.9.0.{number}", f"fd09::{number}"
        home = f"/proc/{os.getpid()}/fd/{world.enter_context(open('/proc/thread-self/ns/net')).fileno()}"
        with scratch_network():
            self.namespace = world.enter_context(open("/proc/thread-self/ns/net"))
            ip(f"link add eth0 address {self.mac} type veth peer name port{number} netns {home}",
               "link set eth0 addrgenmode none", "link set eth0 up", f"address add {self.v4}/24 dev eth0")
        # A link-local address would appear a second later, and make Chromium drop its requests.
        ip(f"link set port{number} addrgenmode none", f"link set port{number} master lan up")
        self.take(self.v6)

    def ip(self, *commands):
        with scratch_network(self.namespace):
            ip(*commands)

    def take(self, address):
        self.ip(f"address add {address}/64 dev eth0 nodad")
        # The kernel routes packets to a new address a moment later, and drops those that come before.
        row = ipaddress.ip_address(address).packed.hex() + " 80 "
        with scratch_network(self.namespace):
            wait_until(lambda: row in Path("/proc/thread-self/net/ipv6_route").read_text())
        return address

    def skip_discovery(self):
        """Makes it know the server's MAC, so that it asks without the server's kernel learning its own."""
        self.ip(*(f"neighbour replace {address} lladdr 02:00:00:00:09:01 dev eth0"
                  for address in [*SERVER.values(), "fe80::1"]))

    def open_socket(self, *arguments, source=None, **options):
        self.host = SERVER[6 if source and ":" in source else 4]
        with scratch_network(self.namespace):
            return super().open_socket(*arguments, source=source, **options)

    def blocked_on(self, name):
        """The families over which the name is blocked."""
        return [family for family, source in ((4, self.v4), (6, self.v6)) if self.blocks(name, source=source)]


class LAN:
    def __init__(self, world):
        self.world, self.port = world, new_port()
        ip("link add lan address 02:00:00:00:09:01 type bridge mcast_snooping 0", "link set lan addrgenmode none",
           "link set lan up", f"address add {SERVER[4]}/24 dev lan", f"address add {SERVER[6]}/64 dev lan nodad",
           "address add fe80::1/64 dev lan nodad")

    def device(self, number):
        device = Neighbour(self.world, number, self.port)
        device.skip_discovery()
        return device

    def proxy(self, *upstreams, **settings):
        proxy = self.world.proxy(*upstreams, listen=[f"0.0.0.0:{self.port}", f"[::]:{self.port}"], **settings)
        proxy.host = "127.0.0.1"
        return proxy
