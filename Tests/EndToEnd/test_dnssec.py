"""DNSSEC validation as a user meets it. The forgeries are in the unit tests and test_dnssec_differential.py."""

import json

import dns.edns
import dns.flags
import dns.message
import dns.rcode
import pytest
import yaml
from dns.rdatatype import DNSKEY, NSEC, RRSIG, A

from dnssec_support import ALGORITHMS, DAY, Hierarchy, Zone, ask, drop, rewrite, verdict
from harness import error_codes, error_text, question, status, values, wait_until

WWW, CONTENT = "www.shop.example", ["www A 192.0.2.1", "other A 192.0.2.2"]
DS = "DS 12345 13 2 " + "AB" * 32
RETIRED = ". DS 19036 8 2 " + "AB" * 32


@pytest.fixture
def zones():
    return Hierarchy(Zone("."), Zone("example"), Zone("shop.example", CONTENT), Zone("plain.example", CONTENT, 0))


def validating(world, zones, *others, dnssec=None, **settings):
    section = {"validate": True, "trust_anchors": [zones["."].anchor]} | (dnssec or {})
    return world.proxy(world.upstream(script=zones), *others, dnssec=section, **settings)


def forge(zones, name, address="203.0.113.66"):
    zones.tampers.append(
        lambda reply: rewrite(reply, lambda item: (str(item.name), item.rdtype) == (f"{name}.", A), address=address))


def shift_times(zones, days):
    """Signs the root's keys as they would look to a host whose clock is so many days behind."""
    def tamper(reply):
        if reply.question[0].rdtype == DNSKEY and str(reply.question[0].name) == ".":
            reply.answer[1] = zones["."].entry_key.sign(reply.answer[0], (days - 1) * DAY, (days + 1) * DAY)

    zones.tampers.append(tamper)


def test_each_algorithm_tells_true_data_from_changed(world):
    zones = Hierarchy(Zone("."), *(Zone(f"number{number}", CONTENT, number) for number in ALGORITHMS))
    proxy = validating(world, zones)
    for number in ALGORITHMS:
        forge(zones, f"other.number{number}")
        assert [verdict(ask(proxy, f"{label}.number{number}")) for label in ("www", "other")] == ["secure", "bogus"]


def test_each_client_gets_what_it_asks_for(world, zones):
    proxy = validating(world, zones, records=["nas.shop.example CNAME www.shop.example"])
    forge(zones, "other.shop.example")
    rd, ad, cd = dns.flags.RD, dns.flags.AD, dns.flags.CD
    assert [proxy.ask(question(WWW, flags=rd | flag)).flags & ad for flag in (0, ad)] == [0, ad]
    assert [item.rdtype for item in proxy.ask("nothing.shop.example").authority] == [dns.rdatatype.SOA]
    assert {NSEC, RRSIG} < {item.rdtype for item in ask(proxy, "nothing.shop.example").authority}
    assert values(proxy.ask(question("other.shop.example", flags=rd | cd))) == ["203.0.113.66"]
    assert proxy.fails("other.shop.example")
    assert verdict(ask(proxy, "nas.shop.example")) == "insecure"


def test_a_failure_names_its_zone_and_cause_everywhere(world, zones):
    proxy = validating(world, zones)
    forge(zones, WWW)
    cause = "shop.example: a signature does not match the records"
    assert [verdict(ask(proxy, name)) for name in ("other.shop.example", "www.plain.example", WWW)] == [
        "secure", "insecure", "bogus"]
    for result in ("secure", "insecure", "bogus"):
        assert proxy.metric("pinion_dnssec_answers_total", result=result) == 1
    row = proxy.api("queries").json()["queries"][0]
    assert [row[key] for key in ("result", "cause", "rule", "alias", "list")] == ["failed", "dnssec", cause, None, None]
    assert f"extended error 6 (DNSSEC bogus): {cause}" in proxy.run("query", WWW).stdout
    assert cause in proxy.run("explain", WWW).stdout and cause in proxy.run("log").stdout
    proxy.reload(query_log={"privacy": "hide_names"})
    assert cause in error_text(proxy.ask(WWW)) and "shop" not in proxy.api("queries").text


def test_an_upstreams_own_failure_without_text_is_explained(world):
    def script(query):
        reply = dns.message.make_response(query, recursion_available=True)
        reply.use_edns(0, options=[dns.edns.EDEOption(dns.edns.EDECode.SIGNATURE_EXPIRED)])
        reply.set_rcode(dns.rcode.SERVFAIL)
        return reply

    proxy = world.proxy(world.upstream(script=script))
    assert "the upstream reports extended error 7" in proxy.run("explain", WWW).stdout


def test_the_dashboard_says_why_a_name_failed(world, zones, browser):
    proxy = validating(world, zones)
    forge(zones, WWW)
    assert proxy.fails(WWW)
    browser.sign_in(proxy)
    browser.press("nav a", "Queries")
    browser.see("#query-rows", "shop.example: a signature does not match the records")
    assert browser.fits()


def test_an_upstreams_filter_is_named_and_not_bypassed(world, zones):
    def block(reply):
        if str(reply.question[0].name) == f"{WWW}.":
            drop(reply, lambda _: True)
            reply.set_rcode(dns.rcode.NXDOMAIN)
            reply.flags &= ~dns.flags.RA

    zones.tampers.append(block)
    proxy = validating(world, zones)
    reply = proxy.ask(WWW)
    assert (status(reply), error_codes(reply)) == ("SERVFAIL", [6, 17]) and "upstream blocked" in error_text(reply)
    assert proxy.api("queries").json()["queries"][0]["cause"] == "upstream_filter"


