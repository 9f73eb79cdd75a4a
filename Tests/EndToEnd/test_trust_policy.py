"""Every rule of the TLS policy, accepted and refused, over DoT, DoH, DoQ and HTTP/3."""

import subprocess
from datetime import date, timedelta
from functools import partial

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from harness import HOST, QUIC_TRANSPORTS, wait_until
from trust_support import (ACCEPTED, EVERY_TRANSPORT, EVERY_TRANSPORT_AND_VERSION, TransparencyLog, assert_verdicts,
                           log_list, send_stamps_in_handshake, spare_pin, was_resumed, with_embedded_stamps)

TLS12 = ("1.2", "1.2")
MUST_STAPLE = [(x509.TLSFeature([x509.TLSFeatureType.status_request]), False)]

PERMISSIVE_OPENSSL = """openssl_conf = init
[init]
ssl_conf = ssl
[ssl]
system_default = anything
[anything]
MinProtocol = TLSv1
MaxProtocol = TLSv1.2
CipherString = ALL:@SECLEVEL=0
"""


@pytest.fixture
def serving(world, transport):
    """Starts a server that presents a certificate."""
    return lambda certificate=None, **options: world.upstream(
        transport, certificate=certificate or world.leaf, **options)


def purpose(usage):
    return [(x509.ExtendedKeyUsage([usage]), False)]


@EVERY_TRANSPORT
def test_certificates(world, serving, transport):
    issue, server = world.intermediate.issue, serving()
    url = server.url.replace(HOST, "{}").format
    nameless = serving(issue(extensions=[(x509.SubjectAlternativeName([x509.RFC822Name("a@example.net")]), False)]))
    wildcard, partial_wildcard, unlisted = (
        serving(issue(name)) for name in ("*.upstream.example", "d*" + HOST[3:], HOST))
    proxy = assert_verdicts(world, {
        "sound": (server, {}, ACCEPTED),
        "by-address": (server, {"url": url("127.0.0.1"), "addresses": None}, ACCEPTED),
        "wildcard": (wildcard, {"url": wildcard.url.replace("*", "dns")}, ACCEPTED),
        "other-name": (server, {"url": url("other.example")}, "wrong_host"),
        "other-address": (unlisted, {"url": unlisted.url.replace(HOST, "127.0.0.1"), "addresses": None}, "wrong_host"),
        "partial-wildcard": (partial_wildcard, {"url": partial_wildcard.url.replace("d*", "dns")}, "wrong_host"),
        "common-name-only": (nameless, {}, "wrong_host"),
        "other-ca": (server, {"ca_file": world.authority().file}, "unknown_issuer"),
        "no-intermediate": (serving(chain=[]), {}, "unknown_issuer"),
        "issued-by-a-leaf": (serving(issue("leaf.example").issue()), {}, "certificate_invalid"),
        "expired": (serving(issue(days=(-9, -1))), {}, "certificate_expired"),
        "expired-ca": (serving(world.root.issue_authority(days=(-9, -1)).issue()), {}, "certificate_expired"),
        "early": (serving(issue(days=(2, 9))), {}, "certificate_not_yet_valid"),
        "for-clients": (serving(issue(extensions=purpose(ExtendedKeyUsageOID.CLIENT_AUTH))), {}, "certificate_purpose"),
    })
    assert "clock" in next(line for line in proxy.log.splitlines() if "upstream early:" in line)
    assert {connection.server_name for connection in server.connections if connection.tls_version} == {HOST, None}


