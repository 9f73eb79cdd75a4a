"""Each limit holds, and the proxy keeps serving while it does."""

import contextlib
import socket
import time

import pytest

from harness import Response, answer, asked_name, framed, question, status, usual_answer, wait_until

NAME = "shop.example"
MEGABYTE = 1_000_000


@pytest.fixture
def transport():
    return "dot"


def send_until_refused(connection, data, at_most):
    """Returns how many bytes the peer took before it stopped reading or hung up."""
    connection.settimeout(0.5)
    sent = 0
    with contextlib.suppress(TimeoutError, ConnectionError):
        while sent < at_most:
            connection.sendall(data)
            sent += len(data)
    return sent


def test_beyond_the_in_flight_limit_clients_get_stale_data_or_servfail_at_once(world, upstream):
    upstream.script = lambda query: usual_answer(query, ttl=1 if asked_name(query) == "old.example" else 300)
    proxy = world.proxy(upstream, limits={"in_flight": 5})
    assert proxy.resolves(NAME) and proxy.resolves("old.example")
    time.sleep(1.1)
    upstream.script = lambda query: Response(usual_answer(query), delay=1.5)
    with proxy.stream() as stream:
        stream.send(*(question(f"host{number}.example") for number in range(5)))
        wait_until(lambda: upstream.count("host4.example"))
        assert proxy.fails("extra.example") and proxy.resolves("old.example") and proxy.resolves(NAME)
        assert (upstream.count("extra.example"), upstream.count("old.example")) == (0, 1)
        assert all(stream.receive().answer for _ in range(5))
    assert proxy.resolves("extra.example") and proxy.metric("pinion_limit_hits_total") >= 2


@pytest.mark.parametrize("transport", ["dot", "doh", "udp"])
@pytest.mark.parametrize("distinct", [True, False], ids=["many-names", "one-name"])
def test_a_flood_towards_a_silent_upstream_is_bounded(world, upstream, distinct):
    proxy = world.proxy(upstream, timeout="10s")
    assert proxy.resolves(NAME)
    upstream.freeze(new_connections=True)
    before, wire = proxy.memory(), question("00000.example").to_wire()
    with proxy.open_socket() as flood:
        for number in range(30000):
            flood.send(wire.replace(b"00000", b"%05d" % number) if distinct else wire)
            if number % 100 == 0:
                assert proxy.resolves(NAME)
    assert proxy.metric("pinion_limit_hits_total") > 0 and proxy.metric("pinion_queries_total", result="failed") > 10000
    assert proxy.memory("VmHWM") - before < 20 * MEGABYTE


def test_at_the_connection_limit_the_longest_idle_one_is_closed(world):
    proxy = world.proxy(limits={"tcp_connections": 3})
    assert proxy.resolves(NAME)  # By now the connection that waited for the port is gone.
    streams = [world.enter_context(proxy.stream()) for _ in range(3)]
    for index in (1, 0, 2):
        time.sleep(0.02)
        streams[index].send(question(NAME))
        streams[index].receive()
    assert proxy.resolves(NAME, tcp=True)
    assert [stream.is_closed() for stream in streams] == [False, True, False]


def test_an_idle_connection_is_closed_but_not_one_that_waits_for_an_answer(world, upstream):
    upstream.script = lambda query: Response(usual_answer(query), delay=1)
    proxy = world.proxy(upstream, limits={"tcp_idle": "400ms"})
    with proxy.stream() as idle, proxy.stream() as waiting:
        waiting.send(question(NAME))
        assert waiting.receive().answer and idle.is_closed()
        assert waiting.is_closed(within=3)


def test_trickling_bytes_does_not_keep_a_connection_open(world):
    with world.proxy(limits={"tcp_idle": "400ms"}).stream() as stream, pytest.raises(ConnectionError):
        for _ in range(40):
            stream.socket.send(b"\x10")
            time.sleep(0.1)


