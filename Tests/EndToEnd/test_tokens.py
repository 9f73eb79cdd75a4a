"""Client keys that stay in a PKCS#11 token."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import HOST, wait_until
from replica_support import Store, is_up
from token_support import PIN, Token, provider_folder
from trust_support import ACCEPTED, assert_verdicts, error_reasons

TRANSPORTS = ["dot", "doh", "doh1", "doq", "h3"]


@pytest.fixture
def token(world):
    if not provider_folder():
        pytest.skip("pkcs11-provider is not installed; Debian 12 has it in bookworm-backports")
    return Token(world)


def test_each_kind_of_key_signs_over_each_transport(world, token):
    identities = {"p256": token.identity} | {kind: token.add(kind) for kind in ("p384", "rsa2048", "ed25519")}
    servers = {transport: world.upstream(transport, client_authority=world.root) for transport in TRANSPORTS}
    servers["tls12"] = world.upstream(client_authority=world.root, versions=("1.2", "1.2"))
    proxy = assert_verdicts(world, {
        f"{kind}-{name}": (server, {"client_identity": identity}, ACCEPTED)
        for kind, identity in identities.items() for name, server in servers.items()}, env=token.env)
    assert {item.connection.client_name for server in servers.values() for item in server.received} == {
        "laptop.example"}
    assert PIN not in proxy.log


def test_the_provider_is_loaded_only_for_a_key_in_a_token(world, token):
    laptop, server = world.intermediate.issue("laptop.example"), world.upstream(client_authority=world.root)
    proxy = world.proxy(server.entry(client_identity={"certificate": laptop.chain_file, "key": laptop.key_file}),
                        env=token.env)
    edit = {"url": "quad9", "client_identity": token.identity | {
        key: str(token.identity[key]) for key in ("certificate", "password_file")}}
    assert proxy.api("settings/upstreams/mine", "PUT", edit).status == 400
    assert proxy.resolves("a.example") and "pkcs11.so" not in Path(f"/proc/{proxy.process.pid}/maps").read_text()
    assert not proxy.threads("pinion-tls") and not proxy.threads("pinion-token")


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_slow_token_holds_up_only_the_queries_that_need_it(world, token, transport):
    server = world.upstream(transport, client_authority=world.root)
    proxy = world.proxy(server.entry(client_identity=token.identity, match_domains=["office.example"]),
                        world.upstream(), env=token.env, threads=1, timeout="10s")
    assert proxy.resolves("cached.example")
    token.set("held")
    with ThreadPoolExecutor() as pool:
        waiting = [pool.submit(proxy.resolves, "a.office.example")]
        wait_until(lambda: token.count("sign") == 2)  # The first found the key's certificate.
        waiting.append(pool.submit(proxy.resolves, "b.office.example"))
        assert proxy.resolves("cached.example") and proxy.resolves("elsewhere.example")
        proxy.reload()
        assert not any(query.done() for query in waiting)
        token.set("held", False)
        assert all(query.result() for query in waiting)


def test_a_slow_token_for_the_store_holds_up_only_the_sharing(world, token):
    store = Store(world, world.leaf)
    store("CONFIG", "SET", "tls-ca-cert-file", world.root.file, "tls-auth-clients", "yes")
    proxy = store.replica({"url": f"rediss://{HOST}:{store.tls_port}", "addresses": ["127.0.0.1"],
                           "ca_file": world.root.file, "client_identity": token.identity}, env=token.env)
    signatures = token.count("sign")
    token.set("held")
    store("CLIENT", "KILL", "TYPE", "normal")
    wait_until(lambda: token.count("sign") > signatures)
    assert not is_up(proxy) and proxy.http("/healthz").status == 200
    token.set("held", False)
    wait_until(lambda: is_up(proxy))


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_handshake_that_waits_for_the_token_can_be_given_up(world, token, transport):
    proxy, server = token.proxy(transport, timeout="500ms")
    token.set("held")
    assert not proxy.resolves("a.example") and "client_key" in error_reasons(proxy, server.name)
    server.hang_up("reset")
    proxy.reload(upstreams=[server.entry(client_identity=token.identity, min_tls_version="1.3")])
    assert not proxy.resolves("b.example")
    proxy.reload(upstreams=[world.upstream()])
    wait_until(lambda: not proxy.threads("pinion-tls"))
    assert proxy.resolves("c.example") and proxy.stop() == 0


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_token_works_again_once_it_is_plugged_back_in(token, transport):
    proxy, server = token.proxy(transport, timeout="1s")
    token.set("unplugged")
    assert not proxy.resolves("a.example") and "client_key" in error_reasons(proxy, server.name)
    wait_until(lambda: "the token cannot sign" in proxy.log)
    token.set("unplugged", False)
    wait_until(lambda: proxy.resolves("b.example"))


def test_a_wrong_pin_is_tried_once(world, token):
    proxy, server = token.proxy()
    world.file("secrets/pin", "wrong-4711")
    for _ in range(3):
        proxy.reload(expect="error")
    other_key = token.identity | {"key": "pkcs11:object=other;token=my%20token"}
    proxy.reload(expect="error", upstreams=[server.entry(client_identity=other_key)])
    assert token.count("wrong-pin") == 1 and proxy.resolves("a.example")
    # Status 2 keeps systemd from starting it again.
    result = proxy.run("serve")
    assert result.returncode == 2 and "refused the PIN" in result.stderr and token.count("wrong-pin") == 2
    world.file("secrets/pin", PIN + "\r\n")
    proxy.reload(upstreams=[server.entry(client_identity=token.identity)])
    assert "refused the PIN" in proxy.log and "4711" not in proxy.log + result.stderr


def test_a_new_pin_is_taken_up_without_trying_the_old_one(world, token):
    proxy, _ = token.proxy()
    token.p11tool("--initialize-pin", pin="pin-5150")
    world.file("secrets/pin", "pin-5150")
    proxy.reload()
    assert proxy.resolves("a.example") and token.count("wrong-pin") == 0


def test_a_key_that_wants_the_pin_for_each_signature_tries_a_wrong_one_once(world, token):
    laptop = world.intermediate.issue("laptop.example")
    token.p11tool("--login", "--write", "--load-privkey", laptop.key_file, "--label", "strict", "--id", "01",
                  "--mark-always-authenticate")
    token.identity |= {"certificate": laptop.chain_file, "key": "pkcs11:token=my%20token;object=strict"}
    proxy, server = token.proxy("doq")
    assert proxy.resolves("a.example")
    token.set("signing-pin")
    server.hang_up()
    assert all(proxy.fails(f"n{number}.example") for number in range(3))
    assert token.count("wrong-pin") == 1 and wait_until(lambda: "refused the PIN" in proxy.log)
    assert proxy.run("serve").returncode == 2 and token.count("wrong-pin") == 2


def test_only_the_commands_that_connect_open_the_token(token):
    proxy, _ = token.proxy()
    logins = token.count("login")
    assert proxy.run("status").returncode == 0 and token.count("login") == logins
    for command in ("check", "doctor"):
        result = proxy.run(command)
        assert result.returncode == 0 and PIN not in result.stdout + result.stderr, result
    assert token.count("login") == logins + 2


def test_errors_name_their_cause(world, token):
    server = world.upstream()
    for changes, env, status, cause in [
        ({}, {"OPENSSL_MODULES": world.folder}, 2, "Install the package pkcs11-provider"),
        ({}, {"PKCS11_PROVIDER_MODULE": world.folder / "missing.so"}, 2, "cannot start the PKCS#11 driver"),
        ({"key": "pkcs11:token=other;object=p256"}, {}, 1, "no token matches"),
        ({"key": "pkcs11:token=my%20token;object=other"}, {}, 2, "has no private key"),
        ({"certificate": world.leaf.chain_file}, {}, 2, "does not match the certificate"),
        ({"password_file": None}, {}, 2, "needs a PIN"),
        *(({"password_file": world.file(f"pin{index}", content)}, {}, 2, "the PIN and nothing else")
          for index, content in enumerate(["\n", PIN + " \n", PIN.encode("utf-8-sig"), PIN.encode("utf-16")])),
    ]:
        proxy = world.proxy(server.entry(client_identity=token.identity | changes), env=token.env | env, start=False)
        result = proxy.run("check")
        assert (result.returncode, cause in result.stderr) == (status, True), result.stderr
    assert token.count("wrong-pin") == 0


@pytest.mark.parametrize("key, uri, cause", [
    ("key", f"pkcs11:token=a?pin-value={PIN}", "password_file"),
    ("key", f"PKCS11:token=a;pin-source={PIN}", "password_file"),
    ("key", f"pkcs11:token=a;{PIN[4:]}", "part 2"),
    ("key", "pkcs11:token=100%", "part 1"),
    ("key", "pkcs11:token=a?module-path=/lib/a.so", "PKCS11_PROVIDER_MODULE"),
    ("key", "pkcs11:object=a", "token= or serial="),
    ("key", "pkcs11:token=a;type=cert", "type=private"),
    ("certificate", f"pkcs11:token=a?pin-value={PIN}", "give a file"),
])
def test_a_bad_uri_is_refused_without_being_shown(world, key, uri, cause):
    identity = {"certificate": world.leaf.chain_file, "key": "pkcs11:token=a", key: uri}
    result = world.proxy({"url": "tls://127.0.0.1", "client_identity": identity}, start=False).run("check")
    assert result.returncode == 2 and cause in result.stderr and PIN[4:] not in result.stderr
