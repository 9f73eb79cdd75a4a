"""`pinion profile` and `pinion import`, checked with Python's plistlib and OpenSSL's CMS."""

import plistlib
import struct
import subprocess
import uuid

import pytest
import yaml
from cryptography.hazmat.primitives.serialization import Encoding

from harness import HOST

DNS = "com.apple.dnsSettings.managed"


@pytest.fixture
def listeners(world):
    return {"name": HOST, "certificate": world.leaf.chain_file, "key": world.leaf.key_file,
            "dot": ["127.0.0.1:853"], "doh": ["127.0.0.1:8443"]}


@pytest.fixture
def proxy(world, listeners):
    return world.proxy(encrypted=listeners, start=False)


def profile(proxy, *options):
    result = proxy.run("profile", *options, text=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


def dns_payload(proxy, *options):
    [payload] = plistlib.loads(profile(proxy, *options))["PayloadContent"]
    assert payload["PayloadType"] == DNS
    return payload


def test_each_protocol_names_the_listener(proxy):
    assert dns_payload(proxy)["DNSSettings"] == {"DNSProtocol": "HTTPS", "ServerURL": f"https://{HOST}:8443/dns-query"}
    assert dns_payload(proxy, "--protocol", "tls")["DNSSettings"] == {"DNSProtocol": "TLS", "ServerName": HOST}
    options = ["--device", "Kids-iPad", "--port", "443", "--address", "192.168.1.2", "--address", "fd00::2",
               "--match-domain", "*.Corp.example", "--match-domain", "home.arpa"]
    assert dns_payload(proxy, *options)["DNSSettings"] == {
        "DNSProtocol": "HTTPS", "ServerURL": f"https://{HOST}/dns-query/kids-ipad",
        "ServerAddresses": ["192.168.1.2", "fd00::2"], "SupplementalMatchDomains": ["corp.example", "home.arpa"]}


@pytest.mark.parametrize("option, listed, others", [("--include-wifi", "Connect", "Disconnect"),
                                                    ("--exclude-wifi", "Disconnect", "Connect")])
def test_wifi_networks(proxy, option, listed, others):
    assert dns_payload(proxy, option, "Café <1> & co", option, "Home")["OnDemandRules"] == [
        {"Action": listed, "InterfaceTypeMatch": "WiFi", "SSIDMatch": ["Café <1> & co", "Home"]}, {"Action": others}]


def test_a_later_profile_replaces_an_earlier_one(world, proxy):
    plain = plistlib.loads(profile(proxy))
    strict = plistlib.loads(profile(proxy, "--protocol", "tls", "--prohibit-removal", "--root", world.root.file))
    assert all(plain[key] == strict[key] for key in ("PayloadIdentifier", "PayloadUUID"))
    settings, root = strict["PayloadContent"]
    assert len({uuid.UUID(item["PayloadUUID"]) for item in (strict, settings, root)}) == 3
    assert strict["PayloadRemovalDisallowed"] and settings["ProhibitDisablement"]
    assert not plain["PayloadRemovalDisallowed"] and "ProhibitDisablement" not in plain["PayloadContent"][0]
    assert root["PayloadType"] == "com.apple.security.root"
    assert root["PayloadContent"] == world.root.x509.public_bytes(Encoding.DER)


def test_signing(world, proxy):
    signer = world.intermediate.issue("signer.example", key="rsa2048")
    for options in (["--sign"], ["--signer", signer.chain_file, "--signer-key", signer.key_file],
                    ["--signer", signer.pkcs12_file("secret"), "--password-file", world.file("password", "secret")]):
        verify = ["openssl", "cms", "-verify", "-binary", "-inform", "der", "-purpose", "any",
                  "-CAfile", world.root.file]
        assert subprocess.check_output(verify, input=profile(proxy, *options)) == profile(proxy)


def test_profiles_that_cannot_work_are_refused(world, listeners):
    odd_port = listeners | {"dot": ["127.0.0.1:8853"], "doh": []}
    for encrypted, options, cause in [
        (None, [], "encrypted"),
        (odd_port, [], "must be 853"),
        (odd_port, ["--protocol", "https"], "encrypted.doh"),
        (listeners, ["--protocol", "tls", "--device", "my.phone"], "part of a host name"),
        (listeners, ["--protocol", "quic"], "cannot name QUIC"),
        (listeners, ["--device", "a/b"], "letters, digits"),
        (listeners, ["--match-domain", "a..b"], "domain name"),
        (listeners, ["--include-wifi", "a", "--exclude-wifi", "b"], "every other network"),
        (listeners, ["--root", world.leaf.key_file], "holds no certificate"),
    ]:
        result = world.proxy(encrypted=encrypted, start=False).run("profile", *options)
        assert (result.returncode, result.stdout) == (2, "") and cause in result.stderr


def imported(world, *contents, options=()):
    """The upstreams, which must pass `check`, and the notes."""
    files = [world.file(f"input{index}", content) for index, content in enumerate(contents)]
    result = world.run("import", *files, *options)
    assert result.returncode == 0, result.stderr
    check = world.run("check", "--config", world.file("imported.yaml", result.stdout))
    assert check.returncode == 0, check.stderr
    return yaml.safe_load(result.stdout)["upstreams"], result.stderr


def document(*payloads, form=plistlib.FMT_XML):
    return plistlib.dumps({"PayloadType": "Configuration", "PayloadContent": list(payloads)}, fmt=form)


def settings(**keys):
    return {"PayloadType": DNS, "DNSSettings": keys}


@pytest.mark.parametrize("form", [plistlib.FMT_XML, plistlib.FMT_BINARY])
def test_import_carries_over_what_it_can_and_lists_the_rest(world, form):
    upstreams, notes = imported(world, document(
        settings(DNSProtocol="HTTPS", ServerURL="https://doh.example/q{?dns}", ServerAddresses=["192.0.2.1", "fd00::1"])
        | {"OnDemandRules": [{"Action": "Connect"}], "ProhibitDisablement": True, "PayloadCertificateUUID": "1"},
        settings(DNSProtocol="TLS", ServerName="dot.example", SupplementalMatchDomains=["*.corp.example"], Novel=1),
        {"PayloadType": "com.apple.wifi.managed\u202e", "Password": "hunter2", "Data": bytes(300)}, form=form))
    assert upstreams == [{"url": "https://doh.example/q", "addresses": ["192.0.2.1", "fd00::1"]},
                         {"url": "tls://dot.example", "match_domains": ["corp.example"]}]
    for key in ("OnDemandRules", "ProhibitDisablement", "PayloadCertificateUUID", "Novel", "com.apple.wifi.managed"):
        assert key in notes
    assert "hunter2" not in notes and "\u202e" not in notes


def test_a_signed_profile_with_a_root_leads_back_to_its_proxy(world, listeners):
    server = world.proxy(encrypted=listeners)
    content = profile(server, "--sign", "--root", world.root.file, "--address", "127.0.0.1")
    assert "--ca-file" in imported(world, content)[1]
    upstreams, notes = imported(world, content, options=["--ca-file", "roots.pem"])
    assert HOST in notes and "not carried over" not in notes
    assert world.proxy(*upstreams).resolves("a.example")
    result = world.run("import", "input0", "--ca-file", world.file("precious", "mine"))
    assert result.returncode == 2 and (world.folder / "precious").read_text() == "mine"


def test_pins_from_an_info_plist(world):
    def identities(*certificates):
        return [{"SPKI-SHA256-BASE64": certificate.pin.removeprefix("sha256/")} for certificate in certificates]

    info = plistlib.dumps({"NSAppTransportSecurity": {"NSPinnedDomains": {
        "corp.example": {"NSIncludesSubdomains": True, "NSPinnedLeafIdentities": identities(world.leaf),
                         "NSPinnedCAIdentities": identities(world.root, world.intermediate)},
        "shop.example": {"NSPinnedCAIdentities": identities(world.root)}}}})
    pins = {"pins": [world.root.pin, world.intermediate.pin], "leaf_pins": [world.leaf.pin]}
    servers = document(*(settings(DNSProtocol="TLS", ServerName=f"dns.{name}.example") for name in ("corp", "shop")))
    upstreams, notes = imported(world, servers, info)
    assert upstreams == [{"url": "tls://dns.corp.example"} | pins, {"url": "tls://dns.shop.example"}]
    assert "the pins of shop.example" in notes
    upstreams, notes = imported(world, info)
    assert upstreams[0] == {"url": "https://corp.example/dns-query"} | pins and "a guess" in notes


def doubling_arrays(levels):
    """A binary property list in which each array holds the next one twice."""
    objects = [bytes([0xA2, level + 1, level + 1]) for level in range(levels)] + [b"\x09"]
    table = bytes(8 + 3 * index for index in range(len(objects)))
    body = b"bplist00" + b"".join(objects)
    return body + table + struct.pack(">6xBBQQQ", 1, 1, len(objects), 0, len(body))


def test_files_that_are_not_profiles(world, proxy):
    signed, binary = profile(proxy, "--sign"), document(settings(), form=plistlib.FMT_BINARY)
    for content, cause in [
        (b"", "empty"),
        (b"upstreams: [quad9]", "or an Apple profile"),
        (profile(proxy)[:400], "not a property list"),
        (binary[:-9], "damaged"),
        (doubling_arrays(30), "no profile has"),
        (b"<plist>" + 9000 * b"<array>" + 9000 * b"</array>" + b"</plist>", "no profile has"),
        (signed.replace(b"dns-query", b"dns-quarz"), "signature does not fit"),
        (plistlib.dumps({"CFBundleName": "App"}), "neither DNS settings"),
        (document(settings(DNSProtocol="QUIC")), "neither HTTPS nor TLS"),
        (document(settings(DNSProtocol="HTTPS", ServerURL="http://a.example")), "https://"),
        (document(settings(DNSProtocol="TLS", ServerName="a.example", ServerAddresses=["b"])), "not an IP address"),
        (document(settings(DNSProtocol="TLS", ServerName="a.example", SupplementalMatchDomains=["a b"])), "domain"),
    ]:
        result = world.run("import", world.file("input", content))
        assert (result.returncode, result.stdout) == (2, "") and cause in result.stderr, (cause, result.stderr)
    assert world.run("import", "missing").returncode == 2