@pytest.mark.filterwarnings("ignore:SHA1 signatures")
def test_the_floor_holds_whatever_openssl_cnf_says(world, serving, transport):
    issue, rsa = world.intermediate.issue, world.intermediate.issue(key="rsa2048")

    def offering(ciphers, certificate=None):
        server = serving(certificate, versions=TLS12)
        server.context.set_cipher_list(f"{ciphers}:@SECLEVEL=0".encode())
        return server

    weak_curve = ec.generate_private_key(ec.SECP224R1())
    web_server = serving()
    web_port = str(world.file_server().port)
    assert_verdicts(world, {
        "tls13": (serving(versions=("1.3", "1.3")), {"min_tls_version": "1.3"}, ACCEPTED),
        "aes-gcm": (offering("ECDHE-RSA-AES256-GCM-SHA384", rsa), {}, ACCEPTED),
        "chacha": (offering("ECDHE-ECDSA-CHACHA20-POLY1305"), {}, ACCEPTED),
        "sha1-root": (serving(world.authority(digest=hashes.SHA1()).issue()), {}, ACCEPTED),
        "tls12-not-enough": (serving(versions=TLS12), {"min_tls_version": "1.3"}, "tls_version"),
        "tls11": (serving(versions=("1.0", "1.1")), {}, "tls_version"),
        "cbc": (offering("ECDHE-ECDSA-AES128-SHA256"), {}, "tls_cipher"),
        "no-forward-secrecy": (offering("AES128-GCM-SHA256", rsa), {}, "tls_cipher"),
        "rsa1024": (serving(issue(key="rsa1024"), versions=TLS12), {}, "certificate_weak"),
        "rsa1024-root": (serving(world.authority(key="rsa1024").issue()), {}, "certificate_weak"),
        "p224-ca": (serving(world.root.issue_authority(key=weak_curve).issue()), {}, "certificate_weak"),
        "sha1": (serving(issue(digest=hashes.SHA1())), {}, "certificate_weak"),
        "sha224": (serving(issue(digest=hashes.SHA224())), {}, "certificate_weak"),
        "clear-text": (web_server, {"url": web_server.url.replace(str(web_server.port), web_port)}, "not_tls"),
    }, env={"OPENSSL_CONF": world.file("openssl.cnf", PERMISSIVE_OPENSSL)})


@pytest.mark.filterwarnings("ignore:SHA1 signatures")
@pytest.mark.parametrize("transport", QUIC_TRANSPORTS)
def test_the_floor_holds_over_quic(world, serving):
    issue, weak_curve = world.intermediate.issue, ec.generate_private_key(ec.SECP224R1())
    assert_verdicts(world, {
        "tls13": (serving(), {"min_tls_version": "1.3"}, ACCEPTED),
        "aes-gcm": (serving(issue(key="rsa2048"), suite="AES_256_GCM_SHA384"), {}, ACCEPTED),
        "chacha": (serving(suite="CHACHA20_POLY1305_SHA256"), {}, ACCEPTED),
        "sha1-root": (serving(world.authority(digest=hashes.SHA1()).issue()), {}, ACCEPTED),
        "no-usable-cipher": (serving(suite="EMPTY_RENEGOTIATION_INFO_SCSV"), {}, "tls_cipher"),
        "other-protocol": (serving(protocol="smb"), {}, "tls_handshake"),
        "rsa1024": (serving(issue(key="rsa1024")), {}, "certificate_weak"),
        "rsa1024-root": (serving(world.authority(key="rsa1024").issue()), {}, "certificate_weak"),
        "p224-ca": (serving(world.root.issue_authority(key=weak_curve).issue()), {}, "certificate_weak"),
        "sha1": (serving(issue(digest=hashes.SHA1())), {}, "certificate_weak"),
        "sha224": (serving(issue(digest=hashes.SHA224())), {}, "certificate_weak"),
    })


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "SSL_CERT_DIR"])
@EVERY_TRANSPORT
def test_private_and_system_roots(world, serving, variable):
    system = world.authority("System Root")
    bundle = world.file("roots/system.pem", system.pem)
    subprocess.run(["openssl", "rehash", bundle.parent], check=True)
    public, private, alone = serving(system.issue()), serving(), world.intermediate.issue(issuer=None)
    both = world.file("both.pem", world.intermediate.pem + world.root.pem)
    assert_verdicts(world, {
        "system": (public, {"ca_file": None}, ACCEPTED),
        "not-system": (private, {"ca_file": None}, "unknown_issuer"),
        "replaced": (public, {"ca_file": world.root.file}, "unknown_issuer"),
        "joined-system": (public, {"ca_file": world.root.file, "trust_system_roots": True}, ACCEPTED),
        "joined-private": (private, {"trust_system_roots": True}, ACCEPTED),
        "intermediate": (private, {"ca_file": world.intermediate.file}, ACCEPTED),
        "root-behind-intermediate": (private, {"ca_file": both, "pins": [world.root.pin]}, ACCEPTED),
        "self-signed": (serving(alone), {"leaf_pins": [alone.pin]}, ACCEPTED),
    }, env={variable: bundle if variable == "SSL_CERT_FILE" else bundle.parent})


