"""`pinion import` of other DNS servers' files, judged by how the result answers."""

import base64
import tarfile
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from harness import HOST, status, values
from import_support import ALLOW, ALLOW_REGEX, DENY, DENY_REGEX, gravity, tables, tarred, version5_export, zipped
from proxy_support import EXIT, ForwardProxy

SAMPLES = Path(__file__).parent / "data/peers"
NAMES = ["ads", "games", "exact", "chat"]
HOUSE = tables(
    ["Default", "Children"],
    adlist=[({"address": "https://lists.example/ads"}, [0]), ({"address": "https://lists.example/games"}, [1]),
            ({"address": "https://lists.example/chat", "enabled": 0}, [0])],
    domainlist=[({"type": DENY, "domain": "exact.example"}, [0]), ({"type": DENY, "domain": "chat.example"}, [1]),
                ({"type": DENY, "domain": "not a name"}, [0]), ({"type": DENY_REGEX, "domain": "(unclosed"}, [0]),
                ({"type": DENY_REGEX, "domain": r"(\.|^)tree\.example$"}, [0]),
                ({"type": DENY_REGEX, "domain": r"^post\.;querytype=!A;reply=REFUSED"}, [0]),
                ({"type": ALLOW, "domain": "a.tree.example"}, [0]),
                ({"type": ALLOW_REGEX, "domain": "^b[0-9]"}, [0, 1])],
    client=[({"ip": "127.0.0.20", "comment": "Tablet: “Tom's”, red"}, [0, 1]), ({"ip": "127.0.0.21"}, [1]),
            ({"ip": "127.0.0.22"}, []), ({"ip": "127.0.1.0/24"}, [1]), ({"ip": "127.0.1.5"}, [0]),
            ({"ip": ":eth0"}, [1])])


def sample(name):
    return (SAMPLES / name).read_bytes()


def version6(content=HOUSE):
    return {"etc/pihole/pihole.toml": sample("pihole/pihole.toml"), "etc/pihole/gravity.db": gravity(content)}


def version5():
    return version5_export(HOUSE) | {
        "setupVars.conf": sample("pihole/setupVars.conf"), "custom.list": b"10.1.0.4 cellar.example\n",
        "dnsmasq.d/01-pihole.conf": b"server=203.0.113.1\n",
        "dnsmasq.d/mine.conf": b"cname=photos.example,cellar.example\naddress=/lab.example/10.1.0.7\n"
                               b"address=/never.example/#\nlocal=/kept.example/\n"}


def imported(world, source):
    result = world.run("import", world.file("input", source) if isinstance(source, bytes) else source)
    assert result.returncode == 0, result.stderr
    assert "hunter2" not in result.stdout + result.stderr
    checked = world.run("check", "--config", world.file("result/pinion.yaml", result.stdout))
    assert checked.returncode == 0, checked.stderr
    return SimpleNamespace(text=result.stdout, notes=result.stderr, settings=yaml.safe_load(result.stdout))


def serve(world, result):
    """Runs the result, with a local server for its lists and an unsigned one in place of its upstreams."""
    lists = world.file_server({f"/{name}": f"{name}.example\n" for name in NAMES})
    settings = yaml.safe_load(result.text.replace("https://lists.example", lists.url("")))
    proxy = world.proxy(**{key: settings[key] for key in settings.keys() - {"listen", "upstreams", "dnssec"}})
    assert proxy.run("lists", "update").returncode == 0
    return proxy


def blocked(proxy, source="127.0.0.1", names=NAMES):
    return [name for name in names if proxy.blocks(f"{name}.example", source=source)]


def refusal(world, content):
    result = world.run("import", world.file("input", content))
    assert (result.returncode, result.stdout) == (2, "")
    return result.stderr


@pytest.fixture(params=["version 5", "version 6", "folder"])
def pihole(request, world):
    if request.param != "folder":
        return imported(world, tarred(version5()) if request.param == "version 5" else zipped(version6()))
    for name, content in version6().items():
        world.file(name, content)
    return imported(world, world.folder / "etc/pihole")


