"""Upstreams that apply only on an interface, behind a gateway or to a group."""

import json
import os
import threading
import time

import pytest

from harness import Response, concurrently, error_codes, question, wait_until
from network_support import ROUTER, Capture, Site, gets, giving, run_beside, with_own_files

WIKI, WWW = "wiki.corp.example", "www.example.net"
ON_VPN = {"match_domains": ["corp.example"], "when": {"interface": "tun*"}}
LEARNING = {"url": "network", "match_domains": ["learned"], "when": {"interface": "tun*"}}
FAMILY = "192.0.2.99"


def upstream_status(proxy, name):
    return next(item for item in proxy.api("status").json()["upstreams"] if item["name"] == name)


@pytest.mark.parametrize("transport", ["udp", "dot", "doh", "doq"])
def test_no_company_name_leaves_while_the_vpn_is_down(world, network, transport):
    """The hotel's router has the address of the company's resolver, and gets all other names in clear text."""
    hotel, vpn = Site(world, 1, "wlan0").join(default_route=True), Site(world, 2, "tun0", transport)
    capture = Capture(world, "wlan0")
    proxy = world.proxy(hotel.resolver, vpn.resolver.entry(**ON_VPN), timeout="1s",
                        records=["alias.example CNAME target.corp.example"])
    refusal = proxy.ask(WIKI)
    assert error_codes(refusal) == [22] and proxy.fails("alias.example")
    assert proxy.run("doctor").stdout and proxy.run("explain", WIKI).returncode == 0
    assert "outside its VPN" in proxy.run("pins", f"tls://{WIKI}").stderr

    stop = threading.Event()

    def keep_asking():
        """So that queries are in flight, and arrive before pinion has heard, each time the tunnel goes."""
        for number in range(1 << 20):
            sender.send(question(f"host{number}.corp.example").to_wire())
            if stop.wait(0.01):
                return

    sender, asker = world.enter_context(proxy.open_socket()), threading.Thread(target=keep_asking)
    asker.start()
    try:
        for _ in range(2):
            vpn.join()
            wait_until(lambda: gets(proxy, WIKI, vpn.address))
            vpn.leave()
            wait_until(lambda: proxy.fails(WIKI))
    finally:
        stop.set()
        asker.join()
    assert proxy.restart().fails(WIKI), "nor does the saved cache have it"
    proxy.reload(timeout="2s")
    assert proxy.api("portal", "POST", {"duration": "1m", "resolver": ROUTER}).status == 200
    assert proxy.fails(WIKI) and gets(proxy, "visible.example", hotel.address)

    packets = capture.take()
    assert any(b"\x07visible" in packet for packet in packets), "the capture works"
    assert not any(b"\x04corp" in packet for packet in packets) and not hotel.resolver.connections


def test_further_connections_to_a_doh_server_stay_on_the_interface(world, network):
    """Over HTTP/1.1 libcurl opens one for each query in flight, and here the best route is the hotel's."""
    hotel, vpn = Site(world, 1, "wlan0").join(), Site(world, 2, "tun0", "doh1").join()
    network(f"route add {ROUTER}/32 dev wlan0")
    vpn.resolver.script = lambda query: Response(giving(vpn.address)(query), delay=0.2)
    proxy = world.proxy(world.upstream(), vpn.resolver.entry(**ON_VPN))
    assert gets(proxy, WIKI, vpn.address)
    assert all(concurrently(lambda name: gets(proxy, name, vpn.address), [f"host{n}.corp.example" for n in range(4)]))
    assert len(vpn.resolver.connections) > 1 and not hotel.resolver.connections


def test_status_and_explain_say_which_routes_are_in_force_and_why(world, network):
    vpn = Site(world, 2, "tun0")
    proxy = world.proxy(world.upstream(name="public"), vpn.resolver.entry(name="corp", **ON_VPN))
    absent = "corp: no interface tun* is up with an address"
    assert proxy.api("status").json()["routes"][1] == {
        "domains": ["corp.example"], "domain_count": 1, "group": None, "state": "fails", "upstreams": [],
        "reason": absent}
    assert absent in proxy.run("status").stdout
    assert "not tested: no interface tun* is up" in proxy.run("doctor").stdout
    report = json.loads(proxy.run("doctor", "--json").stdout)
    assert report["ok"] and [f"{item['name']}: {item['reason']}" for item in report["not_in_force"]] == [absent]
    for offline in [], ["--offline"]:
        text = proxy.run("explain", WIKI, *offline).stdout
        assert "failed" in text and absent in text
    vpn.join()
    wait_until(lambda: upstream_status(proxy, "corp")["interface"] == "tun0")
    for offline in [], ["--offline"]:
        report = json.loads(proxy.run("explain", WIKI, "--json", *offline).stdout)
        assert report["conditions"] == [{"upstream": "corp", "used": True, "reason": "tun0 is up"}]


