"""DoH behind a reverse proxy, which names the client in X-Forwarded-For."""

import http.client
from contextlib import closing

import dns.message
import pytest

from device_support import HTTP1, HTTP2, MESSAGE, encrypted, listener
from harness import expected_address, new_port, question, status, values, wait_until

NAME = "games.example"
PROXY, KID = "127.0.0.2", "192.168.7.70"
KIDS = [{"name": "kids", "clients": [KID, "fd00::70", "device:kids-ipad"], "rules": [NAME]}]


def serve(world, **settings):
    listeners = {"doh_plain": [f"127.0.0.1:{new_port()}"], "trusted_proxies": [PROXY, "10.9.0.0/16"]}
    return world.proxy(encrypted=listeners, groups=KIDS, **settings)


def outcome(proxy, *lines, source=PROXY, path="/dns-query"):
    wire = question(NAME).to_wire()
    port = listener(proxy, "doh_plain").port
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=20, source_address=(source, 0))) as connection:
        connection.putrequest("POST", path)
        headers = [("Content-Type", MESSAGE), ("Content-Length", len(wire))]
        for name, value in headers + [("X-Forwarded-For", line) for line in lines]:
            connection.putheader(name, value)
        connection.endheaders(wire)
        if (response := connection.getresponse()).status != 200:
            return response.status
        reply = dns.message.from_wire(response.read())
    return {("0.0.0.0",): "blocked", (expected_address(NAME),): "answered"}.get(tuple(values(reply)), status(reply))


def test_the_client_is_the_last_address_that_is_no_proxy(world):
    proxy = serve(world)
    cases = {
        (): "answered", ("",): "answered", (KID,): "blocked", (f"{KID}:4711",): "blocked", ("fd00::70",): "blocked",
        ("[fd00::70]:4711",): "blocked", (f"::ffff:{KID}",): "blocked", (f"junk, {KID} ,10.9.0.1,",): "blocked",
        ("192.168.7.71", KID, "10.9.0.1"): "blocked", (KID, "192.168.7.71"): "answered", ("10.9.0.1",): "answered",
        ("127.0.0.1, 203.0.113.9",): "REFUSED", (f"{KID}, unknown",): 400, (f"{KID}:x",): 400, ("\xff",): 400}
    assert {lines: outcome(proxy, *lines) for lines in cases} == cases
    assert outcome(proxy, path="/dns-query/kids-ipad") == "blocked"


def test_only_a_trusted_proxy_is_believed_and_a_reload_changes_which(world):
    proxy = serve(world)
    assert [outcome(proxy, line, source="127.0.0.3") for line in (KID, "junk")] == ["answered"] * 2
    proxy.reload(encrypted={"trusted_proxies": ["127.0.0.3"]})
    assert (outcome(proxy, KID, source="127.0.0.3"), outcome(proxy, KID)) == ("blocked", "answered")


def test_the_rate_limit_and_the_log_see_the_client(world):
    proxy = serve(world, limits={"client_rate": 1})
    wait_until(lambda: outcome(proxy, KID) == "REFUSED", interval=0)
    assert outcome(proxy, "192.168.7.71") == "answered"
    wait_until(lambda: "192.168.7.71" in proxy.run("log").stdout)
    assert PROXY not in proxy.run("log").stdout


@pytest.mark.parametrize("connect", [HTTP1, HTTP2])
def test_the_tls_listener_believes_proxies_too(world, connect):
    proxy = world.proxy(encrypted=encrypted(world, trusted_proxies=[PROXY]), groups=KIDS)
    headers = {"content-type": MESSAGE, "x-forwarded-for": KID}
    for source, address in [(PROXY, "0.0.0.0"), ("127.0.0.3", expected_address(NAME))]:
        reply = connect(world, proxy, source=source).request("POST", "/dns-query", question(NAME).to_wire(), headers)
        assert values(reply.message) == [address]
