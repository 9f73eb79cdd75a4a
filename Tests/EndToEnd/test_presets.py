"""The presets, the catalogue, and the remedy for a root that this host does not know yet."""

import ipaddress
import json

import pytest

from harness import answer, wait_until

# Each variant's host name, and the first of its addresses.
VARIANTS = {
    "quad9-unfiltered": ("dns10.quad9.net", "9.9.9.10"),
    "cloudflare-security": ("security.cloudflare-dns.com", "1.1.1.2"),
    "cloudflare-family": ("family.cloudflare-dns.com", "1.1.1.3"),
    "adguard-family": ("family.adguard-dns.com", "94.140.14.15"),
    "adguard-unfiltered": ("unfiltered.adguard-dns.com", "94.140.14.140"),
}
PRESETS = ["quad9", "cloudflare", "google", "adguard", "nextdns:abc123", *VARIANTS]


def settings_of(world, *presets):
    result = world.proxy(*presets, start=False).run("check", "--json")
    return json.loads(result.stdout)["settings"]["upstreams"]


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_has_two_addresses_in_each_family(world, preset):
    [upstream] = settings_of(world, preset)
    assert sorted(ipaddress.ip_address(address).version for address in upstream["addresses"]) == [4, 4, 6, 6]


def test_no_two_presets_share_an_address(world):
    # The address can decide what a provider filters, whatever name the client asks for.
    addresses = [address for upstream in settings_of(world, *PRESETS) for address in upstream["addresses"]]
    assert len(set(addresses)) == 4 * len(PRESETS)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_has_its_own_server_and_its_providers_pins(world, variant):
    host, address = VARIANTS[variant]
    provider, doh, dot = settings_of(world, variant.split("-")[0], variant, f"{variant}-dot")
    assert (doh["name"], doh["url"]) == (variant, f"https://{host}/dns-query")
    assert (dot["name"], dot["url"]) == (f"{variant}-dot", f"tls://{host}")
    for upstream in (doh, dot):
        assert upstream["addresses"][0] == address
        assert upstream["pins"] and upstream["pins"] == provider["pins"]
        assert upstream["pins_expire"] == provider["pins_expire"]


def test_the_quic_forms_differ_only_in_their_url(world):
    urls = {"quad9-doq": "quic://dns.quad9.net", "quad9-h3": "h3://dns.quad9.net/dns-query",
            "adguard-family-doq": "quic://family.adguard-dns.com", "cloudflare-h3": "h3://cloudflare-dns.com/dns-query",
            "google-h3": "h3://dns.google/dns-query", "nextdns-doq:abc123": "quic://abc123.dns.nextdns.io",
            "nextdns-h3:abc123": "h3://dns.nextdns.io/abc123"}
    for (preset, url), upstream in zip(urls.items(), settings_of(world, *urls), strict=True):
        [doh] = settings_of(world, preset.replace("-doq", "").replace("-h3", ""))
        assert upstream == doh | {"name": preset.split(":")[0], "url": url}


def test_the_api_offers_and_takes_the_forms_that_exist(world):
    proxy = world.proxy()
    offered = {preset["name"] for preset in proxy.api("catalogue").json()["presets"]}
    assert {"quad9", "quad9-dot", "quad9-doq", "quad9-h3", "google-h3"} <= offered and "google-doq" not in offered
    for url, status in [("quad9-doq", 200), ("nextdns-h3:abc123", 200), ("quic://doq.example", 400)]:
        assert proxy.api("settings/upstreams/mine", "PUT", {"url": url}).status == status


@pytest.mark.parametrize("text, hint", [
    ("cloudflare-doq", "use cloudflare-h3"),
    ("cloudflare-famly", 'Did you mean "cloudflare-family"?'),
    ("google-family", "neither a preset nor a URL"),
    ("adguard-family:abc123", "neither a preset nor a URL"),
])
def test_a_variant_that_does_not_exist_is_an_error(world, text, hint):
    result = world.run("check", "--upstream", text)
    assert result.returncode == 2 and hint in result.stderr


