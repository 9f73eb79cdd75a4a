"""The JSON API: who may use it, what it refuses, and that it is as described."""

import http.client
import json
import plistlib
import socket
import ssl
import time

import jsonschema
import pytest

from harness import HOST, concurrently, new_port

DASHBOARD = {"X-Pinion-Dashboard": "1"}


def sign_in(proxy, token=None, **headers):
    body = json.dumps({"token": token or proxy.token}).encode()
    return proxy.http("/api/v1/session", "POST", body, DASHBOARD | headers)


def cookie(proxy):
    return {"Cookie": sign_in(proxy).headers["Set-Cookie"].split(";")[0]}


def bearer(proxy, token):
    return proxy.http("/api/v1/status", headers={"Authorization": f"Bearer {token}"})


def closed(schema):
    """The description leaves room for later fields, but must list every present one."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    extra = {"additionalProperties": False} if "properties" in schema else {}
    return {key: closed(value) for key, value in schema.items()} | extra


def test_every_route_answers_as_described(world):
    listed = world.file("ads.txt", "ads.example\nnot a rule\n")
    proxy = world.proxy(world.upstream().entry(pins=[world.root.pin], pins_expire="2099-01-01"),
                        blocking={"lists": [listed], "rules": ["ads.example"]})
    assert proxy.resolves("shop.example") and proxy.blocks("ads.example")
    description = closed(proxy.api("openapi.json").json())
    calls = [
        ("POST", "rules", {"action": "block", "name": "a.example"}),
        ("POST", "rules", {"action": "allow", "name": "a.example", "duration": 60}),
        ("POST", "pause", {"duration": "1m", "client": "127.0.0.9"}),
        ("POST", "portal", {"duration": "1m", "resolver": f"127.0.0.1:{new_port()}"}),
        *(("GET", route, None) for route in ["status", "queries", "top", "activity", "rules", "lists", "openapi.json",
                                             "explain?name=ads.example", "devices", "services", "requests"]),
        *(("POST", route, None) for route in ["resume", "flush", "reload", "lists/update"]),
        ("PUT", "settings/records/a.lan", {"records": ["A 10.0.0.1"]}), ("PATCH", "settings/blocking", {"ttl": "1m"}),
        *(("GET", route, None) for route in ["settings/lists", "settings/blocking", "edits", "catalogue", "backup",
                                             "lists?unique=true"]),
        ("DELETE", "settings/records/a.lan", None), ("DELETE", "edits?all=true", None),
        ("DELETE", "rules?name=a.example", None), ("DELETE", "portal", None),
        ("POST", "restore", proxy.api("backup").json())]
    templates = {"/settings/lists": "/settings/{kind}", "/settings/records/a.lan": "/settings/{kind}/{name}"}
    paths = {route: templates.get(path := "/" + route.split("?")[0], path) for _, route, _ in calls}
    for method, route, body in calls:
        operation = description["paths"][paths[route]][method.lower()]
        response = proxy.api(route, method, body)
        assert response.status == 200, response.text
        schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
        jsonschema.validate(response.json(), schema | {"components": description["components"]})
        assert proxy.http(f"/api/v1/{route}", method).status == 401
    elsewhere = {"/session", "/sessions", "/password", "/login", "/profile",
                 "/queries.csv", "/requests/grant", "/help/blocked", "/help/allow", "/imports", "/imports/{id}",
                 "/imports/{id}/preview", "/imports/{id}/yaml", "/imports/{id}/apply"}
    assert set(description["paths"]) == set(paths.values()) | elsewhere


def test_the_token_is_private_lasting_and_never_logged(world):
    proxy = world.proxy(log={"level": "debug"})
    token = proxy.token
    assert (proxy.state_dir / "admin.token").stat().st_mode & 0o777 == 0o600 and len(token) >= 32
    assert [bearer(proxy, guess).status for guess in ("", token[:-1], token + "0", token)] == [401, 401, 401, 200]
    assert bearer(proxy.restart(), token).status == 200 and token not in proxy.log


def test_a_new_token_file_ends_the_old_token_and_its_sessions(world):
    proxy = world.proxy(admin={"token_file": world.file("token", "first token\r\n")})
    session = cookie(proxy)
    assert proxy.restart().http("/api/v1/status", headers=session).status == 200
    world.file("token", "second")
    proxy.reload()
    assert proxy.http("/api/v1/status", headers=session).status == bearer(proxy, "first token").status == 401
    world.file("token", "\n")
    proxy.reload(expect="error")
    assert bearer(proxy, "second").status == 200 and bearer(proxy, "").status == 401


def test_guesses_are_slowed_but_the_owner_is_not_locked_out(world):
    proxy = world.proxy()
    session, started = cookie(proxy), time.monotonic()
    statuses = concurrently(lambda number: bearer(proxy, f"guess{number}").status, range(40))
    assert set(statuses) == {401, 429} and statuses.count(401) <= 10 + time.monotonic() - started
    assert proxy.http("/api/v1/status", headers=session).status == bearer(proxy, proxy.token).status == 200


def test_a_cookie_serves_only_the_dashboards_own_page(world):
    proxy = world.proxy(admin={"hosts": ["dns.home.example"]}, records=["pi.home.arpa A 192.168.1.2"])
    assert sign_in(proxy, "wrong").status == 401 and sign_in(proxy, Host="rebound.example").status == 403
    assert "HttpOnly; SameSite=Strict" in sign_in(proxy).headers["Set-Cookie"]
    session = cookie(proxy)

    def flush(**headers):
        return proxy.http("/api/v1/flush", "POST", headers=session | headers).status

    assert flush() == flush(**DASHBOARD, **{"Sec-Fetch-Site": "same-site"}) == 403
    hosts = {"DNS.home.example:9153": 200, "pi.home.arpa": 200, "localhost": 200, "[::1]:1": 200,
             "rebound.example": 403, "127.0.0.1.rebound.example": 403}
    assert {host: flush(**DASHBOARD, Host=host) for host in hosts} == hosts
    name, value = session["Cookie"].split("=")
    extended = f"{name}={int(value.split('.')[0]) + 1}.{value.split('.')[1]}"
    assert flush(**DASHBOARD, Cookie=extended) == 401
    assert "default-src 'none'" in proxy.http("/").headers["Content-Security-Policy"]


def test_bad_requests_get_a_reason(world):
    proxy = world.proxy()
    cases = [
        ("GET", "nothing", None, 404, "no such route"), ("GET", "flush", None, 405, "POST"),
        ("GET", "queries?limt=5", None, 400, '"limit"'), ("GET", "queries?limit=0", None, 400, "1 to 1000"),
        ("GET", f"queries?before={10 ** 30}", None, 400, "before"), ("GET", "queries?result=x", None, 400, "blocked"),
        ("GET", "explain?name=a..b", None, 400, "domain name"), ("GET", "profile", None, 400, "encrypted"),
        ("POST", "pause", [], 400, "object"), ("POST", "pause", {}, 400, "missing"),
        ("POST", "pause", {"duration": -1}, 400, "duration"), ("POST", "pause", {"duration": 1e300}, 400, "duration"),
        ("POST", "pause", {"duration": "1m", "client": ["x"]}, 400, "client"),
        ("POST", "rules", {"action": "block", "name": "."}, 400, "domain name"),
        ("POST", "rules", {"action": "block", "name": "ad*.example"}, 400, "wildcard"),
        ("POST", "portal", {"duration": "2h"}, 400, "at most"),
        ("DELETE", "rules?name=a.example", None, 404, "no manual rule")]
    for method, route, body, status, reason in cases:
        response = proxy.api(route, method, body)
        assert response.status == status and reason in response.json()["error"], (route, body, response.text)
    assert proxy.api(f"queries?before=0&after={2 ** 63 - 2}&since=9999-12-31").json()["queries"] == []


@pytest.mark.parametrize("request_text, status", [
    ("not http\r\n\r\n", 400), (f"GET /{'a' * 40000} HTTP/1.1\r\n\r\n", 414),
    (f"GET / HTTP/1.1\r\nx: {'a' * 40000}\r\n\r\n", 431),
    ("POST /api/v1/rules HTTP/1.1\r\ncontent-length: 1000000000\r\n\r\n", 413)], ids=lambda value: str(value)[:9])
def test_malformed_and_oversized_requests_are_refused_early(world, request_text, status):
    proxy = world.proxy()
    assert proxy.http("/healthz").status == 200
    with socket.create_connection(proxy.admin_address, timeout=5) as connection:
        connection.sendall(request_text.encode())
        response = http.client.HTTPResponse(connection)
        response.begin()
        assert response.status == status and json.load(response)["error"]


def test_idle_connections_do_not_shut_out_the_health_check(world):
    proxy = world.proxy()
    assert proxy.http("/healthz").status == 200
    for _ in range(100):
        world.enter_context(socket.create_connection(proxy.admin_address))
    assert proxy.http("/readyz").status == 200 and proxy.descriptors() < 100


@pytest.mark.parametrize("names", [(HOST, "127.0.0.1"), ("*.home.example",), ("127.0.0.1",)], ids="+".join)
def test_it_can_be_served_over_tls(world, names):
    leaf = world.intermediate.issue(*names)
    proxy = world.proxy(admin={"certificate": leaf.chain_file, "key": leaf.key_file})
    assert proxy.resolves("shop.example") and "shop.example" in proxy.run("log").stdout
    context = ssl.create_default_context(cafile=world.root.file)
    context.check_hostname = False
    connection = http.client.HTTPSConnection(*proxy.admin_address, context=context)
    connection.request("POST", "/api/v1/session", json.dumps({"token": proxy.token}), DASHBOARD)
    assert connection.getresponse().headers["Set-Cookie"].endswith("; Secure")
    connection.close()


def test_a_profile_can_be_downloaded(world):
    port = new_port()
    proxy = world.proxy(encrypted={"name": HOST, "certificate": world.leaf.chain_file, "key": world.leaf.key_file,
                                   "doh": [f"127.0.0.1:{port}"]})
    assert proxy.api("status").json()["profiles"] == ["https"]
    settings = plistlib.loads(proxy.api("profile?device=tablet").body)["PayloadContent"][0]["DNSSettings"]
    assert settings["ServerURL"] == f"https://{HOST}:{port}/dns-query/tablet"
