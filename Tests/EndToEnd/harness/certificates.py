"""Throwaway certificates. Any of them can issue more, with whatever flaw a test needs."""

import base64
import hashlib
import ipaddress
import itertools
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, pkcs12
from cryptography.x509 import ocsp
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

HOST = "dns.upstream.example"

KEY_TYPES: dict[str, Callable[[], Any]] = {
    "p256": lambda: ec.generate_private_key(ec.SECP256R1()),
    "p384": lambda: ec.generate_private_key(ec.SECP384R1()),
    "ed25519": ed25519.Ed25519PrivateKey.generate,
    "rsa1024": lambda: rsa.generate_private_key(65537, 1024),
    "rsa2048": lambda: rsa.generate_private_key(65537, 2048),
}

_serials = itertools.count(1)


def days_from_now(days: float) -> datetime:
    return datetime.now(timezone.utc).replace(tzinfo=None) + timedelta(days=days)


def _general_name(text: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(text))
    except ValueError:
        return x509.DNSName(text)


def _usual_extensions(authority: bool, names: Sequence[str]) -> list[tuple[Any, bool]]:
    extensions: list[tuple[Any, bool]] = [(x509.BasicConstraints(authority, None), True)]
    if authority:
        return extensions + [(x509.KeyUsage(True, False, False, False, False, True, True, False, False), True)]
    if names:
        extensions.append((x509.SubjectAlternativeName([_general_name(name) for name in names]), False))
    usages = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    return extensions + [(x509.ExtendedKeyUsage(usages), False)]


class Certificate:
    """A certificate and its key. Without an issuer it signs itself.

    `key` is a name in KEY_TYPES or a private key, `days` is the validity relative to now, and each
    of `extensions` is an (extension, critical) pair that replaces the usual one of its kind.
    """

    def __init__(self, folder: Path, subject: str, *, issuer: "Certificate | None" = None, authority: bool = False,
                 names: Sequence[str] = (), key: Any = "p256", digest: hashes.HashAlgorithm = hashes.SHA256(),
                 days: tuple[float, float] = (-1, 30), extensions: Iterable[tuple[Any, bool]] = (),
                 serial: int | None = None) -> None:
        self.folder, self.issuer, self.names = folder, issuer, names
        self.key = KEY_TYPES[key]() if isinstance(key, str) else key
        self.subject: x509.Name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, subject)])
        signer = issuer or self
        self.builder = x509.CertificateBuilder(
            signer.subject, self.subject, self.key.public_key(), serial or next(_serials),
            days_from_now(days[0]), days_from_now(days[1]))
        chosen = {pair[0].oid: pair for pair in [*_usual_extensions(authority, names), *extensions]}
        for extension, critical in chosen.values():
            self.builder = self.builder.add_extension(extension, critical)
        self.x509 = self.builder.sign(signer.key, signer.digest(digest))

    def digest(self, wanted: hashes.HashAlgorithm = hashes.SHA256()) -> hashes.HashAlgorithm | None:
        return None if isinstance(self.key, ed25519.Ed25519PrivateKey) else wanted

    def issue(self, *names: str, **options: Any) -> "Certificate":
        """A leaf for servers and clients, by default for HOST and the loopback addresses."""
        names = names or (HOST, "127.0.0.1", "::1")
        return Certificate(self.folder, names[0], **{"issuer": self, "names": names, **options})

    def issue_authority(self, subject: str = "Test Intermediate", **options: Any) -> "Certificate":
        return Certificate(self.folder, subject, issuer=self, authority=True, **options)

    @property
    def root(self) -> "Certificate":
        return self.issuer.root if self.issuer else self

    @property
    def chain(self) -> list["Certificate"]:
        """What a server sends: this certificate and its issuers, short of the root."""
        return [self, *(self.issuer.chain if self.issuer and self.issuer.issuer else [])]

    @property
    def pin(self) -> str:
        info = self.key.public_key().public_bytes(Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
        return "sha256/" + base64.b64encode(hashlib.sha256(info).digest()).decode()

    @property
    def pem(self) -> bytes:
        return self.x509.public_bytes(Encoding.PEM)

    @property
    def file(self) -> Path:
        return self._write("certificate.pem", self.pem)

    @property
    def chain_file(self) -> Path:
        return self._write("chain.pem", b"".join(link.pem for link in self.chain))

    @property
    def key_file(self) -> Path:
        plain = serialization.NoEncryption()
        return self._write("key.pem", self.key.private_bytes(Encoding.PEM, serialization.PrivateFormat.PKCS8, plain))

    def pkcs12_file(self, password: str = "") -> Path:
        lock = serialization.BestAvailableEncryption(password.encode()) if password else serialization.NoEncryption()
        issuers = [link.x509 for link in self.chain[1:]]
        bundle = pkcs12.serialize_key_and_certificates(b"identity", self.key, self.x509, issuers, lock)
        return self._write("identity.p12", bundle)

    def ocsp_response(self, status: str = "good", days: tuple[float, float] = (-1, 1),
                      signer: "Certificate | None" = None) -> bytes:
        """A staple that calls this certificate good, revoked or unknown."""
        issuer = self.issuer or self
        signer = signer or issuer
        builder = ocsp.OCSPResponseBuilder().add_response(
            self.x509, issuer.x509, hashes.SHA1(), ocsp.OCSPCertStatus[status.upper()], days_from_now(days[0]),
            days_from_now(days[1]), days_from_now(-1) if status == "revoked" else None, None)
        builder = builder.responder_id(ocsp.OCSPResponderEncoding.HASH, signer.x509)
        if signer is not issuer:
            builder = builder.certificates([signer.x509])
        return builder.sign(signer.key, signer.digest()).public_bytes(Encoding.DER)

    def _write(self, suffix: str, content: bytes) -> Path:
        # Named after the content and written once, because the proxy reloads when such a file changes.
        path = self.folder / f"{hashlib.sha256(content).hexdigest()[:8]}-{suffix}"
        if not path.exists():
            path.touch(0o600)
            path.write_bytes(content)
        return path
