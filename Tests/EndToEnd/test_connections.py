"""Connections to upstreams end, stall and vanish without costing a query."""

import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from harness import Response, asked_name, concurrently, question, usual_answer, wait_until

NAME = "shop.example"
NAMES = [f"host{number}.example" for number in range(10)]
STREAMS = pytest.mark.parametrize("transport", ["dot", "doh", "doh1", "tcp"])


@STREAMS
def test_an_idle_connection_may_end_in_any_way_without_penalty(world, upstream):
    proxy = world.proxy(upstream, world.spare(), strategy="ordered")
    for manner in ("close", "eof", "reset", "goaway"):
        assert proxy.resolves(f"{manner}.example") and upstream.count(f"{manner}.example")
        upstream.hang_up(manner)
        time.sleep(0.05)
    assert proxy.resolves(NAME) and upstream.count(NAME)
    assert proxy.metric("pinion_upstream_errors_total") == 0


@STREAMS
@pytest.mark.parametrize("manner", ["close", "eof", "reset", "goaway"])
def test_queries_that_were_cut_off_are_sent_again(world, upstream, manner):
    proxy = world.proxy(upstream)
    assert proxy.resolves(NAME)
    upstream.script = lambda query: None
    with proxy.stream() as stream:
        stream.send(*map(question, NAMES))
        wait_until(lambda: any(map(upstream.count, NAMES)))
        time.sleep(0.1)
        upstream.script = usual_answer
        upstream.hang_up(manner)
        assert all(stream.receive().answer for _ in NAMES)


def test_a_query_is_sent_again_as_often_as_it_is_cut_off(world, upstream):
    upstream.script = lambda query: usual_answer(query) if upstream.count(NAME) > 4 else upstream.hang_up()
    assert world.proxy(upstream).resolves(NAME)


def test_a_server_that_always_hangs_up_is_not_hammered(world, upstream):
    upstream.script = lambda query: upstream.hang_up()
    assert world.proxy(upstream, timeout="2s").fails(NAME)
    assert len(upstream.connections) < 40


@STREAMS
def test_a_silent_connection_is_replaced(world, upstream):
    proxy = world.proxy(upstream, timeout="8s")
    assert proxy.resolves(NAME)
    frozen = upstream.received[-1].connection
    upstream.freeze()
    assert all(concurrently(lambda name: proxy.resolves(name, timeout=4), NAMES))
    wait_until(lambda: not frozen.is_open)


def test_a_handshake_that_stalls_is_given_up(world, upstream):
    upstream.freeze(new_connections=True)
    with world.proxy(upstream, timeout="6s").stream() as stream:
        stream.send(question(NAME))
        wait_until(lambda: upstream.connections)
        upstream.thaw()
        assert stream.receive().answer


def test_a_slow_name_among_answered_ones_is_not_a_stall(world, upstream):
    upstream.script = lambda query: Response(usual_answer(query), delay=2.8 if asked_name(query) == NAME else 0)
    proxy = world.proxy(upstream)
    with proxy.stream() as stream:
        stream.send(question(NAME))
        for name in NAMES:
            time.sleep(0.28)
            assert proxy.resolves(name)
        assert stream.receive().answer
    assert len({id(item.connection) for item in upstream.received}) == 1


def test_an_answer_that_comes_after_the_timeout_is_not_given_to_another_query(world, upstream):
    upstream.script = lambda query: Response(usual_answer(query), delay=1.7 if asked_name(query) == NAME else 0.05)
    proxy = world.proxy(upstream, timeout="1500ms")
    assert proxy.fails(NAME) and all(map(proxy.resolves, NAMES))


def black_hole(world, address, port):
    """A listener whose queue is full, so that the kernel ignores further attempts to connect."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    world.enter_context(socket.create_server((address, port), family=family, backlog=0))
    world.enter_context(socket.create_connection((address, port)))


@pytest.mark.parametrize("dead", [["127.0.0.8"], ["::1"], ["::1", "127.0.0.8"]], ids=str)
def test_addresses_that_drop_packets_are_raced(world, upstream, dead):
    for address in dead:
        black_hole(world, address, upstream.port)
    assert world.proxy(upstream.entry(addresses=[*dead, "127.0.0.1"])).resolves(NAME, timeout=1.8)


def test_a_connection_that_came_too_late_to_be_used_may_end_without_penalty(world, upstream):
    dead, second = ["127.0.0.6", "127.0.0.7", "127.0.0.8"], world.upstream()
    for address in dead:
        black_hole(world, address, upstream.port)
    proxy = world.proxy(upstream.entry(addresses=[*dead, "127.0.0.1"]), second, strategy="ordered")
    assert proxy.resolves("first.example") and second.count("first.example")
    time.sleep(2)
    upstream.hang_up("eof")
    second.stop()
    time.sleep(0.1)
    assert proxy.resolves(NAME)


def test_addresses_that_refuse_or_have_no_route_are_passed_over(world, upstream):
    assert world.proxy(upstream.entry(addresses=["2001:db8::1", "192.0.2.1", "127.0.0.8", "127.0.0.1"])).resolves(NAME)


def test_queries_that_found_no_room_in_the_socket_leave_when_there_is_some(network, world, upstream):
    for buffer in ("tcp_rmem", "tcp_wmem"):
        Path("/proc/sys/net/ipv4", buffer).write_text("4096 4096 4096")
    network("link set lo mtu 1500")
    upstream.stop()
    upstream.start()
    proxy = world.proxy(upstream)
    assert proxy.resolves(NAME)
    names = [f"host{number}." + 4 * ("x" * 58 + ".") + "example" for number in range(90)]
    upstream.script = lambda query: None
    with proxy.open_socket() as client:
        proxy.process.send_signal(signal.SIGSTOP)
        for name in names:
            client.send(question(name).to_wire())
        proxy.process.send_signal(signal.SIGCONT)
        wait_until(lambda: all(map(upstream.count, names)))
    # Left where they were, they would have come only after the silent connection was replaced.
    assert set(names) <= {item.name for item in upstream.received if item.connection is upstream.connections[0]}


def test_a_ping_that_comes_with_the_last_answer_is_acknowledged(world):
    def script(query):
        upstream.connections[0].protocol.session.ping(b"anybody?")
        return usual_answer(query)

    upstream = world.upstream("doh", script=script)
    assert world.proxy(upstream).resolves(NAME)
    wait_until(lambda: upstream.connections[0].protocol.acknowledged_pings == [b"anybody?"])


def test_connections_have_tcp_keepalive(world, upstream):
    assert world.proxy(upstream).resolves(NAME)
    command = ["ss", "--no-header", "--tcp", "--options", "state", "established", f"dport = :{upstream.port}"]
    wait_until(lambda: "keepalive" in subprocess.check_output(command, text=True), timeout=3)
