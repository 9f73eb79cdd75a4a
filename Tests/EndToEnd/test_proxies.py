"""Upstreams, downloads and commands through SOCKS5 and HTTP proxies, and never around them."""

import json

import pytest

from harness import HOST, answer, concurrently, error_text, wait_until
from proxy_support import EXIT, PUBLISHER, ForwardProxy, scripted_proxy, slow_proxy
from test_pin_updates import Publisher, fresh_name
from trust_support import error_reasons, spare_pin


@pytest.fixture(params=["socks5", "http"])
def tunnel(world, request):
    return ForwardProxy(world, request.param)


def sources(upstream):
    return {connection.source for connection in upstream.connections}


def signing_in(world, password, name="password"):
    return {"proxy_username": "me", "proxy_password_file": world.file(name, password)}


@pytest.mark.parametrize("transport", ["dot", "doh", "doh1"])
def test_the_proxy_finds_the_host_and_carries_every_connection(world, upstream, tunnel):
    bootstrap = world.upstream("udp")
    proxy = world.proxy(upstream.entry(addresses=None), proxy=tunnel.start().url, bootstrap=[bootstrap.url])
    for _ in range(2):
        assert all(concurrently(proxy.resolves, [fresh_name() for _ in range(20)]))
        upstream.hang_up("goaway" if upstream.transport == "doh" else "close")
    assert sources(upstream) == {EXIT} and not bootstrap.received


def test_pins_hold_and_an_upstream_may_have_another_proxy_or_none(world, transport, tunnel):
    pinned, mispinned, direct = (world.upstream(transport) for _ in range(3))
    router = world.upstream("udp")
    proxy = world.proxy(
        pinned.entry(proxy=tunnel.start().url, pins=[world.root.pin]),
        mispinned.entry(proxy=tunnel.url, pins=[spare_pin(world)], match_domains=["wrong.example"]),
        direct.entry(proxy="", match_domains=["direct.example"]), router.entry(match_domains=["lan"]),
        proxy=scripted_proxy(world, "socks5", None), **signing_in(world, "for the general proxy only"))
    assert proxy.resolves("a.example") and proxy.resolves("direct.example") and proxy.resolves("nas.lan")
    assert proxy.fails("wrong.example") and error_reasons(proxy, mispinned.name) == {"pin_mismatch"}
    assert (sources(pinned), sources(direct), mispinned.received) == ({EXIT}, {"127.0.0.1"}, [])


def test_a_password_is_checked_never_shown_and_followed_in_its_file(world, tunnel):
    upstream = world.upstream()
    tunnel.start(password="open-sesame")
    without = world.proxy(upstream, proxy=tunnel.url)
    proxy = world.proxy(upstream, proxy=tunnel.url, **signing_in(world, "not-this\n"))
    for refused in (without, proxy):
        assert "sign in" in error_text(refused.ask("a.example"))
        assert error_reasons(refused, upstream.name) == {"proxy_authentication"}
    world.file("password", "\ufeffopen-sesame\r\n")
    wait_until(lambda: proxy.resolves(fresh_name()))
    shown = proxy.log + proxy.run("check").stdout + proxy.run("doctor").stdout + proxy.api("backup").text
    assert "not-this" not in shown and "open-sesame" not in shown and sources(upstream) == {EXIT}


def test_a_reload_moves_to_the_proxy_and_its_outage_is_not_bypassed(world, upstream, tunnel):
    proxy = world.proxy(upstream)
    assert proxy.resolves("before.example")
    proxy.reload(proxy=tunnel.url)
    assert proxy.fails("after.example") and error_reasons(proxy, upstream.name) == {"proxy_connect"}
    wait_until(lambda: not upstream.open_connections)
    tunnel.start()
    wait_until(lambda: proxy.resolves(fresh_name()))
    assert [connection.source for connection in upstream.connections] == ["127.0.0.1", EXIT]


def test_each_fault_of_a_proxy_has_a_reason_and_a_text(world):
    upstream = world.upstream()
    cases = {
        "socks-refuses": ("proxy_refused", "socks5", b"\5\0", b"\5\2\0\1\0\0\0\0\0\0"),
        "http-refuses": ("proxy_refused", "http", b"HTTP/1.1 403 Forbidden\r\n\r\n<p>No"),
        "ntlm": ("proxy_authentication", "http", b"HTTP/1.1 407 No\r\nProxy-Authenticate: NTLM\r\n\r\n"),
        "not-socks": ("proxy_protocol", "socks5", b"HTTP/1.1 400 Bad Request\r\n\r\n"),
        "endless": ("proxy_protocol", "http", b"HTTP/1.1 200 OK\r\n" + b"X: y\r\n" * 5000),
        "hangs-up": ("proxy_protocol", "http", None),
        "stalls": ("proxy_timeout", "socks5", b"\5\0"),
    }
    entries = [upstream.entry(name=name, match_domains=[f"{name}.example"], proxy=scripted_proxy(world, *case[1:]))
               for name, case in cases.items()]
    proxy = world.proxy(*entries, timeout="1s")
    assert all("proxy" in text for text in concurrently(lambda name: error_text(proxy.ask(f"{name}.example")), cases))
    assert {name: error_reasons(proxy, name) for name in cases} == {name: {case[0]} for name, case in cases.items()}
    report = json.loads(proxy.run("doctor", "--json").stdout)
    found = {item["name"]: item["addresses"][0]["problem"]["reason"] for item in report["upstreams"]}
    assert found == {name: case[0] for name, case in cases.items()}
    assert "NTLM" in proxy.log and "only port 443" in proxy.log and not upstream.connections


