"""/help, where a device lifts its own blocks or asks for that, and the requests that result."""

import http.client
import json
import signal

import jsonschema
import pytest

from harness import answer, asked_name, usual_answer

EMMA, EMMA_TOO, BEN, GUEST, PROXY = (f"127.0.0.{number}" for number in range(21, 26))
DEVICES = [{"name": "Emma", "match": [EMMA, EMMA_TOO]}, {"name": "Ben", "match": [BEN]}]
GROUPS = [{"name": "teens", "clients": ["Emma"], "self_service": "allow", "services": ["tiktok"]},
          {"name": "kids", "clients": ["Ben"], "self_service": "ask"}]
ALIASES = {"cloaked.example": "ads.example", "video.ads.example": "www.tiktok.com"}


def with_aliases(query):
    if target := ALIASES.get(asked_name(query)):
        return answer(query, f"@ 300 CNAME {target}.", f"{target}. 300 A 45.0.0.1")
    return usual_answer(query)


@pytest.fixture
def home(world):
    return world.proxy(world.upstream(script=with_aliases), devices=DEVICES, groups=GROUPS,
                       blocking={"lists": [world.file("ads.txt", "ads.example\nads.tiktok.com\n")]})


def fetch(proxy, source, path, name=None, headers=None):
    """The status and the body, for a device at that address."""
    connection = http.client.HTTPConnection(*proxy.admin_address, timeout=30, source_address=(source, 0))
    body = name and json.dumps({"name": name})
    connection.request("POST" if name else "GET", path, body, {"Content-Type": "application/json"} | (headers or {}))
    with connection.getresponse() as response:
        content = response.read()
    connection.close()
    return response.status, json.loads(content) if content.startswith(b"{") else content


def report(proxy, source, **options):
    return fetch(proxy, source, "/help/blocked", **options)[1]


def allow(proxy, source, name):
    """Meets the block, and then taps on it."""
    assert proxy.blocks(name, source=source)
    return fetch(proxy, source, "/help/allow", name)


def check_described(proxy, path, method, body):
    description = proxy.api("openapi.json").json()
    schema = description["paths"][path][method]["responses"]["200"]["content"]["application/json"]["schema"]
    jsonschema.validate(body, schema | {"components": description["components"]})


def test_a_device_sees_its_own_blocks_from_all_addresses_on_a_busy_network(home):
    assert home.blocks("a.ads.example", source=EMMA) and home.blocks("b.ads.example", source=EMMA_TOO)
    for number in range(2200):
        assert home.blocks(f"{number}.ads.example", source=BEN)
    assert report(home, EMMA)["names"] == ["b.ads.example", "a.ads.example"]
    assert len(report(home, BEN)["names"]) == 100
    check_described(home, "/help/blocked", "get", report(home, EMMA))


def test_an_allowed_name_is_for_one_device_and_stays_weak_after_a_crash(home):
    assert fetch(home, EMMA, "/help/allow", "ads.example")[0] == 403
    status, body = allow(home, EMMA, "ads.example")
    assert (status, body["status"]) == (200, "allowed") and 3500 < body["remaining_seconds"] <= 3600
    check_described(home, "/help/allow", "post", body)
    home.stop(signal.SIGKILL)
    home.start()
    assert home.resolves("ads.example", source=EMMA_TOO) and home.blocks("ads.example", source=BEN)
    assert "allow (self-service)" in home.run("rules").stdout
    assert "self-service" in home.run("explain", "ads.example", "--client", EMMA).stdout
    assert home.run("block", "ads.example", "--client", "Emma", "--for", "5m").returncode == 0
    assert allow(home, EMMA, "ads.example")[0] == 403
    assert [(rule["action"], rule["self_service"]) for rule in home.api("rules").json()["rules"]] == [
        ("allow", True), ("block", False)]


def test_what_cannot_be_lifted_is_refused_with_the_reason(home):
    for name in ("ads.tiktok.com", "video.ads.example"):
        status, body = allow(home, EMMA, name)
        assert status == 403 and "app or site" in body["error"]
    assert [entry["name"] for entry in report(home, EMMA)["locked"]] == ["ads.tiktok.com"]
    assert home.api("rules").json()["rules"] == []
    assert allow(home, EMMA, "cloaked.example")[0] == 200
    assert not home.blocks("cloaked.example", source=EMMA) and home.blocks("ads.example", source=EMMA)


def test_rules_and_requests_are_bounded_for_each_device(home):
    assert [allow(home, EMMA, f"{number}.ads.example")[0] for number in range(21)] == [200] * 20 + [429]
    assert [allow(home, BEN, f"{number}.ads.example")[0] for number in range(11)] == [200] * 10 + [429]


