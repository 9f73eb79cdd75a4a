"""Client identities, and what `check` and `serve` say about the files and pins of a policy."""

import subprocess
from datetime import date, timedelta

from cryptography.hazmat.primitives import serialization

from trust_support import ACCEPTED, EVERY_TRANSPORT_AND_VERSION, assert_verdicts, spare_pin

PASSWORD = "correct hörse"


def pem(certificate, **keys):
    return {"client_identity": {"certificate": certificate.chain_file, "key": certificate.key_file, **keys}}


def pkcs12(path, **keys):
    return {"client_identity": {"pkcs12": path, **keys}}


def locked_key(world, certificate):
    lock = serialization.BestAvailableEncryption(PASSWORD.encode())
    return world.file("locked.pem", certificate.key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, lock))


def keychain_export(world, certificate):
    """With RC2 for the certificates, Triple DES for the key and a SHA-1 MAC, as macOS writes it."""
    return world.file("keychain.p12", subprocess.check_output(
        ["openssl", "pkcs12", "-export", "-legacy", "-in", certificate.chain_file, "-inkey", certificate.key_file,
         "-passout", "stdin"], input=PASSWORD.encode()))


@EVERY_TRANSPORT_AND_VERSION
def test_client_identities(world, transport, version):
    server = world.upstream(transport, client_authority=world.root, versions=(version, version))
    laptop, password = world.intermediate.issue("laptop.example"), world.file("credentials/identity", PASSWORD + "\n")
    archive, windows = laptop.pkcs12_file(PASSWORD), world.file("windows", PASSWORD + "\r\n")
    proxy = assert_verdicts(world, {
        "pem": (server, pem(laptop), ACCEPTED),
        **{kind: (server, pem(world.intermediate.issue("laptop.example", key=kind)), ACCEPTED)
           for kind in ("rsa2048", "p384", "ed25519")},
        "locked-pem": (server, pem(laptop, key=locked_key(world, laptop), password_file=password), ACCEPTED),
        "pkcs12": (server, pkcs12(archive, password_file=windows), ACCEPTED),
        "open-pkcs12": (server, pkcs12(laptop.pkcs12_file()), ACCEPTED),
        "credential": (server, pkcs12(archive, password_credential="identity"), ACCEPTED),
        "keychain": (server, pkcs12(keychain_export(world, laptop), password_file=password), ACCEPTED),
        "none": (server, {}, "client_certificate_missing"),
        "stranger": (server, pem(world.authority().issue("laptop.example")), "client_certificate_refused"),
    }, env={"CREDENTIALS_DIRECTORY": password.parent})
    assert {item.connection.client_name for item in server.received} == {"laptop.example"}
    assert PASSWORD not in proxy.log


def test_the_password_is_wiped_after_use(world):
    archive = world.leaf.pkcs12_file("a password that is long enough to outlast free()")
    password = world.file("password", "a password that is long enough to outlast free()")
    proxy = world.proxy(world.upstream().entry(**pkcs12(archive, password_file=password)))
    assert proxy.resolves("a.example")
    regions = [[int(edge, 16) for edge in line.split()[0].split("-")]
               for line in open(f"/proc/{proxy.process.pid}/maps") if line.split()[1] == "rw-p"]
    with open(f"/proc/{proxy.process.pid}/mem", "rb", buffering=0) as memory:
        content = b"".join(memory.seek(start) and memory.read(end - start)
                           for start, end in regions if end - start < 1 << 26)
    assert str(password).encode() in content and b"enough to outlast free" not in content


def test_bad_files_and_pins_stop_check_and_serve(world):
    leaf, wrong, server = world.leaf, world.file("wrong", "not the password"), world.upstream()
    archive, text = leaf.pkcs12_file(PASSWORD), world.file("text", "hello")
    cases = [
        ({"pins": ["sha256/short"]}, "is not a pin"),
        ({"leaf_pins": [":".join(32 * ["AB"])]}, "hexadecimal fingerprint"),
        ({"ca_file": world.folder / "missing.pem"}, "missing.pem"),
        ({"ca_file": text}, "holds no certificate"),
        ({"ca_file": world.file("cut.pem", world.root.pem + leaf.pem[:200])}, "damaged certificate"),
        ({"ct_logs": text}, "not valid JSON"),
        ({"ct_logs": world.file("empty.json", "{}")}, "fewer than 2 usable logs"),
        (pem(leaf, key=world.root.key_file), "does not match the certificate"),
        (pem(leaf, key=text), "holds no private key"),
        (pem(world.root.issue(key="rsa1024")), "too weak"),
        (pem(leaf, key=locked_key(world, leaf)), "needs a password"),
        (pem(leaf, key=locked_key(world, leaf), password_file=wrong), "password does not open"),
        (pkcs12(archive), "needs a password"),
        (pkcs12(archive, password_file=wrong), "password does not open"),
        (pkcs12(keychain_export(world, leaf), password_file=wrong), "password does not open"),
        (pkcs12(archive, password_credential="identity"), "LoadCredential"),
        (pkcs12(archive, password=PASSWORD), "password_file"),
        (pkcs12(leaf.file), "not a PKCS#12 file"),
    ]
    for keys, cause in cases:
        proxy = world.proxy(server.entry(**keys), start=False)
        for result in (proxy.run("check"), proxy.run("serve")):
            assert result.returncode == 2 and cause in result.stderr, (keys, result.stderr)
            assert "not the password" not in result.stderr and PASSWORD not in result.stderr


def test_warnings_from_check_and_serve(world):
    server, pins = world.upstream(), [world.root.pin, spare_pin(world)]
    exposed = world.file("exposed.pem", world.leaf.key_file.read_bytes())
    exposed.chmod(0o644)
    soon, later, past = (str(date.today() + timedelta(days=days)) for days in (29, 33, -1))
    cases = {
        "single": ({"pins": pins[:1]}, "no backup pin"),
        "twice": ({"leaf_pins": 2 * [world.leaf.pin]}, "no backup pin"),
        "soon": ({"pins": pins, "pins_expire": soon}, f"expire on {soon}"),
        "past": ({"pins": pins, "pins_expire": past}, f"expired on {past}"),
        "exposed": (pem(world.leaf, key=exposed), "any user can read"),
        "ending": (pem(world.intermediate.issue(days=(-300, 20))), "expires on"),
    }
    calm = server.entry(name="calm", pins=pins, pins_expire=later, **pem(world.leaf))
    proxy = world.proxy(calm, *(server.entry(name=name, **keys) for name, (keys, _) in cases.items()))
    result = proxy.run("check")
    assert result.returncode == 0 and proxy.resolves("a.example")
    for output in (result.stderr, proxy.log):
        lines = [line for line in output.splitlines() if "warning" in line]
        assert not any("calm" in line for line in lines)
        for name, (_, words) in cases.items():
            assert any(name in line and words in line for line in lines), (name, output)