def test_one_pipeline_cannot_take_every_upstream_slot(world, upstream):
    upstream.script = lambda query: usual_answer(query) if asked_name(query) == NAME else None
    proxy = world.proxy(upstream)
    with proxy.stream() as greedy:
        greedy.send(*(question(f"host{number}.example") for number in range(3000)))
        time.sleep(0.3)
        assert proxy.resolves(NAME) and len(upstream.received) < 1000


def test_a_client_that_never_reads_is_held_back(world, upstream):
    upstream.script = lambda query: answer(query, *(f'@ 300 TXT "{line:0>250}"' for line in range(200)))
    proxy = world.proxy(upstream)
    assert proxy.ask(NAME, "TXT", tcp=True).answer
    before = proxy.memory()
    with proxy.stream() as stream:
        queries = framed(question(NAME, "TXT").to_wire()) * 1000
        assert send_until_refused(stream.socket, queries, 50 * MEGABYTE) < 50 * MEGABYTE
        assert proxy.ask(NAME, "TXT", tcp=True).answer
    assert proxy.memory("VmHWM") - before < 5 * MEGABYTE


def test_slow_http_clients_do_not_lock_out_health_checks(world):
    proxy = world.proxy()
    assert proxy.http("/healthz").status == 200
    for _ in range(400):
        with contextlib.suppress(ConnectionError):
            world.enter_context(socket.create_connection(proxy.admin_address)).send(b"GET /metrics HTTP/1.1\r\nHo")
    assert proxy.http("/healthz").status == 200 and proxy.resolves(NAME) and proxy.descriptors() < 300


def test_an_endless_http_header_is_cut_off(world):
    proxy = world.proxy()
    assert proxy.http("/healthz").status == 200
    before = proxy.memory("VmHWM")
    with socket.create_connection(proxy.admin_address) as connection:
        connection.send(b"GET /metrics HTTP/1.1\r\nCookie: " + b"a" * 100_000)
        assert connection.recv(12) == b"HTTP/1.1 431"
        # What follows is read and dropped for a moment, so that a client can see the refusal.
        assert send_until_refused(connection, b"a" * 65536, 50_000 * MEGABYTE) < 50_000 * MEGABYTE
    assert proxy.http("/healthz").status == 200 and proxy.memory("VmHWM") - before < 5 * MEGABYTE


@pytest.mark.parametrize("tcp", [False, True], ids=["udp", "tcp"])
def test_a_client_over_its_rate_is_refused_alone_and_only_for_a_while(world, tcp):
    proxy = world.proxy(limits={"client_rate": 10})
    started = time.monotonic()
    outcomes = [status(proxy.ask(NAME, source="127.0.0.2", tcp=tcp)) for _ in range(150)]
    assert set(outcomes[:10]) == {"NOERROR"} and set(outcomes) == {"NOERROR", "REFUSED"}
    assert outcomes.count("NOERROR") <= 10 * (time.monotonic() - started + 3)
    assert proxy.resolves(NAME, source="127.0.0.3")
    time.sleep(1.1)
    assert proxy.resolves(NAME, source="127.0.0.2")


@pytest.mark.parametrize("scheme", ["udp", "tcp"])
def test_an_upstream_that_is_the_proxy_itself_is_detected(world, scheme):
    proxy = world.proxy(start=False)
    proxy.configure(upstreams=[f"{scheme}://127.0.0.1:{proxy.port}"], listen=[f"0.0.0.0:{proxy.port}"])
    proxy.start(wait=False)
    wait_until(lambda: proxy.process.poll() is not None or "listen" in proxy.log)
    if proxy.process.poll() is None:
        assert proxy.fails(NAME) and proxy.metric("pinion_queries_total") < 20
    wait_until(lambda: "loop" in proxy.log or "itself" in proxy.log)
    proxy.stop()


def test_a_loop_through_a_router_is_detected(world):
    router = world.proxy(start=False)
    proxy = world.proxy(f"udp://127.0.0.1:{router.port}", timeout="2s")
    router.configure(upstreams=[f"udp://127.0.0.1:{proxy.port}"], timeout="2s")
    router.start()
    assert proxy.fails(NAME) and proxy.metric("pinion_queries_total") < 50
    wait_until(lambda: "loop" in proxy.log + router.log)
