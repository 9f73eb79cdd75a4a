"""Match domains choose the group of upstreams for a name."""

import pytest

from harness import status


@pytest.mark.parametrize("spelling", ["office.example", ".office.example", "*.office.example", "Office.EXAMPLE."])
def test_a_match_domain_covers_whole_labels_at_and_below_it(world, spelling):
    general, office = world.upstream(), world.upstream()
    proxy = world.proxy(general, office.entry(match_domains=[spelling]))
    inside = ["office.example", "a.b.OFFICE.example"]
    outside = ["backoffice.example", "office.example.com", "example", r"a\.office.example"]
    assert all(map(proxy.resolves, inside + outside))
    assert [(office.count(name), general.count(name)) for name in inside] == [(1, 0)] * len(inside)
    assert [(office.count(name), general.count(name)) for name in outside] == [(0, 1)] * len(outside)


def test_the_longest_match_wins_whatever_the_order(world):
    lab, general, office = world.upstream("tcp"), world.upstream("doh"), world.upstream("dot")
    proxy = world.proxy(lab.entry(match_domains=["dev.office.example"]), general.entry(match_domains=[""]),
                        office.entry(match_domains=["office.example", "vpn.dev.office.example"]))
    for name, chosen in [("a.dev.office.example", lab), ("a.vpn.dev.office.example", office), ("a.example", general)]:
        assert proxy.resolves(name)
        assert [upstream for upstream in world.upstreams if upstream.count(name)] == [chosen]


def test_a_group_fails_over_within_itself_and_never_beyond(world):
    general, first, second = world.upstream(), world.upstream(), world.upstream()
    proxy = world.proxy(general, first.entry(match_domains=["office.example"]),
                        second.entry(match_domains=["*.office.example"]), timeout="1s")
    first.stop()
    assert proxy.resolves("wiki.office.example")
    second.stop()
    assert proxy.fails("payroll.office.example")
    assert not [item for item in general.received if "office" in item.name]


def test_a_name_without_a_group_is_refused(world):
    upstream = world.upstream()
    proxy = world.proxy(upstream.entry(match_domains=["office.example"]))
    assert status(proxy.ask("shop.example")) == "REFUSED" and upstream.count("shop.example") == 0


def test_a_match_domain_overrides_special_use_names(world):
    general, cluster = world.upstream(), world.upstream("udp")
    proxy = world.proxy(general, cluster.entry(match_domains=["cluster.local", "10.in-addr.arpa"]))
    assert proxy.resolves("db.default.svc.cluster.local")
    assert status(proxy.ask("4.3.2.10.in-addr.arpa", "PTR")) == "NOERROR" and cluster.count("4.3.2.10.in-addr.arpa")
    assert status(proxy.ask("printer.local")) == status(proxy.ask("1.1.168.192.in-addr.arpa", "PTR")) == "NXDOMAIN"
    assert general.count("printer.local") == general.count("1.1.168.192.in-addr.arpa") == 0
