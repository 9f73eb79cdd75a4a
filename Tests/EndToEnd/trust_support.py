"""Shared by the tests of TLS policy: verdicts on many servers at once, and Certificate Transparency logs."""

import base64
import ctypes
import hashlib
import json
import struct
import time

import pytest
from OpenSSL import SSL
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding
from prometheus_client.parser import text_string_to_metric_families

from harness import QUIC_TRANSPORTS, concurrently, error_text, expected_address, status, values, wait_until
from harness.certificates import KEY_TYPES

ACCEPTED = "accepted"
EVERY_TRANSPORT = pytest.mark.parametrize("transport", ["dot", "doh", *QUIC_TRANSPORTS])
EVERY_TRANSPORT_AND_VERSION = pytest.mark.parametrize("transport, version", [
    ("dot", "1.2"), ("doh", "1.2"), *((transport, "1.3") for transport in ["dot", "doh", *QUIC_TRANSPORTS])])
LIBSSL = ctypes.CDLL("libssl.so.3")


def error_reasons(proxy, name):
    families = text_string_to_metric_families(proxy.http("/metrics").text)
    return {sample.labels["reason"] for family in families for sample in family.samples
            if sample.name == "pinion_upstream_errors_total" and sample.labels["upstream"] == name and sample.value}


def assert_verdicts(world, cases, **settings):
    """Each case is NAME: (server, keys for its entry, ACCEPTED or the reason in the metrics). Returns the proxy.

    A refusal must be a SERVFAIL that says why, with a line in the log and no query sent.
    """
    entries = [server.entry(name=name, match_domains=[f"{name}.example"], **keys)
               for name, (server, keys, _) in cases.items()]
    proxy = world.proxy(*entries, **settings)
    responses = dict(zip(cases, concurrently(lambda name: proxy.ask(f"{name}.example"), cases)))

    def verdict(name):
        if values(responses[name]) == [expected_address(f"{name}.example")]:
            return ACCEPTED
        assert status(responses[name]) == "SERVFAIL" and cases[name][0].count(f"{name}.example") == 0, name
        return " ".join(sorted(error_reasons(proxy, name)))

    assert {name: verdict(name) for name in cases} == {name: case[2] for name, case in cases.items()}
    texts = {(case[2], error_text(responses[name])) for name, case in cases.items() if case[2] != ACCEPTED}
    assert len(texts) == len({reason for reason, _ in texts}) == len({text for _, text in texts if text}), texts
    wait_until(lambda: all(f"upstream {name}:" in proxy.log for name, case in cases.items() if case[2] != ACCEPTED))
    return proxy


def spare_pin(world):
    return world.authority("Spare").pin


def address_of(pointer):
    """The address inside one of pyOpenSSL's objects, for the calls that it does not wrap."""
    return ctypes.c_void_p(int(SSL._ffi.cast("uintptr_t", pointer)))


def was_resumed(connection):
    if not hasattr(connection, "tls"):
        return connection.is_resumed
    return bool(LIBSSL.SSL_session_reused(address_of(connection.tls._ssl)))


def sized(width, content):
    return len(content).to_bytes(width, "big") + content


def public_key_info(key):
    return key.public_key().public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)


class TransparencyLog:
    """Signs certificate timestamps as RFC 6962 §3.2 lays them out."""

    def __init__(self, key="p256", state=None):
        self.key = KEY_TYPES[key]()
        self.state = state or {"usable": {"timestamp": "2020-01-01T00:00:00Z"}}
        self.identifier = hashlib.sha256(public_key_info(self.key)).digest()

    def stamp(self, entry, hours_ago=1):
        moment = struct.pack(">Q", int((time.time() - 3600 * hours_ago) * 1000))
        signed = b"\0\0" + moment + entry + sized(2, b"")
        if isinstance(self.key, ec.EllipticCurvePrivateKey):
            signature = b"\4\3" + sized(2, self.key.sign(signed, ec.ECDSA(hashes.SHA256())))
        else:
            signature = b"\4\1" + sized(2, self.key.sign(signed, padding.PKCS1v15(), hashes.SHA256()))
        return b"\0" + self.identifier + moment + sized(2, b"") + signature

    def listing(self):
        return {"log_id": base64.b64encode(self.identifier).decode(), "state": self.state,
                "key": base64.b64encode(public_key_info(self.key)).decode()}


def log_list(world, logs, tiled_logs=()):
    operator = {"name": "Test", "logs": [log.listing() for log in logs],
                "tiled_logs": [log.listing() for log in tiled_logs]}
    return world.file("log_list.json", json.dumps({"version": "1.0", "operators": [operator]}))


def stamp_list(stamps):
    return sized(2, b"".join(sized(2, stamp) for stamp in stamps))


def with_embedded_stamps(issuer, make_stamps):
    """A new leaf. `make_stamps` gets what a log would sign, and returns the SCTs."""
    leaf = issuer.issue()
    entry = b"\0\1" + hashlib.sha256(public_key_info(issuer.key)).digest() + sized(3, leaf.x509.tbs_certificate_bytes)
    content = stamp_list(make_stamps(entry))
    length = next(form + len(content).to_bytes(width, "big")
                  for form, width, limit in [(b"", 1, 128), (b"\x81", 1, 256), (b"\x82", 2, 65536)]
                  if len(content) < limit)
    extension = x509.UnrecognizedExtension(x509.ObjectIdentifier("1.3.6.1.4.1.11129.2.4.2"), b"\4" + length + content)
    leaf.x509 = leaf.builder.add_extension(extension, False).sign(issuer.key, hashes.SHA256())
    return leaf


def send_stamps_in_handshake(server, logs):
    entry = b"\0\0" + sized(3, server.certificate.x509.public_bytes(serialization.Encoding.DER))
    stamps = stamp_list([log.stamp(entry) for log in logs])
    if server.transport in QUIC_TRANSPORTS:
        server.send_timestamps(stamps)
        return server
    client_hello, tls12_server_hello, tls13_certificate, extension_type = 0x80, 0x100, 0x1000, 18
    info = struct.pack(">IH", client_hello | tls12_server_hello | tls13_certificate, extension_type)
    info += sized(2, stamps)
    assert LIBSSL.SSL_CTX_use_serverinfo_ex(address_of(server.context._context), 2, info, ctypes.c_size_t(len(info)))
    return server