def test_a_request_outlasts_a_crash_and_is_granted_or_dismissed(home):
    for label in "abca":
        assert allow(home, BEN, f"{label}.ads.example")[1]["status"] == "waiting"
    home.stop(signal.SIGKILL)
    home.start()
    assert home.api("status").json()["requests"] == len(report(home, BEN)["waiting"]) == 3
    check_described(home, "/requests", "get", listed := home.api("requests").json())
    third, second, first = listed["requests"]
    assert (first["name"], first["device"], first["device_id"]) == ("a.ads.example", "Ben", "Ben")
    granted = home.api("requests/grant", "POST", {"id": first["id"]}).json()
    check_described(home, "/requests/grant", "post", granted)
    assert 3500 < granted["rule"]["remaining_seconds"] <= 3600 and granted["rule"]["self_service"]
    assert home.api("requests/grant", "POST", {"id": second["id"], "duration": ""}).json()["rule"]["expires"] is None
    assert [home.api(f"requests?id={third['id']}", "DELETE").status for _ in range(2)] == [200, 404]
    assert [home.blocks(f"{label}.ads.example", source=BEN) for label in "abc"] == [False, False, True]
    assert home.restart().api("requests").json() == {"requests": []}


def test_a_damaged_file_of_requests_is_reported(home):
    home.stop()
    (home.state_dir / "requests.json").write_text("{")
    assert home.start().api("requests").json() == {"requests": []} and "requests.json" in home.log
    assert allow(home, BEN, "ads.example")[0] == 200


@pytest.mark.parametrize("settings", [
    {"query_log": {"mode": "off"}}, {"query_log": {"privacy": "hide_names"}},
    {"query_log": {"privacy": "hide_clients"}}, {"allow_clients": ["127.0.0.1"]}, {"groups": []},
], ids=str)
def test_where_it_is_off_there_is_no_such_path(home, settings):
    assert home.blocks("ads.example", source=EMMA) and fetch(home, EMMA, "/help")[0] == 200
    home.reload(**settings)
    assert {fetch(home, EMMA, path)[0] for path in ("/help", "/help.html", "/help/blocked")} == {404}
    assert fetch(home, EMMA, "/help/allow", "ads.example")[0] == 404
    checked = home.run("check")
    assert ("self_service has no effect" in checked.stdout + checked.stderr) == ("query_log" in settings)


def test_other_sites_and_forged_addresses_get_nothing(home):
    home.reload(admin={"trusted_proxies": [PROXY]})
    assert home.blocks("ads.example", source=EMMA)
    for headers, status in [({"Host": "other.example"}, 403), ({"Content-Type": "text/plain"}, 415),
                            ({"Sec-Fetch-Site": "cross-site"}, 403)]:
        assert fetch(home, EMMA, "/help/allow", "ads.example", headers)[0] == status
    assert fetch(home, EMMA, "/help/blocked", headers={"Host": "other.example"})[0] == 403
    as_emma = {"X-Forwarded-For": EMMA}
    assert fetch(home, GUEST, "/help/blocked", headers=as_emma)[0] == 404
    assert report(home, BEN, headers=as_emma)["names"] == []
    assert report(home, PROXY, headers=as_emma)["names"] == ["ads.example"]


def test_the_read_token_sees_no_requests_and_no_queries(world):
    token = "r" * 40
    proxy = world.proxy(admin={"read_token_file": world.file("read.token", token)})
    assert [proxy.http(f"/api/v1/{route}", headers={"Authorization": f"Bearer {token}"}).status
            for route in ("status", "requests", "queries.csv")] == [200, 403, 403]


def test_the_read_token_sees_no_name_that_a_device_allowed(world, home):
    home.reload(admin={"read_token_file": world.file("read.token", "reader")})
    assert allow(home, EMMA, "private.ads.example")[0] == 200 and home.run("block", "other.example").returncode == 0
    rules = home.http("/api/v1/rules", headers={"Authorization": "Bearer reader"}).json()["rules"]
    assert [rule["name"] for rule in rules] == ["other.example"] and len(home.api("rules").json()["rules"]) == 2


def test_the_api_makes_a_self_service_rule_only_to_allow_a_name_for_a_device(home):
    rule = {"action": "allow", "name": "ads.example", "client": "Emma", "self_service": True}
    for wrong in (rule | {"action": "block"}, rule | {"self_service": "yes"},
                  {"action": "allow", "name": "ads.example", "self_service": True},
                  {"action": "allow", "name": "ads.example", "group": "teens", "self_service": True},
                  {"action": "allow", "service": "tiktok", "client": "Emma", "self_service": True}):
        response = home.api("rules", "POST", wrong)
        assert response.status == 400 and "self_service" in response.json()["error"], wrong
    assert home.api("rules").json()["rules"] == []

    for name in ("ads.example", "ads.tiktok.com"):
        assert home.api("rules", "POST", rule | {"name": name}).json()["rule"]["self_service"]
    assert home.restart().resolves("ads.example", source=EMMA) and home.blocks("ads.example", source=BEN)
    assert home.blocks("below.ads.example", source=EMMA) and home.blocks("ads.tiktok.com", source=EMMA)
