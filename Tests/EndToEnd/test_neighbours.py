"""One identity for a device, from the kernel's neighbour table and the router's names."""

import json
import signal
import socket
import time

import dns.message
import pytest

from harness import answer, question, scratch_network, status, values, wait_until

GAMES, ADS = "games.example", "ads.example"


def kids(*clients):
    return [{"name": "kids", "clients": list(clients), "rules": [GAMES]}]


def explain(proxy, client):
    return json.loads(proxy.output("explain", GAMES, "--client", client, "--json"))


def was_held_in_vain(proxy, source):
    """Such an answer may be wrong for the device, so it lasts a second at most."""
    return proxy.ask(GAMES, source=source).answer[0].ttl <= 1


@pytest.mark.parametrize("threads", [1, 2])
def test_the_first_query_from_each_new_address_gets_its_macs_group(lan, threads):
    child, parent = lan.device(2), lan.device(3)
    lan.proxy(groups=kids(child.mac), threads=threads)
    assert (child.blocked_on(GAMES), parent.blocked_on(GAMES)) == ([4, 6], [])
    for number in range(8):
        assert child.blocks(GAMES, source=child.take(f"fd09::a:{number}"))
        assert parent.ask(GAMES, source=parent.take(f"fd09::b:{number}")).answer[0].ttl > 1


def test_a_link_local_address_is_found_on_its_link(lan):
    child = lan.device(2)
    child.take("fe80::2")
    lan.proxy(groups=kids(child.mac))
    with scratch_network(child.namespace), socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as client:
        client.settimeout(5)
        client.sendto(question(GAMES).to_wire(), ("fe80::1", lan.port, 0, socket.if_nametoindex("eth0")))
        assert values(dns.message.from_wire(client.recv(512))) == ["0.0.0.0"]


def test_the_mac_beats_a_range_from_the_first_query(lan):
    child = lan.device(2)
    lan.proxy(devices=[{"name": "guests", "match": ["fd09::/64"]}, {"name": "tablet", "match": [child.mac]}],
              groups=kids("tablet"))
    assert child.blocks(GAMES, source=child.v6)


def test_an_address_that_never_resolves_is_answered_after_the_wait(lan):
    silent = lan.device(2)
    proxy = lan.proxy(groups=kids("02:00:00:00:00:99"))
    silent.ip("link set eth0 arp off")
    silent.skip_discovery()

    def answered():
        return proxy.metric("pinion_query_duration_seconds_count")

    with silent.open_socket() as client:
        client.send(question(GAMES).to_wire())
        wait_until(lambda: answered() == 1)
    assert proxy.metric("pinion_query_duration_seconds_bucket", le="1.0") == 0


def test_only_clients_on_a_link_with_mac_addresses_are_held(lan, network):
    far = lan.device(2)
    proxy = lan.proxy(groups=kids("02:00:00:00:00:99"), start=False)
    network("route add 10.9.0.77/32 via 10.9.0.2", "route add 10.8.0.0/24 via 10.9.0.2")
    far.ip("address add 10.9.0.77/32 dev lo", "address add 10.8.0.5/32 dev lo")
    proxy.start()
    assert not any(was_held_in_vain(far, source) for source in ("10.9.0.77", "10.8.0.5"))
    assert not any(was_held_in_vain(proxy, source) for source in ("127.0.0.5", "10.9.0.1"))


def test_a_network_that_comes_later_is_followed(lan, network):
    child = lan.device(2)
    lan.proxy(groups=kids(child.mac))
    network("route add fd10::/64 dev lan")
    addresses = (child.take(f"fd10::{number}") for number in range(1, 999))
    wait_until(lambda: child.blocks(GAMES, source=next(addresses)))


def test_entries_without_a_real_mac_are_ignored_and_lost_ones_forgotten(lan, network):
    mac = "02:00:00:00:00:07"
    network(*(f"neighbour add 10.9.0.{number} lladdr {mac} dev lan nud {state}"
              for number, state in [(7, "permanent"), (8, "stale"), (9, "noarp")]))
    proxy = lan.proxy(groups=kids(mac), start=False)

    def members():
        return [number for number in (7, 8, 9) if explain(proxy, f"10.9.0.{number}")["groups"]]

    assert members() == [7, 8]
    proxy.start()
    assert members() == [7, 8]
    network("neighbour delete 10.9.0.7 dev lan", "neighbour change 10.9.0.8 dev lan nud failed")
    wait_until(lambda: members() == [])


