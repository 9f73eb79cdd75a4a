"""An upstream's host name is resolved by the bootstrap servers, never by the system."""

import itertools
import time

import dns.rdatatype
import pytest

from harness import HOST, answer, concurrently, wait_until

NAME = "shop.example"


def points_to(address, ttl=300):
    kind = "AAAA" if ":" in address else "A"

    def script(query):
        wanted = dns.rdatatype.to_text(query.question[0].rdtype) == kind
        return answer(query, f"@ {ttl} {kind} {address}") if wanted else answer(query, soa=(ttl, ttl))

    return script


@pytest.mark.parametrize("address", ["127.0.0.9", "::1"])
def test_the_bootstrap_server_is_asked_only_for_the_upstreams_host(world, transport, address):
    finder, upstream = world.upstream("dot", script=points_to(address)), world.upstream(transport, addresses=[address])
    proxy = world.proxy(upstream.entry(addresses=None), bootstrap=[finder])
    assert all(concurrently(proxy.resolves, [f"host{number}.example" for number in range(20)]))
    assert {item.name for item in finder.received} == {HOST} and len(finder.received) <= 2


def test_an_address_may_stand_behind_a_cname(world, upstream):
    finder = world.upstream("udp")
    finder.script = lambda query: answer(query, "@ 60 CNAME edge.example.", "edge.example 60 A 127.0.0.1")
    assert world.proxy(upstream.entry(addresses=None), bootstrap=[finder.url]).resolves(NAME)


def test_given_addresses_and_address_literals_need_no_bootstrap(world, upstream):
    finder = world.upstream("udp")
    literal = upstream.entry(url=upstream.url.replace(HOST, "127.0.0.1"), addresses=None)
    assert all(world.proxy(entry, bootstrap=[finder.url]).resolves(NAME) for entry in (upstream, literal))
    assert not finder.received


def test_the_hosts_file_is_not_consulted(world, transport):
    upstream = world.upstream(transport, certificate=world.intermediate.issue("ip6-localhost"), addresses=["::1"])
    finder = world.upstream("udp", script=lambda query: answer(query, status="NXDOMAIN", soa=(60, 60)))
    proxy = world.proxy(upstream.entry(addresses=None), bootstrap=[finder.url], timeout="1s")
    assert proxy.fails(NAME) and not upstream.connections


def test_a_second_bootstrap_server_covers_for_the_first(world, upstream):
    dead, finder = world.upstream("dot"), world.upstream("doh", script=points_to("127.0.0.1"))
    dead.stop()
    assert world.proxy(upstream.entry(addresses=None), bootstrap=[dead, finder]).resolves(NAME)


def test_a_proxy_that_starts_before_the_network_catches_up(world, upstream):
    finder = world.upstream("dot", script=points_to("127.0.0.1"))
    finder.stop()
    proxy = world.proxy(upstream.entry(addresses=None), bootstrap=[finder], timeout="500ms")
    assert proxy.fails("early.example")
    finder.start()
    names = (f"host{number}.example" for number in itertools.count())
    wait_until(lambda: proxy.resolves(next(names)))


def test_an_upstream_that_moves_is_followed(world, transport):
    old = world.upstream(transport, addresses=["127.0.0.8"])
    finder = world.upstream("udp", script=points_to("127.0.0.8", ttl=1))
    proxy = world.proxy(old.entry(addresses=None), bootstrap=[finder.url], timeout="2s")
    assert proxy.resolves(NAME)
    old.stop()
    world.upstream(transport, addresses=["127.0.0.9"], port=old.port)
    finder.script = points_to("127.0.0.9")
    names = (f"host{number}.example" for number in itertools.count())
    wait_until(lambda: proxy.resolves(next(names)))


def test_known_addresses_outlast_the_bootstrap_server(world, upstream):
    finder = world.upstream("dot", script=points_to("127.0.0.1", ttl=1))
    proxy = world.proxy(upstream.entry(addresses=None), bootstrap=[finder])
    assert proxy.resolves(NAME)
    finder.stop()
    time.sleep(1.2)
    upstream.hang_up()
    assert proxy.resolves("later.example")