def test_pihole_answers_as_it_did(world, pihole):
    proxy = serve(world, pihole)
    sources = ["127.0.0.1", "127.0.0.20", "127.0.0.21", "127.0.0.22", "127.0.1.4", "127.0.1.5"]
    assert [blocked(proxy, source) for source in sources] == [
        ["ads", "exact"], NAMES, ["games", "chat"], [], ["games", "chat"], ["ads", "exact"]]
    assert blocked(proxy, names=["a.ads", "a.exact", "tree", "a.tree", "z.a.tree", "b1.tree"]) == ["tree", "z.a.tree"]
    assert proxy.resolves("post.example") and status(proxy.ask("post.example", "MX")) == "REFUSED"
    assert values(proxy.ask("photos.example")) == ["cellar.example.", "10.1.0.4"]
    assert values(proxy.ask("a.lab.example")) == ["10.1.0.7"]
    for source in sources:  # dnsmasq's lines know no groups.
        assert proxy.blocks("a.never.example", source=source)
        assert status(proxy.ask("a.kept.example", source=source)) == "NXDOMAIN"


def test_pihole_upstreams_and_notes(pihole):
    assert pihole.settings["upstreams"] == [
        "quad9-unfiltered", "cloudflare-family", "udp://127.0.0.1:5335",
        {"url": "udp://10.1.0.1", "match_domains": ["house.example", "0.1.10.in-addr.arpa", "1.1.10.in-addr.arpa"]}]
    for subject in ["127.0.0.1:5335", "not a name", "(unclosed", ":eth0", "pinion password"]:
        assert subject in pihole.notes
    assert pihole.settings["dnssec"] == {"validate": True}
    assert pihole.notes.splitlines()[-1].startswith("WARNING: Pi-hole is your DHCP server")
    assert "DHCP" in pihole.text.splitlines()[1] and "enabled: false" in pihole.text


def test_a_setting_that_pinion_has_never_heard_of_is_named(world):
    notes = imported(world, zipped(version6())).notes
    assert "dns.somethingNew" in notes and "blockTTL" not in notes


def test_more_groups_than_can_be_additive_still_add_up(world):
    many = tables([f"G{n}" for n in range(70)],
                  domainlist=[({"type": DENY, "domain": f"n{n}.example"}, [n]) for n in range(70)],
                  client=[({"ip": f"127.0.2.{n}"}, [1, n]) for n in range(2, 70)])
    proxy, names = serve(world, imported(world, gravity(many))), ["n0", "n1", "n5", "n69"]
    assert [blocked(proxy, f"127.0.2.{n}", names) for n in (5, 69, 99)] == [["n1", "n5"], ["n1", "n69"], ["n0"]]


def test_a_result_beyond_pinions_limits_is_refused(world):
    def lists(count):
        return gravity(tables(["A", "B"], client=[({"ip": "127.0.0.2"}, [0, 1])],
                              adlist=[({"address": f"https://lists.example/{n}"}, [n % 2]) for n in range(count)]))

    imported(world, lists(500))
    assert "500 different lists" in refusal(world, lists(501))
    shared = tables(map(str, range(1001)), adlist=[({"address": "file:///long.txt"}, list(range(1001)))])
    names = "".join(f"n{n}.example\n" for n in range(1000)).encode()
    assert "too many entries" in refusal(world, zipped(version6(shared) | {"etc/pihole/long.txt": names}))


def test_a_list_that_no_enabled_group_has_is_kept_as_disabled(world):
    content = tables(["Default", "Retired"], adlist=[({"address": "https://lists.example/ads"}, []),
                                                     ({"address": "https://lists.example/games"}, [1])])
    content["group"][1]["enabled"] = 0
    lists = imported(world, gravity(content)).settings["blocking"]["lists"]
    assert [entry["enabled"] for entry in lists] == [False, False]


def test_a_generated_column_is_never_run(world):
    failing = "ALTER TABLE client ADD COLUMN note AS (abs(-9223372036854775807 - (id > 0)))"
    assert "127.0.0.21" in imported(world, gravity(HOUSE, failing)).text


