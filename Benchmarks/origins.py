"""The resolvers that stand behind the proxies. Each has an answer for every name in ZONE."""

from collections.abc import Sequence

from harness import World, new_port
from servers import FOR_LOAD, ZONE, debian13, running, unbound_command


def start_origins(world: World) -> dict[str, int]:
    """Returns a port for each transport. Debian builds neither unbound nor dnsdist with QUIC."""
    ports = {transport: new_port() for transport in ("dot", "doh", "doq", "h3")}

    def start(name: str, command: Sequence[object], plain: int) -> None:
        (world.folder / name).mkdir(exist_ok=True)
        world.enter_context(
            running(command, world.folder / name, plain, lambda client: bool(client.ask(f"a.{ZONE}").answer), FOR_LOAD))

    plain = new_port()
    start("unbound", _unbound(world, plain, ports), plain)
    start("haproxy", _haproxy(world, ports), plain)
    plain = new_port()
    start("knot", _knot(world, plain, ports["doq"]), plain)
    return ports


def _unbound(world: World, plain: int, ports: dict[str, int]) -> list[object]:
    return unbound_command(world.folder, f"""
        interface: 127.0.0.1@{plain}
        interface: 0.0.0.0@{ports["dot"]}
        interface: 0.0.0.0@{ports["doh"]}
        access-control: 0.0.0.0/0 allow
        tls-port: {ports["dot"]}
        https-port: {ports["doh"]}
        tls-service-pem: {world.leaf.chain_file}
        tls-service-key: {world.leaf.key_file}
        incoming-num-tcp: 500
        # The least that RFC 9113 recommends, so a client cannot count on more.
        http-max-streams: 100
        local-zone: {ZONE} redirect
        local-data: "{ZONE} 3600 A 192.0.2.1"
    """)


def _haproxy(world: World, ports: dict[str, int]) -> list[object]:
    """HTTP/3 in front of unbound's DoH."""
    identity = world.file("haproxy.pem", world.leaf.chain_file.read_bytes() + world.leaf.key_file.read_bytes())
    return [*debian13("usr/sbin/haproxy"), "-db", "-f", world.file("haproxy.cfg", f"""
        global
            limited-quic
            nbthread 1
            maxconn 1000
        listen h3
            mode http
            timeout client 30s
            timeout server 30s
            timeout connect 5s
            http-reuse always
            bind quic4@0.0.0.0:{ports["h3"]} ssl crt {identity} alpn h3
            server unbound 127.0.0.1:{ports["doh"]} ssl verify none alpn h2 proto h2\n""")]


def _knot(world: World, plain: int, port: int) -> list[object]:
    zone = world.file("bench.zone", "@ 3600 SOA ns root 1 60 60 60 60\n@ 3600 NS ns\n* 3600 A 192.0.2.1\n")
    return [*debian13("usr/sbin/knotd"), "-c", world.file("knot.conf", f"""
server:
  rundir: {world.folder}/knot
  listen: 127.0.0.1@{plain}
  listen-quic: 0.0.0.0@{port}
  cert-file: {world.leaf.chain_file}
  key-file: {world.leaf.key_file}
  udp-workers: 1
  tcp-workers: 1
  background-workers: 1
database:
  storage: {world.folder}/knot
zone:
  - domain: {ZONE}
    file: {zone}
""")]
