"""How answers leave over DoT, and real resolvers that forward into pinion that way."""

import socket
import struct
import textwrap
from contextlib import suppress

import pytest

from device_support import DoT, encrypted, listener
from harness import HOST, Client, answer, asked_name, concurrently, new_port, question, usual_answer, values, wait_until
from peer_support import start, start_unbound

BLOCKED = "ads.example.com"


def script(query):
    if asked_name(query) == "large.example.com":
        return answer(query, *(f'@ 60 TXT "{count:0250}"' for count in range(200)))
    return usual_answer(query)


def serve(world):
    return world.proxy(world.upstream(script=script), encrypted=encrypted(world), blocking={"rules": [BLOCKED]})


def data_segments_in(connection):
    """tcpi_data_segs_in of the kernel's tcp_info."""
    return struct.unpack_from("I", connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 160), 152)[0]


def test_each_answer_has_a_record_and_a_batch_has_one_write(world):
    device = DoT(world, serve(world))
    size = len(device.exchange(question(BLOCKED).to_wire())) + 2
    for _ in range(80):  # Past the point at which a busy connection keeps its buffers.
        before = data_segments_in(device.socket)
        device.stream.send(*[question(BLOCKED)] * 20)
        assert [len(device.socket.recv(65536)) for _ in range(20)] == [size] * 20
        assert data_segments_in(device.socket) == before + 1


def test_large_answers_reach_a_client_that_reads_late(world):
    proxy = serve(world)
    device = DoT(world, proxy)
    questions = [("large.example.com", "TXT"), (BLOCKED, "A")] * 20
    queries = [question(*asked, id=number) for number, asked in enumerate(questions)]
    device.stream.send(*queries)
    assert proxy.resolves("shop.example.com")
    replies = {reply.id: reply for reply in (device.stream.receive() for _ in queries)}
    assert [len(values(replies[query.id])) for query in queries] == [200, 1] * 20


def stubby(world, port, target):
    settings = world.file("stubby.yml", textwrap.dedent(f"""
        resolution_type: GETDNS_RESOLUTION_STUB
        dns_transport_list: [GETDNS_TRANSPORT_TLS]
        tls_authentication: GETDNS_AUTHENTICATION_REQUIRED
        tls_ca_file: "{world.root.file}"
        appdata_dir: "{world.folder}"
        idle_timeout: 10000
        listen_addresses: [127.0.0.1@{port}]
        upstream_recursive_servers:
          - address_data: 127.0.0.1
            tls_port: {target}
            tls_auth_name: "{HOST}"
        """))
    start(world, "stubby", "-C", settings)


def unbound(world, port, target):
    start_unbound(world, port, f"""
            tls-cert-bundle: "{world.root.file}"
        forward-zone:
            name: .
            forward-tls-upstream: yes
            forward-addr: 127.0.0.1@{target}#{HOST}
        """)


@pytest.mark.parametrize("forward", [stubby, unbound])
def test_a_real_resolver_forwards_into_pinion(world, forward):
    proxy = serve(world)
    resolver = Client("127.0.0.1", new_port())
    forward(world, resolver.port, listener(proxy, "dot").port)

    def is_up():
        with suppress(ConnectionRefusedError):
            return resolver.blocks(BLOCKED)

    wait_until(is_up)
    # Names that pinion has cached are answered in one batch, whose later answers stubby must not miss.
    names = [f"host{number}.example.com" for number in range(50)]
    assert all(concurrently(proxy.resolves, names))
    with resolver.open_socket(timeout=4) as connection:
        for name in names:
            connection.send(question(name).to_wire())
        assert len({connection.recv(4096) for _ in names}) == len(names)
    assert all(concurrently(resolver.resolves, names + ["new.example.com"]))
    assert len(values(resolver.ask("large.example.com", "TXT", tcp=True))) == 200