def test_a_slow_tunnel_is_waited_for(world, upstream):
    proxy = world.proxy(upstream, proxy=slow_proxy(world, upstream, 2.5), timeout="8s")
    assert proxy.resolves("a.example", timeout=9) and not error_reasons(proxy, upstream.name)


def test_lists_and_bundles_come_through_a_proxy_that_only_the_bootstrap_knows(world, tunnel):
    upstream, publisher = world.upstream(), Publisher(world)
    bootstrap = world.upstream("udp", script=lambda query: answer(
        query, *["@ 300 A 127.0.0.1"][:query.question[0].rdtype == 1]))
    plain = world.file_server({"/ads": "ads.example", "/pins": publisher.sign(1, other={"pin_mode": "report"})})
    secure = world.file_server({"/spies": "spy.example"}, certificate=world.intermediate.issue(PUBLISHER))
    proxy = world.proxy(
        upstream, proxy=tunnel.url.replace("127.0.0.1", "proxy.corp.example"), bootstrap=[bootstrap.url],
        blocking={"lists": [plain.url("/ads"), secure.url("/spies", PUBLISHER)]},
        pin_updates=publisher.settings(plain.url("/pins", PUBLISHER)), env={"SSL_CERT_FILE": world.root.file},
        **signing_in(world, "wrong"))
    wait_until(lambda: "the proxy" in json.dumps(proxy.api("lists").json()["lists"][1]))
    tunnel.start(password="right")
    assert "did not let pinion sign in" in proxy.run("lists", "update").stdout
    assert not plain.requests and not secure.requests
    world.file("password", "right")
    assert proxy.run("lists", "update").returncode == 0
    assert proxy.blocks("ads.example") and proxy.blocks("spy.example")
    wait_until(lambda: proxy.metric("pinion_pin_updates_total", result="applied") and proxy.resolves(fresh_name()))
    assert {request.source for request in plain.requests + secure.requests} == {EXIT}
    assert {query.name for query in bootstrap.received} == {"proxy.corp.example"}


def test_pins_and_doctor_use_the_proxy(world, upstream, tunnel):
    proxy = world.proxy(upstream.entry(addresses=None), proxy=tunnel.url, start=False)
    pins = ("pins", upstream.url, "--ca-file", world.root.file, "--json")
    assert "cannot be reached" in proxy.run(*pins).stderr
    broken = world.proxy(upstream, proxy=tunnel.url, timeoutt="1s", start=False)
    assert broken.run(*pins, "--address", "127.0.0.1").returncode == 2 and not upstream.connections
    tunnel.start()
    assert world.root.pin in json.loads(proxy.run(*pins).stdout)["recommended_pins"]
    doctor = proxy.run("doctor")
    assert doctor.returncode == 0 and f"through {tunnel.url}" in doctor.stdout and sources(upstream) == {EXIT}


def test_doctor_mentions_a_proxy_variable_only_when_direct_connections_fail(world, upstream):
    proxy = world.proxy(upstream, start=False, env={"HTTPS_PROXY": "http://me:secret@127.0.0.1:1"})
    assert "HTTPS_PROXY" not in proxy.run("doctor").stdout
    upstream.stop()
    report = proxy.run("doctor").stdout
    assert "HTTPS_PROXY is set" in report and "secret" not in report


def test_mistakes_name_their_cause(world):
    socks, dot, empty = "socks5://127.0.0.1:9050", f"tls://{HOST}", world.file("empty", "\n")
    for settings, cause in [
        ({"proxy": "127.0.0.1:9050"}, "socks5://HOST:PORT"),
        ({"proxy": "https://127.0.0.1:3128"}, '"https" is not a kind of proxy'),
        ({"proxy": "http://wpad/proxy.pac"}, "no PAC file"),
        ({"proxy": "http://me:secret@127.0.0.1:3128"}, "proxy_password_file"),
        ({"proxy": socks, "proxy_username": "me"}, "give both"),
        ({"proxy": socks, "proxy_username": "me", "proxy_password_file": empty}, "no password on its first line"),
        ({"proxy": socks} | signing_in(world, "x" * 256, "long"), "255 bytes"),
        (signing_in(world, "secret"), "no proxy to sign in to"),
        ({"proxy": "http://proxy.example:3128", "bootstrap": []}, "nothing can resolve proxy.example"),
        ({"bootstrap": [{"url": "quad9", "proxy": socks}]}, "never uses a proxy"),
        ({"upstreams": [{"url": "udp://127.0.0.9", "proxy": socks}]}, "never goes through a proxy"),
        ({"upstreams": [socks]}, "not a protocol that pinion speaks"),
    ]:
        result = world.proxy(start=False, **{"upstreams": [dot]} | settings).run("check")
        assert result.returncode == 2 and cause in result.stderr and "secret" not in result.stderr, settings
    assert world.proxy(dot, proxy="socks5h://localhost/", bootstrap=[], start=False).run("check").returncode == 0


def test_the_api_cannot_name_a_proxy(world):
    proxy = world.proxy(proxy="socks5://127.0.0.1:9")
    for keys in ({"proxy": ""}, {"proxy": "socks5://127.0.0.1:10"}, signing_in(world, "x")):
        body = json.loads(json.dumps({"url": "quad9"} | keys, default=str))
        assert proxy.api("settings/upstreams/quad9", "PUT", body).status == 400


def test_the_api_cannot_go_around_an_upstreams_own_proxy(world):
    upstream = world.upstream()
    proxy = world.proxy(upstream.entry(name="quad9", proxy="socks5://127.0.0.1:9"))
    for name in ("quad9", "cloudflare"):
        assert "proxy of its own" in proxy.api(f"settings/upstreams/{name}", "PUT", {"url": name}).json()["error"]
