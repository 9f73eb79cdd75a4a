"""Devices that name themselves in the TLS handshake, and DoT and DoH for clients outside the home."""

import json
import plistlib
import ssl

import pytest

from device_support import HTTP1, HTTP2, DoT, encrypted, listener
from harness import HOST, expected_address, question, status, values, wait_until

GAMES, SHOP = "games.example", "shop.example"
EMMA = "emma-k7f3q9x2m4w8"
HOME, AWAY, BEYOND = "127.0.0.1", "127.0.1.5", "127.0.2.5"
FAMILY = {"devices": [{"name": "Emma's phone", "match": [f"device:{EMMA}"]}],
          "groups": [{"name": "kids", "clients": ["Emma's phone"], "rules": [GAMES]}]}
every_protocol = pytest.mark.parametrize("connect", [DoT, HTTP1, HTTP2])


def listeners(world, **changes):
    leaf = world.intermediate.issue(HOST, f"*.{HOST}")
    return encrypted(world, certificate=leaf.chain_file, key=leaf.key_file, **changes)


def serve(world, **settings):
    """A proxy whose ports are all open. The encrypted ones open a moment after the first."""
    proxy = world.proxy(**settings)
    proxy.http("/healthz")
    return proxy


def open_to_known_devices(world, **settings):
    return serve(world, allow_clients=[HOME], **FAMILY | settings, encrypted=listeners(
        world, allow_clients=["127.0.0.0/23"], known_devices_only=True))


def is_emma(device):
    return values(device.ask(GAMES)) == ["0.0.0.0"]


@every_protocol
def test_the_server_name_names_the_device(world, connect):
    proxy = serve(world, encrypted=listeners(world), **FAMILY)
    names = {f"{EMMA}.{HOST}": True, f"{EMMA}.{HOST}".upper(): True, HOST: False, f"ben.{HOST}": False}
    assert {name: is_emma(connect(world, proxy, server_name=name)) for name in names} == names


def test_other_server_names_name_nobody(world):
    proxy = serve(world, encrypted=listeners(world), **FAMILY)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.load_verify_locations(world.root.file)
    for name in [None, EMMA, f"{EMMA}.other.example", f"{EMMA}.x.{HOST}", f"{EMMA}.{HOST}.example", f"\x1b[2J.{HOST}"]:
        with listener(proxy, "dot").stream(context, name) as stream:
            stream.send(question(GAMES))
            assert values(stream.receive()) == [expected_address(GAMES)], name


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3], ids=["1.2", "1.3"])
def test_a_resumed_session_keeps_its_device(world, version):
    proxy = serve(world, encrypted=listeners(world), **FAMILY)
    first = DoT(world, proxy, server_name=f"{EMMA}.{HOST}", version=version)
    assert is_emma(first)
    second = DoT(world, proxy, server_name=f"{EMMA}.{HOST}", version=version, resuming=first)
    assert second.socket.session_reused and is_emma(second)


def test_the_path_comes_before_the_server_name(world):
    proxy = serve(world, encrypted=listeners(world), **FAMILY)
    assert is_emma(HTTP2(world, proxy, server_name=f"ben.{HOST}", path=f"/dns-query/{EMMA}"))


@every_protocol
def test_only_the_certificate_counts_where_one_is_demanded(world, connect):
    authority = world.authority("Devices")
    proxy = serve(world, encrypted=listeners(world, client_ca_file=authority.file), **FAMILY)
    assert not is_emma(connect(world, proxy, authority.issue("ben"), server_name=f"{EMMA}.{HOST}"))
    assert is_emma(connect(world, proxy, authority.issue(EMMA), server_name=f"ben.{HOST}"))