@EVERY_TRANSPORT
def test_pins(world, serving):
    server, spare, stranger = serving(), spare_pin(world), world.authority()
    leaf, intermediate, root = world.leaf.pin, world.intermediate.pin, world.root.pin
    tomorrow, yesterday = (str(date.today() + timedelta(days=days)) for days in (2, -1))
    kinds = {kind: serving(world.intermediate.issue(key=kind)) for kind in ("rsa2048", "p384", "ed25519")}
    untrusted = {"ca_file": stranger.file, "pins": [leaf]}
    proxy = assert_verdicts(world, {
        **{kind: (item, {"leaf_pins": [item.certificate.pin]}, ACCEPTED) for kind, item in kinds.items()},
        "leaf": (server, {"pins": [spare, leaf]}, ACCEPTED),
        "intermediate": (server, {"pins": [intermediate.removeprefix("sha256/")]}, ACCEPTED),
        "root": (server, {"pins": [root, spare]}, ACCEPTED),
        "both": (server, {"pins": [root], "leaf_pins": [spare, leaf]}, ACCEPTED),
        "neither": (server, {"pins": [spare]}, "pin_mismatch"),
        "only-pins": (server, {"pins": [root], "leaf_pins": [intermediate]}, "pin_mismatch"),
        "only-leaf-pins": (server, {"pins": [spare], "leaf_pins": [leaf]}, "pin_mismatch"),
        "sent-but-unused": (serving(chain=[world.intermediate, stranger]), {"pins": [stranger.pin]}, "pin_mismatch"),
        "not-yet-expired": (server, {"pins": [spare], "pins_expire": tomorrow}, "pin_mismatch"),
        "expired": (server, {"pins": [spare], "pins_expire": yesterday}, ACCEPTED),
        "report": (server, {"pins": [spare], "pin_mode": "report"}, ACCEPTED),
        "pinned-untrusted": (server, untrusted, "unknown_issuer"),
        "report-untrusted": (server, untrusted | {"pin_mode": "report"}, "unknown_issuer"),
        "expired-untrusted": (server, untrusted | {"pins_expire": yesterday}, "unknown_issuer"),
    })
    failures = partial(proxy.metric, "pinion_pin_failures_total")
    assert failures(upstream="report") == 1 and failures(upstream="neither") >= 1 and failures(upstream="root") == 0
    for name in ("neither", "report"):
        [line] = [line for line in proxy.log.splitlines() if f"upstream {name}:" in line and "matches" in line]
        assert all(pin in line for pin in (leaf, intermediate, root))


@EVERY_TRANSPORT_AND_VERSION
def test_ocsp(world, serving, version):
    leaf, issue = world.leaf, world.intermediate.issue
    responder = issue("responder.example", extensions=purpose(ExtendedKeyUsageOID.OCSP_SIGNING))
    promising = issue(extensions=MUST_STAPLE)

    def stapling(staple, certificate=leaf):
        return serving(certificate, staple=staple, versions=(version, version))

    bare, revoked, try_later = stapling(None), stapling(leaf.ocsp_response("revoked")), b"\x30\x03\x0a\x01\x03"
    assert_verdicts(world, {
        "good": (stapling(leaf.ocsp_response()), {"ocsp": "require"}, ACCEPTED),
        "delegated": (stapling(leaf.ocsp_response(signer=responder)), {"ocsp": "require"}, ACCEPTED),
        "absent": (bare, {}, ACCEPTED),
        "try-later": (stapling(try_later), {}, ACCEPTED),
        "off": (revoked, {"ocsp": "off"}, ACCEPTED),
        "promise-kept": (stapling(promising.ocsp_response(), promising), {}, ACCEPTED),
        "promise-broken": (stapling(None, promising), {}, "ocsp_missing"),
        "required": (bare, {"ocsp": "require"}, "ocsp_missing"),
        "revoked": (revoked, {}, "certificate_revoked"),
        "unknown": (stapling(leaf.ocsp_response("unknown")), {}, "ocsp_invalid"),
        "forged": (stapling(leaf.ocsp_response(signer=world.authority())), {}, "ocsp_invalid"),
        "signed-by-a-leaf": (stapling(leaf.ocsp_response(signer=leaf)), {}, "ocsp_invalid"),
        "for-another": (stapling(issue().ocsp_response()), {}, "ocsp_invalid"),
        "garbage": (stapling(b"not DER"), {}, "ocsp_invalid"),
        "stale": (stapling(leaf.ocsp_response(days=(-9, -1))), {}, "ocsp_stale"),
        "early": (stapling(leaf.ocsp_response(days=(1, 9))), {}, "ocsp_stale"),
    })