def test_events_that_the_kernel_drops_are_made_up_for(lan, network):
    mac = "02:00:00:00:00:07"
    proxy = lan.proxy(groups=kids(mac))
    proxy.process.send_signal(signal.SIGSTOP)
    network(f"neighbour add 10.9.0.7 lladdr {mac} dev lan",
            *(f"neighbour replace 10.9.0.9 lladdr 02:00:00:01:{n >> 8:02x}:{n & 255:02x} dev lan"
              for n in range(20000)),
            "neighbour delete 10.9.0.7 dev lan", f"neighbour add 10.9.0.8 lladdr {mac} dev lan")
    proxy.process.send_signal(signal.SIGCONT)
    wait_until(lambda: explain(proxy, "10.9.0.8")["groups"] == ["kids"])
    assert explain(proxy, "10.9.0.7")["groups"] == []


@pytest.mark.parametrize("log", ["memory", "off"])
def test_a_pause_and_a_manual_rule_cover_all_of_a_devices_addresses(lan, log):
    phone, other = lan.device(2), lan.device(3)
    proxy = lan.proxy(blocking={"rules": [ADS]}, query_log={"mode": log})
    assert phone.blocked_on(ADS) == [4, 6]
    proxy.output("pause", "5m", "--client", phone.v4)
    assert (phone.blocked_on(ADS), other.blocked_on(ADS)) == ([], [4, 6])
    proxy.output("resume")
    proxy.output("block", GAMES, "--client", phone.v6)
    assert (phone.blocked_on(GAMES), other.blocked_on(GAMES)) == ([4, 6], [])
    assert phone.blocks(GAMES, source=phone.take("fd09::a:1"))


def test_the_rate_limit_counts_all_of_a_devices_addresses_together(lan, network):
    phone, other = lan.device(2), lan.device(3)
    addresses = [phone.take(f"fd09::a:{number}") for number in range(20)]
    network(*(f"neighbour add {address} lladdr {phone.mac} dev lan" for address in addresses))
    lan.proxy(blocking={"rules": [ADS]}, limits={"client_rate": 2})
    assert "REFUSED" in [status(phone.ask(ADS, source=address)) for address in addresses]
    assert other.blocks(ADS)


def test_a_device_configured_by_its_ipv4_address_has_its_ipv6_twins(lan):
    child, parent = lan.device(2), lan.device(3)
    proxy = lan.proxy(devices=[{"name": "Emma's iPad", "match": [child.v4]}], groups=kids("Emma's iPad"))
    # It has never used its IPv4 address here.
    wait_until(lambda: child.blocks(GAMES, source=child.v6))
    assert child.blocks(GAMES, source=child.take("fd09::a:1")) and parent.blocked_on(GAMES) == []
    assert explain(proxy, child.v6)["device"] == "Emma's iPad"


def router(world, names):
    """A server for the LAN's reverse zone, and its entry in `upstreams`."""
    def script(query):
        name = names.get(query.question[0].name.labels[0].decode())
        return answer(query, f"@ 0 PTR {name}.") if name else answer(query, status="NXDOMAIN")
    server = world.upstream("udp", script=script)
    return server, server.entry(match_domains=["0.9.10.in-addr.arpa"])


def test_the_router_names_a_new_neighbour_before_anyone_reads_the_log(world, lan, network):
    child, names = lan.device(2), {"2": "tablet.lan"}
    public, (_, entry) = world.upstream(), router(world, names)
    proxy = lan.proxy(public, entry, blocking={"rules": [f"||{GAMES}^$client=tablet"]}, query_log={"mode": "off"})
    wait_until(lambda: child.blocked_on(GAMES) == [4, 6])
    proxy.reload()
    assert child.blocked_on(GAMES) == [4, 6] and not any("arpa" in query.name for query in public.received)
    names["2"] = "visitor.lan"
    network(f"neighbour replace {child.v4} lladdr 02:00:00:00:00:99 dev lan")
    wait_until(lambda: explain(proxy, child.v4)["device"] == "visitor.lan")


def test_no_other_upstream_is_asked_once_the_router_has_lost_its_zone(world, lan):
    child, newcomer = lan.device(2), lan.device(3)
    public, (_, entry) = world.upstream(), router(world, {"2": "tablet.lan"})
    proxy = lan.proxy(public, entry)
    child.ask(GAMES)
    wait_until(lambda: explain(proxy, child.v4)["device"] == "tablet.lan")
    proxy.reload(upstreams=[public])
    newcomer.ask(GAMES)
    assert explain(proxy, child.v4)["device"] is None and not any("arpa" in query.name for query in public.received)


def test_the_router_is_not_asked_while_clients_are_hidden(world, lan):
    child = lan.device(2)
    server, entry = router(world, {"2": "tablet.lan"})
    proxy = lan.proxy(world.upstream(), entry, groups=kids(child.mac), query_log={"privacy": "hide_clients"})
    assert child.blocked_on(GAMES) == [4, 6]
    proxy.output("log")
    time.sleep(0.3)
    assert not any(query.name.startswith("2.") for query in server.received)
    proxy.reload(query_log={"privacy": "full"})
    wait_until(lambda: explain(proxy, child.v6)["device"] == "tablet.lan")
