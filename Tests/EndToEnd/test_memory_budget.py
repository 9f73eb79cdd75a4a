"""All connections of a loop share one budget, and those that use it up are the ones to go."""

import contextlib
import socket

import pytest

from device_support import HTTP1, HTTP2, DoT, encoded, encrypted
from harness import Response, asked_name, question, usual_answer, wait_until
from non_readers import text_answer

NAME = "shop.example"
LARGE = [question(f"large{number}.example", "TXT") for number in range(15)]
#: The budget, the answers themselves, and room for the allocator. Without a budget it is 130 MB.
GROWTH = 25_000_000


def large_answers(query):
    if not asked_name(query).startswith("large"):
        return usual_answer(query)
    return text_answer(query, 240 * 256, ttl=300)


def ask_and_never_read(world, proxy, kind):
    client = world.enter_context(proxy.stream()) if kind is None else kind(world, proxy)
    client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    with contextlib.suppress(OSError):
        if kind is HTTP2:
            for query in LARGE:
                client.open_query(asked_name(query), "TXT")
            client.flush()
        elif kind is HTTP1:
            for query in LARGE:
                path = f"/dns-query?dns={encoded(query.to_wire())}"
                client.socket.sendall(f"GET {path} HTTP/1.1\r\nHost: a\r\n\r\n".encode())
        else:
            (client.stream if kind else client).send(*LARGE)


@pytest.mark.parametrize("kind", [None, DoT, HTTP1, HTTP2], ids=["tcp", "dot", "http1", "http2"])
def test_clients_that_never_read_are_closed_and_one_that_reads_is_not(world, kind):
    proxy = world.proxy(world.upstream(script=large_answers), encrypted=encrypted(world), limits={"tcp_idle": "60s"})
    reader = DoT(world, proxy)
    assert all(len(reader.exchange(query.to_wire())) > 60_000 for query in LARGE)
    growth = proxy.watch_memory()
    for _ in range(220):
        ask_and_never_read(world, proxy, kind)
    wait_until(lambda: proxy.metric("pinion_limit_hits_total", limit="memory"))
    assert reader.resolves(NAME) and growth() < GROWTH


def test_one_client_may_leave_more_than_a_megabyte_unread_for_a_while(world):
    proxy = world.proxy(world.upstream(script=lambda query: Response(large_answers(query), delay=0.3)))
    with proxy.stream() as stream:
        stream.send(*LARGE * 3)
        wait_until(lambda: proxy.metric("pinion_queries_total") == 45)
        assert all(len(stream.receive_bytes()) > 60_000 for _ in range(45))


def test_a_burst_of_large_answers_from_a_doh_upstream_arrives_whole_and_leaves_nothing_behind(world):
    upstream = world.upstream("doh", script=lambda query: Response(large_answers(query), delay=1))
    proxy = world.proxy(upstream, timeout="30s", cache={"size": 0})
    assert proxy.resolves(NAME)
    growth = proxy.watch_memory()
    with proxy.open_socket(timeout=30) as client:
        for number in range(300):
            client.send(question(f"large{number}.example", "TXT").to_wire())
        wait_until(lambda: proxy.metric("pinion_queries_total", result="forwarded") == 301, timeout=30)
    # The answers are 18 MB, and the requests 8.
    assert growth() < 16_000_000


def test_one_clients_slow_names_neither_starve_nor_close_the_others(world):
    upstream = world.upstream("doh", script=lambda query: Response(
        usual_answer(query), delay=20 if asked_name(query).startswith("slow") else 0))
    proxy = world.proxy(upstream, encrypted=encrypted(world), timeout="30s", limits={"tcp_idle": "60s"})
    devices = [DoT(world, proxy) for _ in range(150)]
    assert all(device.resolves(NAME) for device in devices)
    with proxy.open_socket(source="127.0.0.2") as flood:
        for number in range(400):
            flood.send(question(f"slow{number}.example").to_wire())
        wait_until(lambda: len(upstream.received) > 150)
        assert proxy.resolves("quick.example") and all(device.resolves(NAME) for device in devices)
        wait_until(lambda: upstream.count(".") > 1)
    assert proxy.metric("pinion_upstream_up") == 1
    proxy.stop(9)