def test_a_gateway_is_known_by_its_mac_from_the_first_query(world, network):
    home, cafe = Site(world, 1, "wlan0").join(default_route=True), Site(world, 2, "wlan0")
    proxy = world.proxy(world.upstream(), home.resolver.entry(when={"gateway": home.mac}))
    assert gets(proxy, WWW, home.address)
    home.leave()
    cafe.join(default_route=True)
    wait_until(lambda: cafe.mac in upstream_status(proxy, home.resolver.name)["reason"])
    assert proxy.resolves(WWW) and not cafe.resolver.received
    cafe.leave()
    home.join(default_route=True)
    wait_until(lambda: gets(proxy, WWW, home.address))


def test_a_reload_that_adds_a_condition_applies_it_at_once(world, network):
    vpn = Site(world, 2, "tun0").join()
    public = world.upstream()
    proxy = world.proxy(public)
    proxy.reload(upstreams=[public, vpn.resolver.entry(**ON_VPN)])
    assert gets(proxy, WIKI, vpn.address) and public.count(WIKI) == 0


def test_a_flapping_interface_causes_few_connections(world, network):
    Site(world, 1, "wlan0").join()
    public = world.upstream()
    proxy = world.proxy(public)
    started = time.monotonic()
    for number in range(80):
        network(f"route {'delete' if number % 2 else 'add'} default via {ROUTER}")
        assert proxy.resolves(f"host{number}.example")
        time.sleep(0.05)
    assert len(public.connections) <= 10 + (time.monotonic() - started) / 0.75


def test_a_macs_group_has_its_own_upstream_from_the_first_query(world, lan):
    tablet, phone = lan.device(11), lan.device(12)
    family = world.upstream(script=lambda query: Response(giving(FAMILY)(query), delay=0.1))
    proxy = lan.proxy(world.upstream(), family.entry(when={"group": "kids"}),
                      groups=[{"name": "kids", "clients": [tablet.mac]}])
    assert gets(tablet, WWW, FAMILY) and phone.resolves(WWW) and gets(tablet, WWW, FAMILY, source=tablet.v6)
    assert all(concurrently(lambda ask: ask(), [lambda: gets(tablet, WIKI, FAMILY), lambda: proxy.resolves(WIKI)] * 4))
    proxy.restart()
    assert phone.resolves(WWW) and gets(tablet, WWW, FAMILY) and family.count(WWW) == 1


MANAGERS = {
    "networkd": ("systemd/netif/links/{index}", "DNS={dns}\nDOMAINS=\nROUTE_DOMAINS={domains}\n"),
    "NetworkManager": ("NetworkManager/devices/{index}",
                       "[dhcp4]\ndhcp4.domain_name_servers={dns}\ndhcp4.domain_search={domains}\n"),
    "resolvconf": ("resolvconf/interface/tun0.openvpn", "nameserver {dns}\nsearch {domains}\n"),
}


def record(world, manager, vpn, domains, dns=ROUTER):
    path, text = MANAGERS[manager]
    return world.file("run/" + path.format(index=vpn.index), text.format(dns=dns, domains=domains))


@pytest.mark.parametrize("manager", MANAGERS)
def test_a_vpns_domains_are_learned_and_stay_private_when_it_has_gone(world, network, manager):
    public, vpn = world.upstream(), Site(world, 2, "tun0")
    proxy = world.proxy(public, LEARNING, wrapper=with_own_files(world))
    vpn.join()
    wait_until(lambda: "no resolver" in upstream_status(proxy, "network")["reason"])
    file = record(world, manager, vpn, "corp.example . net co.uk")
    wait_until(lambda: upstream_status(proxy, "network")["learned_domains"] == ["corp.example"])
    assert gets(proxy, WIKI, vpn.address) and proxy.resolves(WWW) and proxy.resolves("bank.co.uk")
    assert 'does not get "co.uk": it is a public suffix' in proxy.run("status").stdout
    file.unlink()
    wait_until(lambda: proxy.fails(WIKI))
    vpn.leave()
    assert proxy.restart().fails(WIKI) and public.count(WIKI) == 0


@pytest.mark.parametrize("content", ['{"version": 1, "interfaces": {"tun*": ["co', '{"version": 2}', " " * (5 << 20)],
                         ids=["cut off", "newer", "oversized"])
def test_unreadable_learned_domains_are_reported_and_learned_again(world, network, content):
    public, vpn = world.upstream(), Site(world, 2, "tun0")
    proxy = world.proxy(public, LEARNING, wrapper=with_own_files(world))
    (proxy.state_dir / "learned-domains.json").write_text(content)
    assert proxy.restart().resolves(WWW) and "learned-domains.json" in proxy.log
    record(world, "resolvconf", vpn.join(), "corp.example")
    wait_until(lambda: upstream_status(proxy, "network")["learned_domains"])
    vpn.leave()
    assert proxy.restart().fails(WIKI)
    proxy.reload(upstreams=[public, LEARNING | {"when": {"interface": "tun0"}}])
    assert proxy.fails(WIKI) and public.count(WIKI) == 0