def test_the_cache_keeps_only_what_was_validated_under_the_settings_in_force(world, zones):
    proxy = validating(world, zones, dnssec={"validate": False})
    upstream = world.upstreams[0]
    forge(zones, "other.shop.example")
    assert verdict(ask(proxy, "other.shop.example")) == "insecure"
    assert proxy.stop() == 0
    proxy.configure(dnssec={"validate": True})
    proxy.start()
    assert [verdict(ask(proxy, name)) for name in ("other.shop.example", WWW)] == ["bogus", "secure"]
    proxy.restart()
    assert verdict(ask(proxy, WWW)) == "secure" and upstream.count(WWW) == 1
    proxy.reload(dnssec={"insecure_domains": ["shop.example"]})
    assert [verdict(ask(proxy, name)) for name in ("other.shop.example", WWW)] == ["insecure", "insecure"]
    proxy.reload(dnssec={"insecure_domains": None, "trust_anchors": None})
    assert verdict(ask(proxy, WWW)) == "bogus"


def test_a_host_with_a_wrong_clock_can_find_its_time_servers(world):
    zones = Hierarchy(Zone("."), Zone("org", CONTENT), Zone("ntp.org", ["0.debian.pool A 192.0.2.123"], 0))
    shift_times(zones, 400)
    proxy = validating(world, zones)
    assert error_codes(proxy.ask("www.org")) == [8]
    assert values(proxy.ask("0.debian.pool.ntp.org")) == ["192.0.2.123"]
    problem, = proxy.api("status").json()["problems"]
    assert problem["kind"] == "dnssec_failing" and "clock" in problem["message"]
    zones.tampers.clear()
    wait_until(lambda: verdict(ask(proxy, "www.org")) == "secure")
    assert proxy.api("status").json()["problems"] == []


def test_the_doctor_tells_the_causes_apart(world):
    root = Zone(".")
    scripts = {name: Hierarchy(root) for name in ("fine", "wrong_clock", "signatures_stripped", "forged")}
    scripts["wrong_anchor"] = Hierarchy(Zone("."))
    shift_times(scripts["wrong_clock"], -400)
    scripts["signatures_stripped"].tampers.append(lambda reply: drop(reply, lambda item: item.rdtype == RRSIG))
    scripts["forged"].tampers.append(
        lambda reply: rewrite(reply, lambda item: item.rdtype == dns.rdatatype.SOA, serial=2))
    proxy = world.proxy(*(world.upstream(name=name, script=script) for name, script in scripts.items()), start=False,
                        dnssec={"validate": True, "trust_anchors": [root.anchor]})
    result = proxy.run("doctor", "--json")
    found = {check["upstream"]: (check["problem"] or {"kind": "fine"})["kind"]
             for check in json.loads(result.stdout)["dnssec"]}
    assert result.returncode == 1 and found == {name: name for name in scripts}


@pytest.mark.parametrize("line, cause", [
    (". DS 12345 13 2 ABCD", "should in 32"), (". A 192.0.2.1", "not a trust anchor"),
    (". DS 1 100 2 " + "AB" * 32, "can be used")])
def test_a_malformed_anchor_is_a_configuration_error(world, line, cause):
    result = world.proxy(start=False, dnssec={"trust_anchors": [line]}).run("check")
    assert result.returncode == 2 and cause in result.stderr and "trust_anchors" in result.stderr


@pytest.mark.parametrize("line, warning", [(RETIRED, "lacks the root's newest key"), (f"corp. {DS}", "no anchor for")])
def test_anchors_that_leave_out_the_root_get_a_warning(world, line, warning):
    result = world.proxy(start=False, dnssec={"validate": True, "trust_anchors": [line]}).run("check")
    assert result.returncode == 0 and warning in result.stdout + result.stderr


@pytest.mark.parametrize("name, text, anchors", [
    ("config.yml", f"upstreams: {{groups: {{default: [127.0.0.1]}}}}\n"
     f"dnssec: {{validate: true, trustAnchors: [. {DS}]}}", [f". {DS}"]),
    ("stubby.yml", "upstream_recursive_servers: [{address_data: 127.0.0.1}]\ndnssec: GETDNS_EXTENSION_TRUE\n"
     "dnssec_trust_anchors: /etc/stubby/root.key", [f". {DS}"]),
    ("AdGuardHome.yaml", "schema_version: 28\ndns: {upstream_dns: [127.0.0.1], enable_dnssec: true}", []),
    ("pihole.toml", '[dns]\nupstreams = ["127.0.0.1#5335"]\ndnssec = true\n[misc]\n'
     f'dnsmasq_lines = ["trust-anchor=corp.example,12345,13,2,{"ab" * 32}"]', [". DS 20326", ". DS 38696", "corp."]),
    ("config.yml", f"upstreams: {{groups: {{default: [127.0.0.1]}}}}\n"
     f"dnssec: {{validate: true, trustAnchors: [{RETIRED}]}}", []),
    ("config.yml", f"upstreams: {{groups: {{default: [127.0.0.1]}}}}\n"
     f"dnssec: {{validate: true, trustAnchors: [{RETIRED}, corp. {DS}]}}", [". DS 20326", ". DS 38696", "corp."]),
], ids=["blocky", "stubby", "adguard", "pihole", "retired key", "retired key and another"])
def test_importers_carry_the_switch_and_the_anchors_over(world, name, text, anchors):
    world.file("root.key", f"; the root\n. 3600 IN {DS}\n")
    section = yaml.safe_load(world.run("import", world.file(name, text)).stdout)["dnssec"]
    found = section.get("trust_anchors", [])
    assert section["validate"] is True and len(found) == len(anchors) and all(map(str.startswith, found, anchors))
