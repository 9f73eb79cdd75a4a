"""Choosing among upstreams, and hiding their failures."""

import itertools
import time

import pytest

from harness import Response, answer, asked_name, error_codes, usual_answer, wait_until

NAME = "shop.example"


def fresh_names():
    return (f"host{number}.example" for number in itertools.count())


def delayed(seconds):
    return lambda query: Response(usual_answer(query), delay=seconds)


FAULTS = {
    "stopped": lambda upstream: upstream.stop(),
    "frozen": lambda upstream: upstream.freeze(new_connections=True),
    "silent": lambda upstream: setattr(upstream, "script", lambda query: None),
    "refusing": lambda upstream: setattr(upstream, "script", lambda query: answer(query, status="REFUSED")),
    "garbled": lambda upstream: setattr(upstream, "script", lambda query: Response(b"busy", status=502)),
}


@pytest.mark.parametrize("transport", ["dot", "doh", "udp"])
@pytest.mark.parametrize("fault", FAULTS)
def test_no_query_is_lost_when_the_first_upstream_fails(world, upstream, fault):
    spare = world.upstream()
    proxy = world.proxy(upstream, spare, strategy="ordered")
    names = fresh_names()
    wait_until(lambda: proxy.resolves(name := next(names)) and upstream.count(name))
    FAULTS[fault](upstream)
    assert all(map(proxy.resolves, itertools.islice(names, 10)))


def test_ordered_keeps_to_the_first_upstream_though_it_is_slower(world):
    first, second = world.upstream(script=delayed(0.02)), world.upstream()
    proxy = world.proxy(first, second, strategy="ordered")
    names = list(itertools.islice(fresh_names(), 30))
    assert all(map(proxy.resolves, names)) and all(map(first.count, names))
    assert len(second.received) < 10


def test_fastest_follows_the_latency_as_it_changes(world):
    first, second = world.upstream(script=delayed(0.06)), world.upstream()
    proxy, names = world.proxy(first, second), fresh_names()

    def prefers(favourite, other):
        batch = list(itertools.islice(names, 10))
        assert all(map(proxy.resolves, batch))
        return sum(map(favourite.count, batch)) >= 9 and sum(map(other.count, batch)) <= 1

    wait_until(lambda: prefers(second, first))
    first.script, second.script = usual_answer, delayed(0.15)
    wait_until(lambda: prefers(first, second), timeout=20)


def test_one_429_is_not_an_outage(world):
    first = world.upstream("doh")
    first.script = lambda query: Response(status=429) if asked_name(query) == NAME else usual_answer(query)
    proxy = world.proxy(first, world.spare(), strategy="ordered")
    assert proxy.resolves(NAME) and proxy.resolves("next.example")
    assert first.count("next.example") == 1 and proxy.metric("pinion_upstream_up", upstream=first.name) == 1


def test_an_upstream_is_probed_only_while_it_is_down_and_queries_arrive(world, upstream):
    proxy, names = world.proxy(upstream, world.upstream(), strategy="ordered"), fresh_names()
    upstream.stop()
    wait_until(lambda: proxy.resolves(next(names)) and proxy.metric("pinion_upstream_up", upstream=upstream.name) == 0)
    assert proxy.metric("pinion_upstream_errors_total", upstream=upstream.name) > 0
    time.sleep(0.3)
    upstream.start()
    time.sleep(2.5)
    assert not upstream.connections, "nothing is probed while no client asks"
    wait_until(lambda: proxy.resolves(name := next(names)) and upstream.count(name), timeout=4)
    wait_until(lambda: proxy.metric("pinion_upstream_up", upstream=upstream.name) == 1)
    time.sleep(0.2)
    upstream.received.clear()
    asked = list(itertools.islice(names, 10))
    assert all(map(proxy.resolves, asked)) and [item.name for item in upstream.received] == asked


def test_when_all_are_down_clients_hear_why_and_recovery_is_prompt(world, upstream):
    other = world.upstream()
    proxy, names = world.proxy(upstream, other, timeout="500ms"), fresh_names()
    upstream.stop()
    other.stop()
    outage_ends = time.monotonic() + 3
    while time.monotonic() < outage_ends:
        assert error_codes(proxy.ask(next(names))) in ([22], [23])
        time.sleep(0.05)
    upstream.start()
    wait_until(lambda: proxy.resolves(next(names)), timeout=3.5)


def test_the_timeout_bounds_the_whole_query(world):
    silent = [world.upstream(transport, script=lambda query: None) for transport in ("dot", "doh", "udp")]
    proxy = world.proxy(*silent, timeout="1s")
    started = time.monotonic()
    assert proxy.fails(NAME) and 0.9 < time.monotonic() - started < 2.9