@EVERY_TRANSPORT
def test_certificate_transparency(world, serving, transport):
    is_quic = transport in QUIC_TRANSPORTS
    oldest, in_extension = (("1.3", "1.3"), "sct_missing") if is_quic else (TLS12, ACCEPTED)
    first, second, tiled, unlisted = TransparencyLog(), TransparencyLog("rsa2048"), TransparencyLog(), TransparencyLog()
    retired = TransparencyLog(state={"retired": {"timestamp": f"{date.today() - timedelta(days=2)}T00:00:00Z"}})
    rejected = TransparencyLog(state={"rejected": {"timestamp": "2020-01-01T00:00:00Z"}})
    demand = {"ct_logs": log_list(world, [first, second, retired, rejected], [tiled])}

    def first_and(make_stamp):
        return serving(with_embedded_stamps(world.intermediate, lambda entry: [first.stamp(entry), make_stamp(entry)]))

    assert_verdicts(world, {
        "embedded": (first_and(second.stamp), demand, ACCEPTED),
        "tiled-without-ocsp": (first_and(tiled.stamp), demand | {"ocsp": "off"}, ACCEPTED),
        "before-retirement": (first_and(partial(retired.stamp, hours_ago=99)), demand, ACCEPTED),
        "in-tls13": (send_stamps_in_handshake(serving(), [first, second]), demand, in_extension),
        "in-oldest": (send_stamps_in_handshake(serving(versions=oldest), [first, second]), demand, in_extension),
        "none": (serving(), demand, "sct_missing"),
        "none-without-ocsp": (serving(versions=oldest), demand | {"ocsp": "off"}, "sct_missing"),
        "one": (send_stamps_in_handshake(serving(), [first]), demand, "sct_missing"),
        "one-log-twice": (first_and(partial(first.stamp, hours_ago=2)), demand, "sct_missing"),
        "unlisted": (first_and(unlisted.stamp), demand, "sct_missing"),
        "rejected": (first_and(rejected.stamp), demand, "sct_missing"),
        "after-retirement": (first_and(retired.stamp), demand, "sct_missing"),
        "from-the-future": (first_and(partial(second.stamp, hours_ago=-1)), demand, "sct_missing"),
        "for-another": (first_and(lambda entry: second.stamp(entry + b"x")), demand, "sct_missing"),
    })


def reconnect(proxy, server, name):
    server.hang_up("eof")
    assert proxy.resolves(name)
    return server.received[-1].connection


@EVERY_TRANSPORT_AND_VERSION
def test_sessions_resume_but_never_across_a_change_of_policy(world, serving, version):
    server = serving(versions=(version, version))
    proxy = world.proxy(server.entry(pins=[world.root.pin]))
    assert [was_resumed(reconnect(proxy, server, f"{count}.example")) for count in range(4)] == [False] + 3 * [True]
    proxy.reload(upstreams=[server.entry(pins=[world.intermediate.pin])])
    assert not was_resumed(reconnect(proxy, server, "changed.example"))
    proxy.reload(upstreams=[server.entry(pins=[spare_pin(world)])])
    assert proxy.fails("refused.example") and server.count("refused.example") == 0


@EVERY_TRANSPORT
def test_a_reported_mismatch_is_counted_for_every_connection(world, upstream):
    proxy = world.proxy(upstream.entry(pins=[spare_pin(world)], pin_mode="report"))
    assert not any(was_resumed(reconnect(proxy, upstream, f"{count}.example")) for count in range(3))
    assert proxy.metric("pinion_pin_failures_total") >= 3


@EVERY_TRANSPORT
def test_a_backup_pin_survives_a_rotation_and_the_cache_survives_a_failure(world, upstream):
    successor = world.intermediate.issue()
    proxy = world.proxy(upstream.entry(leaf_pins=[world.leaf.pin, successor.pin]))
    assert proxy.resolves("before.example")
    upstream.present(successor)
    reconnect(proxy, upstream, "after.example")
    upstream.present(world.intermediate.issue())
    upstream.hang_up()
    assert proxy.fails("refused.example") and upstream.count("refused.example") == 0
    assert proxy.resolves("before.example")
    upstream.present(successor)
    wait_until(lambda: proxy.resolves("recovered.example"))
