"""A change of network replaces connections at once, and other churn leaves them alone."""

import itertools
import time

import pytest

from harness import wait_until

NAME = "shop.example"
SERVER = "198.51.100.53"
CHANGES = {
    "new-address": ["address flush dev uplink", "address add 10.2.0.2/24 dev uplink", "route add default via 10.2.0.1"],
    "new-gateway": ["route replace default via 10.1.0.254"],
    "new-ipv6-route": ["address add 2001:db8::2/64 dev uplink nodad", "route add ::/0 via 2001:db8::1"],
    "vpn": ["link add vpn type veth peer name vpn-far", "link set vpn up", "link set vpn-far up",
            "address add 10.8.0.2/24 dev vpn", "route add default via 10.8.0.1 metric 0"],
}


@pytest.fixture
def upstream(world, network, transport):
    network("link add uplink type veth peer name router", "link set uplink up", "link set router up",
            "address add 10.1.0.2/24 dev uplink", "route add default via 10.1.0.1 metric 100",
            f"address add {SERVER}/32 dev lo")
    return world.upstream(transport, addresses=[SERVER])


@pytest.mark.parametrize("change", CHANGES)
def test_connections_are_replaced_within_a_second(world, network, upstream, change):
    proxy = world.proxy(upstream)
    assert proxy.resolves(NAME)
    upstream.freeze()
    network(*CHANGES[change])
    time.sleep(1)
    assert proxy.resolves("later.example", timeout=1.5), "sooner than a silent connection is noticed"
    assert proxy.metric("pinion_network_changes_total") >= 1


@pytest.mark.parametrize("transport", ["doq"])
def test_a_quic_connection_is_replaced_and_its_session_is_not_resumed(world, network, upstream):
    proxy = world.proxy(upstream)
    assert proxy.resolves(NAME)
    network(*CHANGES["new-gateway"])
    wait_until(lambda: not upstream.connections[0].is_open)
    assert proxy.resolves("later.example") and not upstream.received[-1].connection.is_resumed


def test_penalties_are_forgotten(world, network, upstream):
    proxy = world.proxy(upstream, world.spare(), strategy="ordered")
    names = (f"host{number}.example" for number in itertools.count())
    upstream.stop()
    wait_until(lambda: proxy.resolves(next(names)) and proxy.metric("pinion_upstream_up", upstream=upstream.name) == 0)
    upstream.start()
    network(*CHANGES["new-gateway"])
    time.sleep(1)
    assert proxy.resolves(NAME) and upstream.count(NAME) == 1


def test_containers_that_come_and_go_and_renewed_leases_change_nothing(world, network, upstream):
    proxy = world.proxy(upstream)
    assert proxy.resolves(NAME)
    network("link add containers type bridge", "address add 172.17.0.1/16 dev containers", "link set containers up",
            "link add veth1 type veth peer name inside1", "link set veth1 master containers up", "link set inside1 up",
            "route add 10.244.1.7/32 dev veth1",
            "address change 10.1.0.2/24 dev uplink valid_lft 3600 preferred_lft 3600")
    time.sleep(2.2)  # Link-local addresses appear only after duplicate address detection.
    network("link delete veth1", "link delete containers")
    time.sleep(1.1)
    assert proxy.resolves("later.example")
    assert len({id(item.connection) for item in upstream.received}) == 1


@pytest.mark.parametrize("change", [*CHANGES, "split-vpn"])
@pytest.mark.parametrize("transport", ["dot"])
def test_a_routers_answers_do_not_outlive_its_network_and_a_public_upstreams_do(world, network, upstream, change):
    router = world.upstream("udp", addresses=["10.1.0.2"] if change == "split-vpn" else ["127.0.0.1"])
    proxy = world.proxy(upstream, router.entry(match_domains=["home.example"]))
    assert all(proxy.resolves(name) for name in [NAME, "nas.home.example"] * 2)
    assert router.count("nas.home.example") == 1
    network(*CHANGES.get(change, CHANGES["vpn"][:-1]))
    wait_until(lambda: proxy.resolves("nas.home.example") and router.count("nas.home.example") > 1)
    assert proxy.resolves(NAME) and upstream.count(NAME) == 1
