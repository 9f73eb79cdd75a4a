"""Expired answers bridge outages (RFC 8767), and popular ones are refreshed before they expire."""

import time

import pytest

from harness import answer, error_codes, expected_address, status, usual_answer, values, wait_until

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


def test_prefetching_is_on_unless_it_is_turned_off(world):
    upstreams = [world.upstream(script=lambda query: usual_answer(query, ttl=10)) for _ in range(2)]
    proxies = [world.proxy(upstreams[0]), world.proxy(upstreams[1], cache={"prefetch": False})]

    def both_have_asked_again():
        assert all(proxy.resolves(NAME) for proxy in proxies)
        return all(upstream.count(NAME) == 2 for upstream in upstreams)

    wait_until(both_have_asked_again, timeout=15)
    waited = [proxy.metric("pinion_queries_total", result="forwarded") for proxy in proxies]
    assert waited == [1, 2], "only without prefetching does a client wait for the upstream a second time"


def test_an_upstream_may_forbid_stale_answers(world):
    office, public = (world.upstream(script=lambda query: usual_answer(query, ttl=1)) for _ in range(2))
    proxy = world.proxy(office.entry(match_domains=["office.example"], serve_stale=False), public, timeout="500ms")
    assert proxy.resolves("wiki.office.example") and proxy.resolves("shop.example")
    office.stop()
    public.stop()
    wait_until(lambda: proxy.fails("wiki.office.example"))
    assert proxy.resolves("shop.example")
