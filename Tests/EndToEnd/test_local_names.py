"""Local records and special-use names, which no upstream hears about."""

import ipaddress

from harness import expected_address, status, values


def outcome(proxy, name, kind="A"):
    """The records, or else the status of a reply that has the SOA that lets clients cache it."""
    reply = proxy.ask(name, kind)
    assert reply.answer or [records.rdtype for records in reply.authority] == [6]
    return values(reply) or status(reply)


def test_each_type_of_record(world):
    data = {"A": "192.168.1.5", "AAAA": "fd00::5", "TXT": '"a b" "c"', "MX": "10 mail.home.arpa.",
            "SRV": "0 5 5060 sip.home.arpa.", "PTR": "other.home.arpa."}
    proxy = world.proxy(records=[f"nas.home.arpa {kind} {value}" for kind, value in data.items()])
    for kind, value in data.items():
        assert outcome(proxy, "NAS.home.arpa", kind) == [value]
    assert outcome(proxy, "nas.home.arpa", "HTTPS") == outcome(proxy, "home.arpa") == "NOERROR"
    assert outcome(proxy, "x.nas.home.arpa") == "NXDOMAIN"
    for address in (data["A"], data["AAAA"]):
        assert outcome(proxy, ipaddress.ip_address(address).reverse_pointer, "PTR") == ["nas.home.arpa."]


def test_wildcards_and_aliases(world):
    proxy = world.proxy(blocking={"rules": ["ads.example"]}, records=[
        "nas.home.arpa 5 A 192.168.1.5", "*.dev.example CNAME nas.home.arpa", "db.dev.example A 192.168.1.6",
        "shop.home.arpa CNAME shop.example", "bad.home.arpa CNAME ads.example", "mine.ads.example A 192.168.1.7",
        "a.home.arpa CNAME b.home.arpa", "b.home.arpa CNAME a.home.arpa"])
    assert outcome(proxy, "a.b.dev.example") == ["nas.home.arpa.", "192.168.1.5"]
    assert proxy.ask("nas.home.arpa").answer[0].ttl == 5
    assert outcome(proxy, "db.dev.example") == ["192.168.1.6"] and proxy.resolves("dev.example")
    for _ in ("from the upstream", "from the cache"):
        assert outcome(proxy, "shop.home.arpa") == ["shop.example.", expected_address("shop.example")]
    assert proxy.blocks("bad.home.arpa") and outcome(proxy, "mine.ads.example") == ["192.168.1.7"]
    assert proxy.fails("a.home.arpa")


def test_special_use_names(world):
    upstream = world.upstream()
    proxy = world.proxy(upstream)
    absent = [f"secret.{zone}" for zone in (
        "local", "onion", "test", "invalid", "alt", "internal", "lan", "home.arpa", "10.in-addr.arpa",
        "31.172.in-addr.arpa", "64.100.in-addr.arpa", "d.f.ip6.arpa", "use-application-dns.net")]
    assert {outcome(proxy, name) for name in absent} == {"NXDOMAIN"}
    assert [outcome(proxy, "secret.localhost", kind) for kind in ("A", "AAAA", "MX")] == [
        ["127.0.0.1"], ["::1"], "NOERROR"]
    assert outcome(proxy, "secret.resolver.arpa", "SVCB") == "NOERROR"
    assert not [item for item in upstream.received if "secret" in item.name]
    assert all(map(proxy.resolves, ["example.com", "ipv4only.arpa", "32.172.in-addr.arpa", "mask.icloud.com"]))
    proxy.reload(blocking={"private_relay": True})
    assert outcome(proxy, "mask.icloud.com") == outcome(proxy, "mask-h2.icloud.com") == "NXDOMAIN"
