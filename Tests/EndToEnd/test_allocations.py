"""A cached or blocked query allocates nothing, with the default query log and metrics on."""

import sys

import pytest

from harness import BINARY, answer, question

pytestmark = pytest.mark.skipif("debug" in BINARY.parts, reason="only an optimised build avoids allocation")

QUERIES = {
    "cached": question("shop.example"),
    "cached without EDNS": question("Shop.Example", edns=False),
    "cached, with a CNAME to screen": question("www.shop.example"),
    "cached and truncated": question("large.example", "TXT"),
    "cached NXDOMAIN": question("missing.example"),
    "blocked by a list": question("a.tracker77.example"),
    "blocked by the built-in list": question("doubleclick.net", "AAAA"),
    "blocked by an inline rule": question("ads.example", "HTTPS"),
    "blocked by a pattern": question("banner42.example"),
}
ANSWERS = {
    "www": lambda query: answer(query, "@ 300 CNAME cdn.example.", "cdn.example 300 A 192.0.2.1"),
    "large": lambda query: answer(query, *(f'@ 300 TXT "{line:0>250}"' for line in range(8))),
    "missing": lambda query: answer(query, status="NXDOMAIN", soa=(300, 300)),
    "shop": lambda query: answer(query, "@ 300 A 192.0.2.1", "@ 300 A 192.0.2.2"),
}
FAMILY = {
    "devices": [{"name": "Emma's iPad", "match": ["127.0.0.1", "aa:bb:cc:00:00:01", "device:emma"]}],
    "groups": [{"name": "kids", "clients": ["Emma's iPad"], "services": ["tiktok"], "safe_search": True},
               {"name": "bedtime", "additive": True, "clients": ["Emma's iPad"], "schedule": "daily",
                "rules": ["||203.0.113.7^", "||shop.example^$client=tv"]}],
    "limits": {"client_rate": 1_000_000},
}


@pytest.mark.parametrize("tcp, settings, when", [
    (False, {}, None), (True, {}, None), (False, FAMILY, None), (False, FAMILY, {"group": "kids", "interface": "lo"}),
], ids=["udp", "tcp", "family", "conditional"])
def test_cached_and_blocked_queries_allocate_nothing(world, tcp, settings, when):
    library, counter = world.library("count_allocations.c"), world.file("counter", bytes(8))
    upstream = world.upstream(script=lambda query: ANSWERS[query.question[0].name.labels[0].decode().lower()](query))
    listed = world.file("ads.txt", "".join(f"tracker{number}.example\n" for number in range(1000)))
    proxy = world.proxy(upstream.entry(when=when), env={"LD_PRELOAD": library, "ALLOCATION_COUNTER": counter},
                        blocking={"lists": ["builtin", listed], "rules": ["ads.example", "/^banner[0-9]+[.]/"]},
                        **settings)
    stream = world.enter_context(proxy.stream())

    def allocations(query, times):
        wire, before = query.to_wire(), int.from_bytes(counter.read_bytes(), sys.byteorder)
        for _ in range(times):
            assert len((stream.send(wire) or stream.receive_bytes()) if tcp else proxy.exchange(wire)) > 12
        return int.from_bytes(counter.read_bytes(), sys.byteorder) - before

    # The first round fills the cache and lets buffers grow. It also shows that the counter works.
    assert sum(allocations(query, 500) for query in QUERIES.values()) > 0
    assert {kind: allocations(query, 500) for kind, query in QUERIES.items()} == dict.fromkeys(QUERIES, 0)
    assert proxy.metric("pinion_queries_total", result="blocked") == 4000 and len(upstream.received) == 4