@pytest.mark.parametrize("url, name", [
    ("tls://phone-abc123.dns.nextdns.io", "***.dns.nextdns.io"),
    ("tls://45.90.28.0#abc123.dns1.nextdns.io", "***.dns1.nextdns.io"),
    ("https://abc123.dns.nextdns.io", "***.dns.nextdns.io"),
    ("h3://abc123.dns.nextdns.io/Laptop", "***.dns.nextdns.io"),
    ("https://dns.nextdns.io/abc123", "dns.nextdns.io"),
    ("https://anycast.dns.nextdns.io/abc123", "anycast.dns.nextdns.io"),
])
def test_an_upstream_is_called_by_its_host_without_a_nextdns_profile(world, url, name):
    assert [upstream["name"] for upstream in settings_of(world, url)] == [name]


@pytest.mark.parametrize("text", ["abc123.dns.nextdns.io", "nextdns-tls:abc123", "tls://abc123.dns.nextdns.io/x",
                                  "http://abc123.dns.nextdns.io"])
def test_a_nextdns_profile_stays_out_of_configuration_errors(world, text):
    result = world.run("check", "--upstream", text)
    assert result.returncode == 2 and "nextdns" in result.stderr and "abc123" not in result.stderr


def test_a_nextdns_profile_stays_out_of_the_log_the_metrics_and_the_status(world):
    server = world.upstream(certificate=world.intermediate.issue("abc123.dns.nextdns.io"))
    proxy = world.proxy(server.entry(name=None))
    assert proxy.resolves("shop.example")
    wait_until(lambda: proxy.api("queries").json()["queries"])
    for text in proxy.http("/metrics").text, proxy.api("status").text, proxy.api("queries").text:
        assert "***.dns.nextdns.io" in text and "abc123" not in text
    assert "abc123" not in proxy.log


@pytest.mark.parametrize("fault", ["wrong host", "no address", "no tunnel"])
def test_a_nextdns_profile_stays_out_of_failures_and_doctor(world, fault):
    server = world.upstream("dot")
    entry = server.entry(name=None, url=f"tls://abc123.dns.nextdns.io:{server.port}")
    if fault != "wrong host":
        del entry["addresses"]
    if fault == "no tunnel":
        entry["proxy"] = world.file_server().url("")
    bootstrap = world.upstream("udp", script=lambda query: answer(query, status="NXDOMAIN"))
    proxy = world.proxy(entry, bootstrap=[bootstrap.entry()])
    assert not proxy.resolves("shop.example")
    wait_until(lambda: proxy.log.count("***.dns.nextdns.io") >= 2)
    doctor = proxy.run("doctor")
    assert doctor.returncode == 1 and "***.dns.nextdns.io" in doctor.stdout
    assert "abc123" not in proxy.log + proxy.api("status").text + doctor.stdout + proxy.run("doctor", "--json").stdout


def test_the_catalogue_has_lists_for_families_with_their_publishers_terms(world):
    catalogue = json.loads(world.run("lists", "catalogue", "--json").stdout)["lists"]
    entries = {entry["name"]: entry for entry in catalogue}
    assert len(entries) == len(catalogue) == len({entry["url"] for entry in catalogue})
    for name in ("hagezi-adult", "oisd-adult", "hagezi-gambling", "hagezi-doh", "hagezi-bypass"):
        assert name.split("-")[0] in entries[name]["home"] and entries[name]["terms"]


@pytest.mark.parametrize("name", ["hagezi-light", "hagezi-pro"])
def test_a_mirror_has_the_same_file_on_another_host(world, name):
    catalogue = json.loads(world.run("lists", "catalogue", "--json").stdout)["lists"]
    urls = {entry["name"]: entry["url"] for entry in catalogue}
    assert "github" not in urls[f"{name}-mirror"]
    assert urls[f"{name}-mirror"].split("/")[-2:] == urls[name].split("/")[-2:]


def test_an_unknown_issuer_suggests_newer_roots_unless_ca_file_replaces_them(world):
    command = ["pins", world.upstream().url, "--address", "127.0.0.1"]
    assert "update the ca-certificates package" in world.run(*command).stderr
    private = world.run(*command, "--ca-file", world.authority().file).stderr
    assert "ca_file" in private and "ca-certificates" not in private
