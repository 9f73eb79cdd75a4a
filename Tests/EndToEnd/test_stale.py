"""Expired answers bridge outages (RFC 8767), and popular ones are refreshed before they expire."""

import time

import pytest

from harness import Response, answer, error_codes, expected_address, status, usual_answer, values, wait_until

NAME = "shop.example"


@pytest.fixture
def transport():
    return "dot"


def with_expired_entry(world, upstream, script=lambda query: usual_answer(query, ttl=1), **settings):
    upstream.script = script
    proxy = world.proxy(upstream, **settings)
    assert not proxy.fails(NAME)
    time.sleep(1.2)
    return proxy


def moved(query):
    return answer(query, "@ 300 A 192.0.2.99")


@pytest.mark.parametrize("transport", ["dot", "doh"])
def test_a_stale_answer_is_marked_and_short_lived(world, upstream):
    proxy = with_expired_entry(world, upstream)
    upstream.stop()
    response = proxy.ask(NAME)
    assert (values(response), response.answer[0].ttl, error_codes(response)) == ([expected_address(NAME)], 30, [3])
    assert proxy.metric("pinion_queries_total", result="stale") == 1


def test_a_stale_nxdomain_has_its_own_error_code(world, upstream):
    proxy = with_expired_entry(world, upstream, lambda query: answer(query, status="NXDOMAIN", soa=(1, 1)))
    upstream.stop()
    response = proxy.ask(NAME)
    assert (status(response), error_codes(response)) == ("NXDOMAIN", [19])


def test_a_working_upstream_is_preferred_to_stale_data(world, upstream):
    proxy = with_expired_entry(world, upstream)
    upstream.script = lambda query: Response(moved(query), delay=0.5)
    assert values(proxy.ask(NAME)) == ["192.0.2.99"]


def test_a_late_answer_is_bridged_and_still_refreshes_the_cache(world, upstream):
    proxy = with_expired_entry(world, upstream, timeout="8s")
    upstream.script = lambda query: Response(moved(query), delay=2.6) if query.question[0].name.labels[0] == b"shop" \
        else usual_answer(query)
    with proxy.open_socket() as client:
        client.send(upstream.received[-1].wire)
        for number in range(10):  # Other traffic shows that the connection is alive.
            assert proxy.resolves(f"host{number}.example")
            time.sleep(0.15)
        assert bytes(map(int, expected_address(NAME).split("."))) in client.recv(512)
    wait_until(lambda: values(proxy.ask(NAME)) == ["192.0.2.99"])


@pytest.mark.parametrize("window", [0, "1s"])
def test_nothing_is_served_beyond_the_stale_window(world, upstream, window):
    proxy = with_expired_entry(world, upstream, cache={"serve_stale": window}, timeout="2s")
    upstream.stop()
    time.sleep(1.2)
    assert proxy.fails(NAME)


def test_a_name_that_no_longer_exists_is_not_brought_back(world, upstream):
    proxy = with_expired_entry(world, upstream)
    upstream.script = lambda query: answer(query, status="NXDOMAIN", soa=(1, 1))
    assert status(proxy.ask(NAME)) == "NXDOMAIN"
    upstream.stop()
    time.sleep(1.2)
    assert values(proxy.ask(NAME)) == []


def test_a_hit_in_the_last_tenth_of_the_ttl_refreshes_the_entry(world):
    upstreams = [world.upstream(script=lambda query: usual_answer(query, ttl=20)) for _ in range(2)]
    proxies = [world.proxy(upstreams[0]), world.proxy(upstreams[1], cache={"prefetch": False})]
    assert all(proxy.resolves(NAME) for proxy in reversed(proxies))
    cached_at = time.monotonic()
    for upstream in upstreams:
        upstream.script = lambda query: Response(moved(query), delay=1)
    for age, asked in [(15, [1, 1]), (18.1, [2, 1])]:
        time.sleep(cached_at + age - time.monotonic())
        assert all(proxy.resolves(NAME) for proxy in proxies * 3)
        time.sleep(0.4)
        wait_until(lambda: [upstream.count(NAME) for upstream in upstreams] == asked)
    wait_until(lambda: values(proxies[0].ask(NAME)) == ["192.0.2.99"])
    assert upstreams[0].count(NAME) == 2
