"""Each limit holds, and the proxy keeps serving while it does."""

import contextlib
import socket
import socketserver
import threading
import time

import pytest

from harness import Response, answer, asked_name, question, status, usual_answer, wait_until

NAME = "shop.example"
MEGABYTE = 1_000_000


@pytest.fixture
def transport():
    return "dot"


def hits(proxy, limit):
    return proxy.metric("pinion_limit_hits_total", limit=limit)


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
    assert proxy.resolves("extra.example") and hits(proxy, "in_flight") == 2


@pytest.mark.parametrize("transport", ["dot", "doh", "udp"])
@pytest.mark.parametrize("distinct, limit, room, megabytes", [
    (True, "in_flight", 2048 * 7 // 8, 20), (False, "waiters", 512, 5)], ids=["many-names", "one-name"])
def test_a_flood_towards_a_silent_upstream_is_bounded(world, upstream, distinct, limit, room, megabytes):
    proxy = world.proxy(upstream, timeout="30s")
    assert proxy.resolves(NAME)
    upstream.freeze(new_connections=True)
    growth, wire = proxy.watch_memory(), question("00000.example").to_wire()
    with proxy.open_socket() as flood:
        for number in range(30000):
            flood.send(wire.replace(b"00000", b"%05d" % number) if distinct else wire)
            if number % 100 == 0:
                assert proxy.resolves(NAME)
    assert proxy.resolves(NAME)  # The flood has been read by now.
    assert hits(proxy, limit) == 30000 - room
    assert proxy.metric("pinion_queries_total", result="failed") >= 30000 - room
    assert growth() < megabytes * MEGABYTE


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
    proxy = world.proxy(upstream, timeout="30s")
    with proxy.stream() as greedy:
        greedy.send(*(question(f"host{number}.example") for number in range(3000)))
        wait_until(lambda: upstream.count("host255.example"))
        # This query follows the others on the upstream's connection, so all that were sent have arrived.
        assert proxy.resolves(NAME)
        assert len({item.name for item in upstream.received if item.name.startswith("host")}) == 256


def test_a_client_that_does_not_read_is_held_back_and_loses_nothing(world, upstream):
    upstream.script = lambda query: answer(query, *(f'@ 300 TXT "{line:0>250}"' for line in range(200)))
    proxy = world.proxy(upstream)
    assert proxy.ask(NAME, "TXT", tcp=True).answer
    growth = proxy.watch_memory()
    with proxy.stream() as stream:
        stream.send(*[question(NAME, "TXT")] * 1000)  # The replies come to 50 MB, far more than sockets hold.
        wait_until(lambda: proxy.metric("pinion_queries_total", result="cached"))
        time.sleep(0.5)
        assert proxy.metric("pinion_queries_total", result="cached") < 500
        assert proxy.ask(NAME, "TXT", tcp=True).answer
        assert all(len(stream.receive_bytes()) > 50_000 for _ in range(1000))
    assert growth() < 5 * MEGABYTE


def test_slow_http_clients_do_not_lock_out_health_checks(world):
    proxy = world.proxy()
    assert proxy.http("/healthz").status == 200
    before = proxy.descriptors()
    for _ in range(400):
        world.enter_context(socket.create_connection(proxy.admin_address)).send(b"GET /metrics HTTP/1.1\r\nHo")
    assert proxy.http("/healthz").status == 200 and proxy.descriptors() - before <= 64
    assert hits(proxy, "admin_connections") >= 400 - 64 and proxy.resolves(NAME)


def test_an_endless_http_header_is_cut_off(world):
    proxy = world.proxy()
    assert proxy.http("/healthz").status == 200
    growth = proxy.watch_memory()
    with socket.create_connection(proxy.admin_address, timeout=5) as connection:
        connection.sendall(b"GET /metrics HTTP/1.1\r\nCookie: " + b"a" * 100_000)
        assert connection.recv(12) == b"HTTP/1.1 431"
        # What follows is read and dropped for a second, so that a client can see the refusal.
        deadline = time.monotonic() + 5
        with pytest.raises(ConnectionError):
            while time.monotonic() < deadline:
                connection.sendall(b"a" * 65536)
    assert proxy.http("/healthz").status == 200 and growth() < 5 * MEGABYTE


@pytest.mark.parametrize("tcp", [False, True], ids=["udp", "tcp"])
def test_a_client_over_its_rate_is_refused_alone(world, tcp):
    proxy = world.proxy(limits={"client_rate": 10})
    started = time.monotonic()
    outcomes = [status(proxy.ask(NAME, source="127.0.0.2", tcp=tcp)) for _ in range(150)]
    assert set(outcomes[:10]) == {"NOERROR"} and set(outcomes) == {"NOERROR", "REFUSED"}
    assert outcomes.count("NOERROR") <= 10 + 10 * (time.monotonic() - started), "one burst, and then the rate"
    assert proxy.resolves(NAME, source="127.0.0.3") and hits(proxy, "client_rate") == outcomes.count("REFUSED")


@pytest.mark.parametrize("scheme", ["udp", "tcp"])
def test_an_upstream_at_the_proxys_own_loopback_address_is_refused_at_the_start(world, scheme):
    proxy = world.proxy(start=False)
    proxy.configure(upstreams=[f"{scheme}://127.0.0.1:{proxy.port}"], listen=[f"0.0.0.0:{proxy.port}"])
    result = proxy.run("serve", timeout=10)
    assert result.returncode == 2 and "is pinion's own address" in result.stderr


def assert_finds_its_loop(proxy):
    """A loop also ends in SERVFAIL if nothing notices it, so this looks for the cause."""
    assert proxy.fails(NAME) and proxy.metric("pinion_queries_total") < 50
    wait_until(lambda: proxy.metric("pinion_upstream_errors_total", reason="loop"))
    wait_until(lambda: "forwarding loop" in proxy.log)
    assert "forwards back to this proxy" in proxy.ask("next.example").to_text()


@pytest.mark.parametrize("scheme", ["udp", "tcp"])
def test_a_loop_through_another_address_of_the_host_is_detected(world, network, scheme):
    network("address add 10.0.0.1/32 dev lo")
    proxy = world.proxy(start=False, timeout="2s")
    proxy.configure(upstreams=[f"{scheme}://10.0.0.1:{proxy.port}"], listen=[f"0.0.0.0:{proxy.port}"])
    assert_finds_its_loop(proxy.start())


def test_a_loop_through_a_router_is_detected(world):
    """The router only relays. Another pinion in its place might find the loop first, and so end it."""
    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            wire, listener = self.request
            with contextlib.suppress(OSError):
                listener.sendto(proxy.exchange(wire), self.client_address)

    router = world.enter_context(socketserver.ThreadingUDPServer(("127.0.0.1", 0), Relay))
    router.daemon_threads, router.block_on_close = True, False
    proxy = world.proxy("udp://{}:{}".format(*router.server_address), timeout="2s")
    threading.Thread(target=router.serve_forever, args=[0.02], daemon=True).start()
    world.callback(router.shutdown)
    assert_finds_its_loop(proxy)
