"""Where the proxy listens, whom it serves, and how it reads TCP."""

import socket
import time

import pytest

from harness import (Client, Response, asked_name, expected_address, framed, new_port, question, status,
                     usual_answer, values)

NAME = "shop.example"
BOTH = pytest.mark.parametrize("tcp", [False, True], ids=["udp", "tcp"])


@BOTH
def test_every_listed_address_answers(world, tcp):
    port = new_port()
    world.proxy(listen=[f"127.0.0.1:{port}", f"127.0.0.7:{port}", f"[::1]:{port}"])
    assert all(Client(host, port).resolves(NAME, tcp=tcp) for host in ("127.0.0.1", "127.0.0.7", "::1"))
    with pytest.raises(ConnectionRefusedError):
        Client("127.0.0.8", port).ask(NAME, tcp=tcp)


def test_wildcard_sockets_reply_from_the_address_that_was_asked(world, network):
    network("address add fd00::53/128 dev lo nodad")
    port = new_port()
    world.proxy(listen=[f"0.0.0.0:{port}", f"[::]:{port}"])
    for host, source, name in [("127.0.0.53", "127.0.0.1", "four.example"), ("fd00::53", "::1", "six.example")]:
        assert Client(host, port).resolves(name, source=source), "forwarded"
        assert Client(host, port).resolves(name, source=source), "cached"


def test_the_default_is_port_53_on_loopback(world, network):
    world.proxy(listen=None)
    assert Client("127.0.0.1", 53).resolves(NAME) and Client("::1", 53).resolves(NAME)


def test_a_host_without_ipv6_skips_the_default_ipv6_address(world, network):
    network("address delete ::1/128 dev lo")
    assert world.proxy(listen=None).resolves(NAME)


@BOTH
def test_by_default_only_private_clients_are_served(world, network, tcp):
    private = ["10.1.2.3", "172.31.0.1", "192.168.9.9", "100.64.0.1", "169.254.1.1", "fd12::1"]
    public = ["203.0.113.9", "172.32.0.1", "100.128.0.1"]
    port = new_port()
    proxy = world.proxy(listen=[f"0.0.0.0:{port}", f"[::]:{port}"])
    network(*(f"address add {address} dev lo {'nodad' if ':' in address else ''}" for address in private + public))
    for source in private + public:
        response = Client("::1" if ":" in source else "127.0.0.1", port).ask(NAME, source=source, tcp=tcp)
        assert status(response) == ("NOERROR" if source in private else "REFUSED"), source
    assert proxy.metric("pinion_queries_total", result="refused") == len(public)


def test_global_ipv6_clients_are_served_only_from_this_link(world, network):
    network("link add lan type veth peer name far", "link set lan up", "link set far up",
            "address add 2001:db8:1::1/64 dev lan nodad",
            "route add local 2001:db8:1::77 dev lo", "route add local 2001:db8:2::77 dev lo")
    proxy = world.proxy(listen=[f"[::]:{new_port()}"])

    def status_for(source):
        with socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as client:
            client.settimeout(5)
            client.setsockopt(socket.IPPROTO_IP, 15, 1)  # IP_FREEBIND: the address is routed here, not assigned.
            client.bind((source, 0))
            client.sendto(question(NAME).to_wire(), ("::1", proxy.port))
            return client.recv(512)[3] & 15

    assert [status_for("2001:db8:1::77"), status_for("2001:db8:2::77")] == [0, 5]
    network("address add 2001:db8:2::1/64 dev lan nodad")
    time.sleep(1.2)
    assert status_for("2001:db8:2::77") == 0


def test_an_access_list_replaces_the_default_and_guards_the_cache(world):
    proxy = world.proxy(allow_clients=["127.0.1.0/24"])
    assert proxy.resolves(NAME, source="127.0.1.255")
    refused = proxy.ask(NAME, source="127.0.2.0")
    assert (status(refused), values(refused)) == ("REFUSED", [])


def test_tcp_queries_may_be_cut_anywhere(world):
    names = ["one.example", "two.example"]
    with world.proxy().stream() as stream:
        for byte in b"".join(framed(question(name).to_wire()) for name in names):
            stream.socket.send(bytes([byte]))
            time.sleep(0.002)
        assert {values(stream.receive())[0] for _ in names} == set(map(expected_address, names))


def test_a_long_pipeline_is_answered_in_full(world):
    names = [f"host{number % 300}.example" for number in range(1000)]
    with world.proxy(timeout="15s").stream() as stream:
        stream.send(*map(question, names))
        responses = [stream.receive() for _ in names]
    assert sorted(map(asked_name, responses)) == sorted(names)
    assert all(values(response) == [expected_address(asked_name(response))] for response in responses)


def test_a_half_closed_connection_gets_its_answers_and_then_ends(world):
    upstream = world.upstream(script=lambda query: Response(usual_answer(query), delay=0.2))
    with world.proxy(upstream).stream() as stream:
        stream.send(question(NAME))
        stream.socket.shutdown(socket.SHUT_WR)
        assert values(stream.receive()) == [expected_address(NAME)]
        assert stream.is_closed(within=3)


def test_an_answer_for_a_client_that_left_goes_to_no_one_else(world):
    upstream = world.upstream(script=lambda query: Response(usual_answer(query), delay=0.3))
    proxy = world.proxy(upstream)
    with proxy.stream() as stream:
        stream.send(question("private.example"))
        stream.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b"\x01\0\0\0\0\0\0\0")
        time.sleep(0.1)
    time.sleep(0.05)
    assert proxy.resolves(NAME, tcp=True)


@pytest.mark.parametrize("kind", [socket.SOCK_DGRAM, socket.SOCK_STREAM], ids=["udp", "tcp"])
def test_a_port_in_use_exits_1_with_the_cause(world, kind):
    proxy = world.proxy(start=False)
    with socket.socket(type=kind) as holder:
        holder.bind((proxy.host, proxy.port))
        if kind == socket.SOCK_STREAM:
            holder.listen()
        result = proxy.run("serve")
    assert result.returncode == 1 and f"127.0.0.1:{proxy.port}" in result.stderr and "in use" in result.stderr


@pytest.mark.parametrize("threads", [1, 2])
def test_a_second_proxy_cannot_share_the_port(world, threads):
    first = world.proxy(threads=threads)
    result = world.proxy(start=False, threads=threads, listen=first.settings["listen"]).run("serve", timeout=10)
    assert result.returncode == 1 and "in use" in result.stderr


def test_a_privileged_port_exits_1_with_the_remedy(world):
    without_privilege = ["setpriv", "--bounding-set", "-net_bind_service", "--inh-caps", "-all"]
    proxy = world.proxy(start=False, listen=["127.0.0.1:53"], wrapper=without_privilege).start(wait=False)
    proxy.process.wait(10)
    assert proxy.stop() == 1 and "127.0.0.1:53" in proxy.log and "CAP_NET_BIND_SERVICE" in proxy.log.upper()