@pytest.mark.skipif(not os.path.exists("/usr/bin/busctl"), reason="there is no busctl to stand in for")
@pytest.mark.parametrize("ending, learned", [("", ["corp.example"]), ("trap '' TERM; sleep 600", [])])
def test_only_the_systems_busctl_is_run_and_only_until_its_time_is_up(world, network, ending, learned):
    reply = {"data": [{"Domains": {"data": [[Site(world, 2, "tun0").join().index, "corp.example", True]]}}]}
    world.file("busctl", f"#!/bin/sh\necho '{json.dumps(reply)}'\n{ending}\n").chmod(0o755)
    world.file("planted/timeout", "#!/bin/sh\nexit 1\n").chmod(0o755)
    world.file("run/systemd/resolve/resolv.conf", "")
    stand_in = ["sh", "-c", 'mount -n --bind "$0/busctl" /usr/bin/busctl && PATH="$0/planted:$PATH" exec "$@"']
    proxy = world.proxy(world.upstream(), LEARNING, wrapper=[*with_own_files(world), *stand_in, world.folder])
    assert upstream_status(proxy, "network")["learned_domains"] == learned


def test_an_ordinary_network_teaches_no_domain(world, network):
    hotel, wrapper = Site(world, 1, "wlan0").join(default_route=True), with_own_files(world)
    record(world, "networkd", hotel, "bank.example")
    proxy = world.proxy(world.upstream(), LEARNING | {"when": {"interface": "*0"}}, wrapper=wrapper)
    assert proxy.resolves("www.bank.example") and not hotel.resolver.received
    assert "wlan0 is not a VPN's interface" in proxy.run("status").stdout


def test_the_networks_resolver_is_never_pinion_itself(world, network):
    home = Site(world, 1, "wlan0").join()
    wrapper = with_own_files(world)
    world.file("etc/resolv.conf", "nameserver 10.60.0.2\n")
    proxy = world.proxy(world.upstream(), {"url": "network", "match_domains": ["lan"]}, listen=["0.0.0.0:53"],
                        wrapper=wrapper)
    assert error_codes(proxy.ask("nas.lan")) == [22] and not upstream_status(proxy, "network")["in_force"]
    world.file("etc/resolv.conf", f"nameserver 10.60.0.2\nnameserver {ROUTER}\n")
    wait_until(lambda: gets(proxy, "nas.lan", home.address))


def test_a_route_through_this_hosts_own_address_names_no_resolver(world, network):
    Site(world, 2, "tun0").join()
    network("route add default via 10.60.0.2 dev tun0")
    proxy = world.proxy(world.upstream(), {"url": "network", **ON_VPN}, wrapper=with_own_files(world))
    assert upstream_status(proxy, "network")["reason"] == "tun0 has handed out no resolver"


def test_system_use_names_the_line_for_a_vpn_and_status_notices_a_takeover(world, network):
    public, wrapper = world.upstream(), with_own_files(world)
    record(world, "resolvconf", Site(world, 2, "tun0").join(), "corp.example")
    world.file("etc/resolv.conf", f"nameserver {ROUTER}\nsearch corp.example\n")
    proxy = world.proxy(public, listen=["127.0.0.1:53"], wrapper=wrapper)
    assert "taken" not in run_beside(proxy, "status").stdout
    advice = run_beside(proxy, "system", "use").stdout
    assert advice.count("Warning") == 1
    assert '- {url: network, match_domains: [learned], when: {interface: "tun0"}}' in advice
    proxy.reload(upstreams=[public, LEARNING])
    assert "Warning" not in run_beside(proxy, "system", "use").stdout
    assert "taken" not in run_beside(proxy, "status").stdout
    world.file("etc/resolv.conf", f"nameserver {ROUTER}\n")
    problems = json.loads(run_beside(proxy, "status", "--json").stdout)["problems"]
    assert [problem["kind"] for problem in problems] == ["resolver_taken"] and ROUTER in problems[0]["message"]


def test_edits_may_give_a_group_a_preset_but_nothing_unverified(world):
    proxy = world.proxy(groups=[{"name": "kids", "clients": ["127.0.0.9"]}])
    kids = {"when": {"group": "kids"}}
    assert proxy.api("settings/upstreams/family", "PUT", {"url": "adguard-family", **kids}).status == 200
    assert proxy.api("settings/upstreams").json()["entries"][1]["value"] == {"url": "adguard-family", **kids}
    for entry in [{"url": "udp://127.0.0.2", **kids}, {"url": "tls://127.0.0.2", **kids}, LEARNING,
                  {"url": "network", "match_domains": ["bank.example"]},
                  {"url": "quad9", "addresses": ["127.0.0.2"], **kids}]:
        assert proxy.api("settings/upstreams/other", "PUT", entry).status == 400, entry
    assert proxy.api("settings/groups/kids", "DELETE").status == 400
