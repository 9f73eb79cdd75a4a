"""Slow is not dead, and declined is not down."""

import contextlib
import select
import socket
import threading
import time

import pytest

from harness import Response, answer, new_port, question, usual_answer, wait_until

NAME = "shop.example"


@pytest.mark.parametrize("transport", ["dot", "doh", "udp"])
def test_an_upstream_that_takes_seconds_over_everything_is_usable(world, upstream):
    upstream.script = lambda query: Response(usual_answer(query), delay=2.5)
    proxy = world.proxy(upstream, timeout="12s")
    assert proxy.resolves(NAME, timeout=15) and proxy.resolves("later.example", timeout=15)
    assert len(upstream.connections) <= 2


def test_a_handshake_may_take_longer_than_the_query_that_began_it(world, upstream):
    def relay(client):
        with contextlib.suppress(OSError), client, socket.create_connection(("127.0.0.1", upstream.port)) as server:
            time.sleep(3)
            while data := (source := select.select([client, server], [], [])[0][0]).recv(65536):
                (server if source is client else client).sendall(data)

    def accept():
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=relay, args=[listener.accept()[0]], daemon=True).start()

    listener = world.enter_context(socket.create_server(("127.0.0.1", port := new_port())))
    threading.Thread(target=accept, daemon=True).start()
    proxy = world.proxy(upstream.entry(url=upstream.url.replace(str(upstream.port), str(port))), timeout="1s")
    wait_until(lambda: proxy.resolves(NAME), timeout=25)


@pytest.mark.parametrize("code", ["NOTIMP", "REFUSED"])
def test_questions_that_an_upstream_declines_are_no_outage(world, upstream, code):
    upstream.script = lambda query: (answer(query, status=code) if query.question[0].rdtype == 255
                                     else usual_answer(query))
    proxy = world.proxy(upstream)
    for number in range(6):
        assert not proxy.ask(question(f"n{number}.example", "ANY")).answer
        assert proxy.metric("pinion_upstream_up") == 1