def pihole_toml(world, settings="", lines=()):
    text = f"[dns]\nupstreams = ['9.9.9.9']\n{settings}\n[misc]\ndnsmasq_lines = {list(lines)}"
    return imported(world, text.encode())


def test_dnsmasqs_longest_domain_wins(world):
    result = pihole_toml(world, lines=[
        "address=/ads.example/#", "server=/ok.ads.example/#", "local=/kept.example/",
        "server=/ok.kept.example/10.1.0.1", "address=/lab.example/10.1.0.7", "server=/ok.lab.example/#",
        "edns-packet-max=1232"])
    assert "dnsmasq" not in result.notes
    proxy = serve(world, result)
    assert proxy.blocks("a.ads.example") and status(proxy.ask("a.kept.example")) == "NXDOMAIN"
    assert values(proxy.ask("a.lab.example")) == ["10.1.0.7"]
    assert all(proxy.resolves(f"a.ok.{name}.example") for name in ("ads", "kept", "lab"))
    proxy = serve(world, pihole_toml(world, lines=["address=/#/", "server=/school.example/#"]))
    assert status(proxy.ask("shop.example")) == "NXDOMAIN" and proxy.resolves("www.school.example")


def test_piholes_domain_hides_public_names_only_if_it_did(world):
    assert [pihole_toml(world, settings).settings.get("local_domain") for settings in [
        "domain = 'house.example'", "domain = 'house.example'\ndomainNeeded = true", "domain = 'attic'",
        "domain = {name = 'house.example', local = false}\ndomainNeeded = true",
    ]] == [None, "house.example", "attic", None]


def test_piholes_oldest_conditional_forwarding(world):
    keys = {"": "true", "_IP": "10.1.0.1", "_DOMAIN": "attic", "_REVERSE": "1.10.in-addr.arpa"}
    text = "PIHOLE_DNS_1=9.9.9.9\n" + "".join(f"CONDITIONAL_FORWARDING{key}={value}\n" for key, value in keys.items())
    assert imported(world, text.encode()).settings["upstreams"] == [
        "quad9", {"url": "udp://10.1.0.1", "match_domains": ["attic", "1.10.in-addr.arpa"]}]


def test_what_needs_attention_is_named_without_secrets(world):
    for text, note in [
        ("[dns]\nupstreams = ['9.9.9.9']\nlisteningMode = 'BIND'", "one interface"),
        ("[dns]\nupstreams = ['9.9.9.9']\n[dhcp]\nactive = true\nhosts = ['a']", "reservations"),
        ("server_names = ['google']\nlisten_addresses = []", "127.0.2.1"),
        ("server_names = ['google']\nlisten_addresses = ['198.51.100.1:53']", "allow_clients"),
        ("server_names = ['google']\nproxy = 'https://me:hunter2@127.0.0.1'", "WARNING: proxy is not"),
        ("server_names = ['google']\nproxy = 'me:hunter2@127.0.0.1:9050'", "WARNING: proxy is not"),
        ("server_names = ['google']\nproxy = 'socks5://10.0.0.1'\nhttp_proxy = 'http://10.0.0.2'", "WARNING: http_pr"),
        ("server_names = ['google']\n[anonymized_dns]\nroutes = [{via = ['a']}]", "WARNING: anonymized_dns"),
        ("schema_version: 34\ndns: {port: 53}\nhttp_proxy: 'http://me:hunter2@10.0.0.2'", "only for downloads"),
        ("schema_version: 34\ndns: {port: 53}\nhttp: {doh: {insecure_enabled: true}}", "doh_plain"),
        ("schema_version: 34\ndns: {upstream_dns: ['https://me:hunter2@doh.example/']}", "@doh.example"),
        ("schema_version: 34\ndns: {port: 53}\nfilters: [{enabled: true, url: 'me:hunter2@a.example'}]", "@a.example"),
        ("schema_version: 34\ndns: {upstream_dns: ['https://me:1/hunter2@doh.example/']}", "@doh.example"),
        ("schema_version: 34\ndns: {port: 53}\nfilters: [{url: 'https://me:1/hunter2@a.example'}]", "@a.example"),
    ]:
        assert note in imported(world, text.encode()).notes