@every_protocol
def test_from_outside_only_a_configured_device_is_answered(world, connect):
    proxy = open_to_known_devices(world)

    def ask(source, name):
        return status(connect(world, proxy, source=source, server_name=name).ask(SHOP))

    assert ask(HOME, HOST) == ask(AWAY, f"{EMMA}.{HOST}") == "NOERROR"
    assert ask(AWAY, HOST) == ask(AWAY, f"ben.{HOST}") == ask(BEYOND, f"{EMMA}.{HOST}") == "REFUSED"
    assert {status(proxy.ask(SHOP, source=AWAY, tcp=tcp)) for tcp in (False, True)} == {"REFUSED"}
    away = connect(world, proxy, source=AWAY, server_name=f"{EMMA}.{HOST}")
    assert is_emma(away)
    proxy.reload(devices=[], groups=[])
    assert status(away.ask(SHOP)) == "REFUSED"


def test_the_listeners_own_list_replaces_the_general_one(world):
    proxy = serve(world, encrypted=listeners(world, allow_clients=[AWAY]))
    assert DoT(world, proxy, source=AWAY).resolves(SHOP) and proxy.resolves(SHOP, source=HOME)
    assert status(DoT(world, proxy, source=HOME).ask(SHOP)) == "REFUSED"


def test_explain_knows_who_may_ask(world):
    proxy = open_to_known_devices(world)

    def explain(*clients):
        options = [word for client in clients for word in ("--client", client)]
        return json.loads(proxy.run("explain", GAMES, *options, "--json").stdout)

    assert explain(AWAY, f"device:{EMMA}")["verdict"] == "blocked"
    assert "only over DoT or DoH, as a configured device" in explain(AWAY)["reason"]
    assert "names no configured device" in explain(AWAY, "device:ben")["reason"]
    assert "encrypted.allow_clients" in explain(BEYOND, f"device:{EMMA}")["reason"]


def test_strangers_push_out_neither_connections_nor_log_rows(world):
    proxy = open_to_known_devices(world, limits={"tcp_connections": 3, "tcp_idle": "60s"})
    family = [DoT(world, proxy, source=HOME), HTTP2(world, proxy, source=AWAY, path=f"/dns-query/{EMMA}")]
    assert all(device.resolves(SHOP) for device in family)
    for number in range(10, 20):
        stranger = DoT(world, proxy, source=f"127.0.1.{number}")
        assert {status(stranger.ask("stranger.example")) for _ in range(20)} == {"REFUSED"}
    family.append(DoT(world, proxy, source=HOME))
    with pytest.raises(OSError):
        DoT(world, proxy, source="127.0.1.30")
    assert all(device.resolves(SHOP) for device in family)

    def logged():
        return [row["name"] for row in proxy.api("queries?limit=1000").json()["queries"]]

    wait_until(lambda: logged().count(SHOP) == 5)
    assert logged().count("stranger.example") <= 21


def test_check_warns_where_the_door_is_wider_than_it_looks(world):
    def warnings(name=EMMA, **changes):
        proxy = world.proxy(start=False, devices=[{"name": "phone", "match": [f"device:{name}"]}],
                            encrypted=listeners(world, **{"allow_clients": ["0.0.0.0/0"]} | changes))
        return " ".join(json.loads(proxy.run("check", "--json").stdout)["warnings"])

    assert warnings(known_devices_only=True) == ""
    assert "open resolver" in warnings() and "guess" not in warnings("emma")
    assert "device:emma is short enough to guess" in warnings("emma", known_devices_only=True)
    assert warnings("emma", known_devices_only=True, client_ca_file=world.root.file) == ""
    assert "no effect" in warnings(known_devices_only=True, allow_clients=None)


def test_a_profile_for_dot_carries_the_device_in_the_server_name(world):
    proxy = serve(world, encrypted=listeners(world))
    profile = plistlib.loads(proxy.api(f"profile?protocol=dot&port=853&device={EMMA}").body)
    assert profile["PayloadContent"][0]["DNSSettings"] == {"DNSProtocol": "TLS", "ServerName": f"{EMMA}.{HOST}"}
    assert "host name" in proxy.run("profile", "--protocol", "tls", "--port", "853", "--device", "a@b").stderr
    proxy.configure(encrypted={"certificate": world.leaf.chain_file, "key": world.leaf.key_file})
    assert f"*.{HOST}" in proxy.run("profile", "--protocol", "tls", "--port", "853", "--device", EMMA).stderr
