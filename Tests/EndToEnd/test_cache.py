"""What the cache keeps, for how long, and for whom."""

import time

import pytest
from dns.flags import CD, RD

from harness import Response, answer, question, status, usual_answer, values

NAME = "shop.example"


@pytest.fixture
def transport():
    return "dot"


def ttls(response):
    return [records.ttl for records in response.answer + response.authority]


def test_a_repeated_question_is_answered_without_the_upstream(world, upstream):
    proxy = world.proxy(upstream)
    assert proxy.resolves(NAME) and proxy.resolves(NAME.upper()) and proxy.resolves(NAME, tcp=True)
    assert upstream.count(NAME) == 1 and proxy.metric("pinion_cache_entries") == 1


def test_every_ttl_ages_and_the_shortest_ends_the_entry(world, upstream):
    upstream.script = lambda query: answer(query, "@ 500 CNAME cdn.example.", "cdn.example 3 A 192.0.2.1")
    proxy = world.proxy(upstream, cache={"prefetch": False})
    assert ttls(proxy.ask(NAME)) == [500, 3]
    time.sleep(1.1)
    assert ttls(proxy.ask(NAME)) in ([499, 2], [498, 1])
    upstream.script = usual_answer
    time.sleep(2)
    assert proxy.resolves(NAME)


def test_type_class_do_and_cd_each_get_their_own_entry(world, upstream):
    queries = [question(NAME), question(NAME, "AAAA"), question(NAME, want_dnssec=True),
               question(NAME, flags=RD | CD), question(NAME, "TXT"), question(NAME, "TXT", rdclass="HS")]
    upstream.script = lambda query: answer(query, f'@ 60 TXT "{len(upstream.received)}"', soa=(60, 60))
    proxy = world.proxy(upstream)
    first = [values(proxy.ask(query)) for query in queries]
    assert len({str(item) for item in first}) == len(queries)
    assert [values(proxy.ask(query)) for query in queries[:5]] == first[:5]


@pytest.mark.parametrize("settings, given, expected", [
    ({"min_ttl": "1m"}, 5, 60), ({"max_ttl": "1m"}, 5000, 60), ({}, 7 * 86400, 86400), ({}, 2**31, 0)])
def test_ttls_are_held_within_bounds(world, upstream, settings, given, expected):
    upstream.script = lambda query: usual_answer(query, ttl=given)
    proxy = world.proxy(upstream, cache=settings)
    assert ttls(proxy.ask(NAME)) == [expected]
    assert expected - 2 <= ttls(proxy.ask(NAME))[0] <= expected


@pytest.mark.parametrize("code", ["NXDOMAIN", "NOERROR"])
@pytest.mark.parametrize("soa, expected", [((40, 900), 40), ((900, 40), 40), ((9000, 9000), 3600)])
def test_negative_answers_follow_rfc_2308(world, upstream, code, soa, expected):
    upstream.script = lambda query: answer(query, status=code, soa=soa)
    proxy = world.proxy(upstream)
    proxy.ask(NAME)
    cached = proxy.ask(NAME)
    assert status(cached) == code and expected - 2 <= ttls(cached)[0] <= expected and upstream.count(NAME) == 1


@pytest.mark.parametrize("script", [
    lambda query: answer(query, status="NXDOMAIN"), answer, lambda query: answer(query, "@ 0 A 192.0.2.1"),
], ids=["nxdomain-without-soa", "nodata-without-soa", "ttl-0"])
def test_some_answers_are_used_only_once(world, upstream, script):
    upstream.script = script
    proxy = world.proxy(upstream)
    assert not proxy.resolves(NAME)
    upstream.script = usual_answer
    assert proxy.resolves(NAME)


def test_size_0_turns_the_cache_off(world, upstream):
    proxy = world.proxy(upstream, cache={"size": 0})
    assert proxy.resolves(NAME) and proxy.resolves(NAME) and upstream.count(NAME) == 2


def test_a_full_cache_drops_what_was_used_longest_ago(world, upstream):
    upstream.script = lambda query: answer(query, *(f'@ 300 TXT "{line:0>250}"' for line in range(4)))
    proxy = world.proxy(upstream, cache={"size": "128KiB"})
    for number in range(300):
        proxy.ask(f"host{number}.example", "TXT")
        proxy.ask("favourite.example", "TXT")
    for name in ("host299.example", "host0.example"):
        proxy.ask(name, "TXT")
    assert [upstream.count(f"{label}.example") for label in ("favourite", "host299", "host0")] == [1, 1, 2]
    assert 64 * 1024 < proxy.metric("pinion_cache_bytes") <= 128 * 1024
    assert proxy.metric("pinion_cache_evictions_total") + proxy.metric("pinion_cache_entries") == 302


@pytest.mark.parametrize("age, expected", [("100", 200), ("999", 0), ("soon", 300), ("9" * 30, 0)])
def test_time_spent_in_an_http_cache_is_subtracted(world, age, expected):
    upstream = world.upstream("doh", script=lambda query: Response(usual_answer(query), headers={"age": age}))
    assert ttls(world.proxy(upstream).ask(NAME)) == [expected]