def test_no_note_shows_a_nextdns_profile(world):
    servers = ["quic://abc123.dns.nextdns.io", "h3://dns.nextdns.io/abc123", "doq://abc123.dns.nextdns.io",
               "h2://dns.nextdns.io/abc123"]
    notes = imported(world, yaml.dump({"schema_version": 29, "dns": {"upstream_dns": servers}}).encode()).notes
    assert "doq://***.dns.nextdns.io" in notes and "h2://dns.nextdns.io/***" in notes and "abc123" not in notes


@pytest.mark.parametrize("value", ['"paralel"', '"off"', "0", '["parallel"]'])
def test_a_garbled_choice_is_named(world, value):
    for text, keys in [
        ("schema_version: 29\ndns:\n  upstream_mode: %\n  blocking_mode: %", ["upstream_mode", "blocking_mode"]),
        ("upstreams:\n  groups: {default: [9.9.9.9]}\n  strategy: %\nlog: {level: %, format: %}\nqueryLog: {type: %}",
         ["upstreams.strategy", "log.level", "log.format", "queryLog.type"]),
        ("server_names = ['google']\nlb_strategy = %", ["lb_strategy"]),
        ("[dns]\nupstreams = ['9.9.9.9']\nlisteningMode = %", ["listeningMode"]),
        ("upstream_recursive_servers: [{address_data: 9.9.9.9}]\ntls_authentication: %\ntls_min_version: %",
         ["tls_authentication", "tls_min_version"]),
    ]:
        notes = imported(world, text.replace("%", value).encode()).notes
        assert [key for key in keys if notes.count(f"{key}: ") != 1] == []


def asked(world, result, servers, questions):
    """Runs the result with its own upstreams. Returns which server got each question, a name and its source."""
    proxy = world.proxy(**{key: value for key, value in result.settings.items() if key != "listen"})
    assert [name for name, source in questions if not proxy.resolves(name, source=source)] == []
    return [" ".join(key for key, server in servers.items() if server.count(name)) for name, _ in questions], proxy


def test_adguard_homes_clients_keep_their_upstreams(world):
    servers = {key: world.upstream("udp") for key in ("general", "family", "office")}
    general, family, office = (server.url for server in servers.values())
    result = imported(world, yaml.dump({
        "schema_version": 29, "user_rules": ["ads.example"],
        "dns": {"upstream_dns": [general, f"[/shop.example/]{office}", "[/www.shop.example/]#"]},
        "clients": {"persistent": [
            {"name": "Children", "ids": ["127.0.1.0/24"], "upstreams": ["# Filtered", family]},
            {"name": "Parent", "ids": ["127.0.1.5"], "upstreams": ["# None"]},
            {"name": "Tablet", "ids": ["127.0.0.20"], "upstreams": [family]},
            {"name": "Work", "ids": ["127.0.0.30"],
             "upstreams": [f"[/corp.example/]{office}", "[/www.corp.example/]#"]},
            {"name": "Broken", "ids": ["127.0.0.40"], "upstreams": ["gopher://a.example"]}]}}).encode())
    assert [group["clients"] for group in result.settings["groups"]] == [["Children", "Tablet"], ["Work"]]
    assert list(result.settings["upstreams"][-1]) == ["url", "match_domains", "when", "otherwise"]
    assert 'WARNING: "Broken" gets the general upstreams' in result.notes and "match_domains" in result.notes
    expected = {
        ("a.example", "127.0.0.1"): "general", ("b.example", "127.0.1.4"): "family",
        ("c.example", "127.0.1.5"): "general", ("d.example", "127.0.0.20"): "family",
        ("e.example", "127.0.0.30"): "general", ("a.corp.example", "127.0.0.30"): "office",
        ("www.corp.example", "127.0.0.30"): "general", ("b.corp.example", "127.0.0.1"): "general",
        ("a.shop.example", "127.0.0.20"): "office", ("www.shop.example", "127.0.0.20"): "family"}
    got, proxy = asked(world, result, servers, expected)
    assert got == list(expected.values()) and proxy.blocks("ads.example", source="127.0.0.20")


def test_blockys_narrowest_upstream_group_applies(world):
    keys = ["default", "127.0.0.0/16", "127.0.1.0/24", "laptop", "127.0.1.5"]
    servers = {key: world.upstream("udp") for key in keys}
    result = imported(world, yaml.dump({
        "upstreams": {"groups": {key: [f"127.0.0.1:{server.port}"] for key, server in servers.items()}},
        "clientLookup": {"clients": {"laptop": ["127.0.1.5", "127.0.1.6"]}},
        "blocking": {"denylists": {"ads": ["ads.example\n"]}, "clientGroupsBlock": {"default": ["ads"]}},
    }, sort_keys=False).encode())
    sources = ["127.1.0.1", "127.0.2.1", "127.0.1.4", "127.0.1.6", "127.0.1.5"]
    got, proxy = asked(world, result, servers, [(f"n{n}.example", source) for n, source in enumerate(sources)])
    assert got == keys and all(proxy.blocks("ads.example", source=source) for source in sources)


def test_clients_beyond_the_limit_on_groups_get_a_warning(world):
    groups = {"default": ["9.9.9.9"]} | {f"10.0.0.{n}": ["1.1.1.3"] for n in range(1, 66)}
    result = imported(world, yaml.dump({"upstreams": {"groups": groups}}, sort_keys=False).encode())
    assert len(result.settings["groups"]) == 64 and 'WARNING: "10.0.0.65" gets the general' in result.notes


def test_adguard_homes_patterns_and_draft_ports(world):
    config = {"schema_version": 29, "user_rules": ["-ads-"],
              "dns": {"upstream_dns": ["quic://doq.example:784", "quic://dns.adguard.com:784"],
                      "blocked_hosts": ["||shop.example^$dnstype=MX"]}}
    result = imported(world, yaml.dump(config).encode())
    assert result.settings["upstreams"] == ["quic://doq.example:784", "adguard-doq"]
    proxy = serve(world, result)
    assert proxy.blocks("my-ads-1.example") and proxy.resolves("shop.example")
    assert status(proxy.ask("shop.example", "MX")) == "REFUSED"


def test_adguard_home(world):
    result = imported(world, SAMPLES / "AdGuardHome.yaml")
    assert result.settings["upstreams"] == [
        "nextdns-doq:abc123", "h3://doh.example/ask",
        {"url": "nextdns-doq:abc123", "match_domains": ["www.office.example"]},
        {"url": "h3://doh.example/ask", "match_domains": ["www.office.example"]},
        {"url": "udp://10.2.0.1:5353", "match_domains": ["office.example"]},
        {"url": "tcp://10.2.0.2", "match_domains": ["office.example"]}]
    assert [group.get("schedule") for group in result.settings["groups"]] == [
        None, "mon-tue 00:00-16:00 18:30-24:00; wed-sat", None]
    assert "#   certificate: /srv/chain.pem" in result.text and "cache" not in result.settings
    for subject in ["dns.ipset", "ctag", "nothing_known", "password of a list"]:
        assert subject in result.notes
    proxy = serve(world, result)
    assert [blocked(proxy, source) for source in ("127.0.0.1", "127.0.1.4", "127.0.1.5")] == [
        ["ads", "exact"], [], ["ads", "exact"]]
    assert blocked(proxy, names=["a.exact", "below", "a.below", "tagged"]) == ["a.below"]
    assert proxy.blocks("x.com", source="127.0.1.4") and proxy.resolves("x.com", source="127.0.0.30")
    assert values(proxy.ask("lamp.example")) == ["10.1.0.8"] and values(proxy.ask("shop.example", "AAAA")) == []
    assert values(proxy.ask("a.lab.example")) == ["10.1.0.7"] and proxy.resolves("lab.example")


def test_adguard_home_pauses_the_general_services_on_their_schedule(world):
    def blocks(days):
        schedule = {day: {"start": "0s", "end": "24h"} for day in days}
        config = {"schema_version": 24, "dns": {"blocked_services": {"ids": ["twitter"], "schedule": schedule}}}
        return serve(world, imported(world, yaml.dump(config).encode())).blocks("x.com")

    assert blocks(["mon", "wed", "fri"]) != blocks(["tue", "thu", "sat", "sun"])


def test_blocky(world):
    result = imported(world, SAMPLES / "config.yml")
    assert result.settings["upstreams"] == [{"url": "tls://dot.example:8853", "addresses": ["10.3.0.1"]}, "cloudflare"]
    assert result.settings["strategy"] == "ordered" and "laptop*" in result.notes and "redis" in result.notes
    proxy = serve(world, result)
    assert [blocked(proxy, source) for source in ("127.0.0.1", "127.0.1.4", "127.0.1.5", "127.0.0.40")] == [
        ["ads", "exact"], ["games"], ["ads", "games", "exact"], NAMES]
    assert proxy.resolves("www.school.example", source="127.0.0.40") and proxy.blocks("hosts.example")
    assert values(proxy.ask("lab.example")) == values(proxy.ask("a.lab.example")) == ["10.1.0.7"]


def test_blockys_empty_and_zero_values(world):
    result = imported(world, yaml.dump({
        "upstream": {"default": ["https://doh.example/ask"]},
        "bootstrapDns": [{"upstream": "tcp-tls:dot.example", "ips": ["10.3.0.1"]}],
        "blocking": {"blackLists": {"ads": ["https://lists.example/ads"]}, "refreshPeriod": 0, "maxErrorsPerFile": 5,
                     "clientGroupsBlock": {"default": ["ads"], "127.0.0.2": [], "127.0.0.3": ["none"]}},
        "redis": {"connectionAttempts": 3}, "log": {"privacy": True}, "queryLog": {"type": "console"}}).encode())
    assert result.notes == "" and "refresh" not in result.settings["blocking"]
    assert [group["clients"] for group in result.settings["groups"]] == [["127.0.0.3"]]
    assert result.settings["bootstrap"] == [{"url": "tls://dot.example", "addresses": ["10.3.0.1"]}]
    assert result.settings["query_log"]["privacy"] == "hide_names"


def test_dnscrypt_proxy(world):
    result = imported(world, SAMPLES / "dnscrypt-proxy/dnscrypt-proxy.toml")
    assert result.settings["upstreams"] == ["quad9"] and result.settings["blocking"]["addresses"] == ["198.51.0.0/16"]
    assert result.settings["groups"][1]["schedule"] == "fri 00:00-06:30 22:00-24:00"
    assert all(subject in result.notes for subject in ["somewhere-else", "missing.txt", "proxy"])
    proxy = serve(world, result)
    names = ["tree", "a.tree", "exact", "promo", "mypokerroom", "cdn1", "a.video"]
    assert blocked(proxy, names=names + ["a.exact", "a.promo", "cdn12", "fairpoker"]) == names
    assert values(proxy.ask("a.lab.example")) == ["10.1.0.7"] and values(proxy.ask("box7.example")) == ["10.1.0.6"]


@pytest.mark.parametrize(("key", "scheme"), [("proxy", "socks5"), ("http_proxy", "http")])
def test_dnscrypt_proxys_queries_still_go_through_its_proxy(world, key, scheme):
    upstream, tunnel = world.upstream("doh"), ForwardProxy(world, scheme).start(password="hunter2")
    url = tunnel.url.replace("://", "://me:hunter2@")
    result = imported(world, f"server_names = ['google']\n{key} = '{url}'".encode())
    assert "proxy_password_file" in result.notes
    assert world.proxy(upstream, proxy=result.settings["proxy"]).fails("a.example") and not upstream.connections
    login = {"proxy_username": "me", "proxy_password_file": world.file("password", "hunter2")}
    assert world.proxy(upstream, proxy=result.settings["proxy"], **login).resolves("a.example")
    assert {connection.source for connection in upstream.connections} == {EXIT}


def test_a_proxy_and_the_networks_resolver_are_written_in_the_manuals_order(world):
    world.file("forwarding.txt", "lan $DHCP\nhome.arpa $DHCP\n. $DHCP\n")
    result = imported(world, b"server_names = ['google']\nforwarding_rules = 'forwarding.txt'\ncache = false\n"
                             b"proxy = 'socks5://tor.lan:9050'\nbootstrap_resolvers = ['10.1.0.1:53']")
    assert list(result.settings) == ["upstreams", "bootstrap", "proxy", "cache", "blocking"]
    assert result.settings["upstreams"] == ["google", {"url": "network", "match_domains": ["lan", "home.arpa"]}]
    assert len(result.notes.splitlines()) == 1 and "forwarding every name" in result.notes


def test_an_archive_never_leads_to_this_hosts_files(world):
    names = world.file("names.txt", "private.example\n")
    config = f"server_names = ['google']\n[blocked_names]\nblocked_names_file = '{names}'\n".encode()
    assert "private.example" in imported(world, config).text
    result = imported(world, zipped({"dnscrypt-proxy.toml": config}))
    assert "private.example" not in result.text and "names.txt" in result.notes


@pytest.mark.parametrize("save", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-16")])
def test_the_result_reads_as_a_person_would_write_it(world, save):
    result = imported(world, save(sample("stubby.yml").decode()))
    assert result.notes == ""
    assert result.text == """\
# Imported from stubby.

listen: [127.0.0.1:8053, "[::1]:8053"]

upstreams:
  - cloudflare-security-dot
  - url: tls://dot.example
    addresses: [198.51.100.1, "2001:db8::1"]

strategy: spread

blocking:
  lists: []
"""


def test_a_filtering_address_is_not_replaced_by_the_plain_preset(world):
    def upstreams(address, **more):
        server = {"address_data": address, "tls_auth_name": "cloudflare-dns.com", **more}
        return imported(world, yaml.dump({"upstream_recursive_servers": [server]}).encode()).settings["upstreams"]

    assert upstreams("1.1.1.3") == [{"url": "tls://cloudflare-dns.com", "addresses": ["1.1.1.3"]}]
    assert upstreams("1.1.1.1", tls_min_version="GETDNS_TLS1_3") == [
        {"url": "cloudflare-dot", "min_tls_version": "1.3"}]


def test_stubbys_pins_decide(world):
    upstream = world.upstream()

    def resolves(certificate):
        pinset = [{"digest": "sha256", "value": certificate.pin.removeprefix("sha256/")}]
        server = {"address_data": "127.0.0.1", "tls_port": upstream.port, "tls_auth_name": HOST,
                  "tls_pubkey_pinset": pinset}
        [entry] = imported(world, yaml.dump({"upstream_recursive_servers": [server]}).encode()).settings["upstreams"]
        return world.proxy(entry | {"ca_file": upstream.entry()["ca_file"]}).resolves("shop.example")

    assert resolves(world.intermediate) and not resolves(world.authority())


def stamp(kind, *fields):
    content = bytes([kind]) + bytes(8) + b"".join(bytes([len(field)]) + field for field in fields)
    return "sdns://" + base64.urlsafe_b64encode(content).decode().rstrip("=")


def test_a_stamp_stands_for_a_url_and_its_hash_for_no_pin(world, upstream, transport):
    fields = [f"127.0.0.1:{upstream.port}".encode(), bytes(32), HOST.encode()]
    url = stamp(3, *fields) if transport == "dot" else stamp(2, *fields, b"/dns-query")
    assert world.proxy({"url": url, "ca_file": upstream.entry()["ca_file"]}).resolves("shop.example")
    assert "cannot become pins" in imported(world, f"[static.mine]\nstamp = '{url}'\n".encode()).notes


def test_a_doq_stamp_stays_quic_unless_there_is_a_proxy(world):
    server = f"[static.mine]\nstamp = '{stamp(4, b'192.0.2.1', b'', b'doq.example:8853')}'\n"
    direct = imported(world, server.encode())
    assert direct.settings["upstreams"] == [{"url": "quic://doq.example:8853", "addresses": ["192.0.2.1"]}]
    proxied = imported(world, f"proxy = 'socks5://127.0.0.1:9050'\n{server}".encode())
    assert proxied.settings["upstreams"] == [{"url": "tls://doq.example", "addresses": ["192.0.2.1"]}]
    assert proxied.settings["proxy"] == "socks5://127.0.0.1:9050" and "cannot go through a proxy" in proxied.notes


def test_check_warns_of_a_stamps_hashes_until_there_are_pins(world):
    def warns(hashes, **more):
        config = {"upstreams": [{"url": stamp(3, b"192.0.2.1", hashes, b"dot.example"), **more}]}
        result = world.run("check", "--config", world.file("stamp.yaml", yaml.dump(config)))
        assert result.returncode == 0, result.stderr
        return "do not become pins" in result.stderr

    assert warns(bytes(32)) and not warns(b"") and not warns(bytes(32), pins=[world.intermediate.pin])


def test_a_stamp_that_cannot_be_used_says_why(world):
    for url, cause in [(stamp(1, b"192.0.2.1", bytes(32), b"2.dnscrypt-cert.example"), "DNSCrypt"),
                       (stamp(5, b"a.example", b"/"), "Oblivious"), (stamp(2, b"192.0.2.1"), "damaged"),
                       ("sdns://", "damaged")]:
        result = world.run("check", "--upstream", url)
        assert result.returncode == 2 and cause in result.stderr


@pytest.mark.parametrize("layout", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_tar_may_have_long_paths(world, layout):
    files = {f"{'backup' * 20}/{name}": content for name, content in version6().items()}
    assert "=exact.example" in imported(world, tarred(files, layout)).text


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_a_bad_archive_is_refused(world, pack):
    whole = pack(version6())
    assert "damaged" in refusal(world, whole[:len(whole) // 2])
    assert "leads out" in refusal(world, pack(version6() | {"a/../../b": b""}))
    assert "leads out" in refusal(world, pack(version6() | {"/b": b""}))
    assert "64 MiB" in refusal(world, pack(version6() | {"a": bytes(33 << 20), "b": bytes(33 << 20)}))
    assert "stubby.yml" in refusal(world, pack({"a": b"a"}))


def test_the_dashboard_offers_only_what_it_takes(world):
    proxy = world.proxy()
    for content in (b"upstreams: [quad9]\n", zipped({"a": b"a"})):
        route = "imports/" + proxy.api(f"imports?size={len(content)}", "POST").json()["id"]
        proxy.http(f"/api/v1/{route}?offset=0", "PUT", content, {"Authorization": f"Bearer {proxy.token}"})
        shown = proxy.api(f"{route}/preview", "POST").text
        assert "stubby.yml" in shown and "Apple" not in shown and "folder" not in shown
        assert "Apple" in refusal(world, content) and "folder" in refusal(world, content)


def test_a_bad_file_is_refused_with_its_cause(world):
    endless = "DROP TABLE client; CREATE VIEW client AS WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id FROM n) "
    for content, cause in [
        (b"", "empty"), (b"upstreams: [quad9]\n", "AdGuardHome.yaml"), (bytes(range(256)), "AdGuardHome.yaml"),
        (b"[dns]\nport = \n", "line 2"), (b"[dns]\n[[[\n", "TOML"), (b"[dns]\n" + b"a." * 99999 + b"a = 1", "dots"),
        (b"schema_version: 29\ndns:\n\tport: 53\n", "input:3"), (gravity(HOUSE)[:5000], "gravity.db"),
        (gravity(HOUSE, endless + "SELECT * FROM n"), "gravity.db"),
    ]:
        assert cause in refusal(world, content)
