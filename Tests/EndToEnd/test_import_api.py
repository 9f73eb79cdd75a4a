"""Importing another server's file through the API, judged by how pinion then answers."""

import os
import signal
from pathlib import Path

import jsonschema
import pytest
import yaml

from harness import concurrently, status, values, wait_until
from import_support import ALLOW, DENY, DENY_REGEX, gravity, household, tables, zipped
from pod import with_control_group
from test_api import DASHBOARD, cookie

TABLET = "127.0.0.20"


def send(proxy, route, piece):
    return proxy.http(f"/api/v1/{route}", "PUT", piece, {"Authorization": f"Bearer {proxy.token}"})


def upload(proxy, content):
    """Returns the import's route."""
    begun = proxy.api(f"imports?size={len(content)}", "POST").json()
    route, size = f"imports/{begun['id']}", begun["piece_size"]
    for offset in range(0, len(content), size):
        assert send(proxy, f"{route}?offset={offset}", content[offset:offset + size]).status == 200
    return route


def preview(proxy, route):
    response = proxy.api(f"{route}/preview", "POST")
    assert response.status == 200, response.text
    description = proxy.api("openapi.json").json()["paths"]["/imports/{id}/preview"]["post"]
    jsonschema.validate(response.json(), description["responses"]["200"]["content"]["application/json"]["schema"])
    return response.json()


def carried(shown):
    return {entry["kind"]: entry["names"] for entry in shown["carried"]}


def imported(proxy, content):
    shown = preview(proxy, route := upload(proxy, content))
    response = proxy.api(f"{route}/apply", "POST")
    assert response.status == 200, response.text
    return shown


def edits(proxy):
    return proxy.api("edits").json()["edits"]


def test_a_teleporter_file_changes_nothing_until_it_is_applied_and_then_outlasts_a_crash(world):
    proxy = world.proxy(blocking={"rules": ["mine.example"]})
    archive = household(world, padding=3 << 20)
    shown = preview(proxy, route := upload(proxy, archive))
    assert shown["peer"] == "Pi-hole" and "DHCP" in shown["warnings"][0]
    assert carried(shown)["lists"] == ["ads"] and carried(shown)["groups"] == ["Children"]
    for subject in ["udp://127.0.0.1:5335", "house.example", "quad9-unfiltered", "DNSSEC"]:
        assert subject in " ".join(shown["omitted"])
    assert proxy.api(f"{route}/yaml").text == world.run("import", world.file("teleporter.zip", archive)).stdout
    assert edits(proxy) == [] and proxy.resolves("exact.example")

    assert proxy.api(f"{route}/apply", "POST").status == 200
    assert proxy.blocks("exact.example") and proxy.run("lists", "update").returncode == 0
    proxy.stop(signal.SIGKILL)
    proxy.start()
    names = ["mine", "ads", "exact", "a.exact", "b.tree", "a.tree", "games"]
    assert [name for name in names if proxy.blocks(f"{name}.example")] == ["mine", "ads", "exact", "b.tree"]
    assert proxy.blocks("games.example", source=TABLET)
    assert values(proxy.ask("photos.example")) == ["cellar.example.", "10.1.0.4"]
    routes = [entry["value"].get("match_domains") for entry in proxy.api("settings/upstreams").json()["entries"]]
    assert routes == [None, ["0.1.10.in-addr.arpa"]]
    before = edits(proxy)
    assert imported(proxy, archive)["carried"] == [] and edits(proxy) == before


def test_what_pinion_has_stays_and_a_group_keeps_the_device_that_has_another_name(world):
    proxy = world.proxy(devices=[{"name": "Emma", "match": [TABLET]}], records=["cellar.example A 10.9.9.9"],
                        blocking={"lists": [{"name": "ads", "source": world.file("own", "own.example\n")}]})
    shown = imported(proxy, household(world))
    assert carried(shown)["lists"] == ["ads-2"] and "devices" not in carried(shown)
    assert "Tablet" in " ".join(shown["omitted"]) and "cellar.example" in " ".join(shown["omitted"])
    assert proxy.run("lists", "update").returncode == 0
    assert proxy.blocks("own.example") and proxy.blocks("ads.example") and proxy.blocks("games.example", source=TABLET)
    assert values(proxy.ask("cellar.example")) == ["10.9.9.9"]


def test_adguard_home(world):
    proxy = world.proxy()
    shown = imported(proxy, b"""
schema_version: 28
dns: {upstream_dns: ["tls://127.0.0.1:8853"]}
user_rules: ["||ads.example^", "@@||ok.ads.example^", "||tv.example^$dnsrewrite=10.0.0.7"]
filtering: {blocking_mode: nxdomain}
clients:
  persistent:
    - {name: Tablet, ids: [127.0.0.20], use_global_settings: true, use_global_blocked_services: false,
       blocked_services: {ids: [tiktok]}}
""")
    assert shown["peer"] == "AdGuard Home" and "tls://127.0.0.1:8853" in " ".join(shown["omitted"])
    assert status(proxy.ask("a.ads.example")) == status(proxy.ask("tiktok.com", source=TABLET)) == "NXDOMAIN"
    assert proxy.resolves("ok.ads.example") and proxy.resolves("tiktok.com")
    assert values(proxy.ask("tv.example")) == ["10.0.0.7"]


def test_upstreams_that_only_stand_in_for_the_peers_are_not_spoken_of(world):
    proxy = world.proxy()
    shown = imported(proxy, b"schema_version: 28\ndns: {upstream_dns: ['gopher://127.0.0.1']}")
    assert shown["warnings"] == [] and "gopher" in str(shown["omitted"]) and "quad9" not in str(shown).lower()
    assert shown["existing"] == ["pinion keeps its upstreams: upstream1."]


def test_an_upload_cannot_read_a_file_of_the_host(world):
    proxy, private = world.proxy(), str(world.file("private.txt", "private.example\n"))
    adguard = {"schema_version": 28, "dns": {"upstream_dns_file": private},
               "filters": [{"enabled": True, "url": private}]}
    blocky = {"upstreams": {"groups": {"default": []}},
              "blocking": {"denylists": {"ads": [private]}, "clientGroupsBlock": {"default": ["ads"]}}}
    for config in [adguard, blocky]:
        shown = imported(proxy, yaml.dump(config).encode())
        assert "private.txt" in str(shown["omitted"]) and "private.example" not in str(shown)
        assert proxy.resolves("private.example")


def test_an_upload_goes_half_an_hour_after_its_last_use(world):
    advance = world.file("seconds", b"")
    proxy = world.proxy(env={"LD_PRELOAD": world.library("advance_clock.c"), "CLOCK_ADVANCE": advance})

    def uploads_at(minute):
        os.truncate(advance, minute * 60)
        assert proxy.http("/healthz").status == proxy.http("/healthz").status == 200
        return sum(".scratch-" in os.path.realpath(link) for link in (proxy.threads()[0] / "fd").iterdir())

    upload(proxy, b"replaced")
    route = "imports/" + proxy.api("imports?size=4", "POST").json()["id"]
    assert uploads_at(29) == 1 and send(proxy, route, b"ab").status == 200
    assert uploads_at(58) == 1
    assert uploads_at(60) == 0 and send(proxy, f"{route}?offset=2", b"cd").status == 404


def denying(count, stem="name"):
    rules = [({"type": DENY, "domain": f"{stem}-{number}.example"}, [0]) for number in range(count)]
    return gravity(tables(["Default"], domainlist=rules + [({"type": DENY_REGEX, "domain": "^x[0-9]"}, [0]),
                                                           ({"type": ALLOW, "domain": "x1.example"}, [0])]))


def test_thousands_of_rules_come_over_and_can_still_be_edited(world):
    proxy = world.proxy()
    assert imported(proxy, denying(2000, "long" * 10))["carried"][0]["count"] == 2002
    assert proxy.blocks("long" * 10 + "-1999.example") and proxy.blocks("x2.example") and proxy.resolves("x1.example")
    rules = edits(proxy)[0]["value"] + ["more.example"]
    assert proxy.api("settings/blocking", "PATCH", {"rules": rules}).status == 200 and proxy.blocks("more.example")


def test_a_preview_that_is_out_of_date_is_not_applied(world):
    proxy = world.proxy()
    route = upload(proxy, denying(1))
    assert proxy.api(f"{route}/apply", "POST").status == 400
    preview(proxy, route)
    assert proxy.api("settings/blocking", "PATCH", {"rules": ["new.example"]}).status == 200
    assert proxy.api(f"{route}/apply", "POST").status == 409 and proxy.resolves("name-0.example")
    preview(proxy, route)
    assert proxy.api(f"{route}/apply", "POST").status == 200
    assert proxy.blocks("name-0.example") and proxy.blocks("new.example")


def test_bad_uploads_are_refused_with_their_cause(world):
    proxy = world.proxy()
    assert "pinion import" in proxy.api(f"imports?size={(64 << 20) + 1}", "POST").json()["error"]
    records = "".join(f"10.0.0.1 n{number}.lan\n" for number in range(2001)).encode()
    for content, cause in [(b"", "empty"), (b"Dear diary", "AdGuardHome.yaml"), (zipped({"../x": b""}), "leads out"),
                           (zipped({"setupVars.conf": b"PIHOLE_DNS_1=9.9.9.9\n", "custom.list": records}), "2000")]:
        response = proxy.api(f"{upload(proxy, content)}/preview", "POST")
        assert response.status == 400 and cause in response.text
    route = "imports/" + proxy.api("imports?size=4", "POST").json()["id"]
    assert [send(proxy, f"{route}?offset={offset}", piece).status for offset, piece in
            [(0, b"ab"), (0, b"ab"), (2, b"cde"), (2, bytes(1 << 20))]] == [200, 400, 400, 413]
    assert "only 2" in proxy.api(f"{route}/preview", "POST").text
    upload(proxy, b"newer")
    assert send(proxy, f"{route}?offset=2", b"cd").status == 404 and edits(proxy) == []


def test_a_reader_that_hangs_and_dies_costs_only_the_import(world):
    proxy = world.proxy()
    route = upload(proxy, denying(20_000))

    def children():
        return [int(word) for task in proxy.threads() if (task / "children").exists()
                for word in (task / "children").read_text().split()]

    def interfere():
        child, = wait_until(children, interval=0.002)
        wait_until(lambda: b"read-import" in Path(f"/proc/{child}/cmdline").read_bytes(), interval=0.002)
        os.kill(child, signal.SIGSTOP)
        try:
            assert proxy.resolves("shop.example") and proxy.api("imports?size=1", "POST").status == 409
        finally:
            os.kill(child, signal.SIGALRM)
            os.kill(child, signal.SIGCONT)

    response, _ = concurrently(lambda step: step(), [lambda: proxy.api(f"{route}/preview", "POST"), interfere])
    assert response.status == 400 and "60 seconds" in response.text
    assert imported(proxy, denying(1)) and proxy.blocks("name-0.example")


def test_a_reader_stops_before_it_fills_the_container(world):
    proxy = world.proxy(wrapper=with_control_group("memory.max", 80 << 20))
    response = proxy.api(f"{upload(proxy, zipped({'pihole.toml': bytes(60 << 20)}))}/preview", "POST")
    assert response.status == 400 and "Raise the memory limit" in response.text
    assert imported(proxy, denying(1)) and proxy.blocks("name-0.example")


@pytest.mark.parametrize("closed_by", ["no token", "the read token", "admin.editing", "another site"])
def test_every_route_is_closed(world, closed_by):
    reader = "r" * 40
    proxy = world.proxy(admin={"read_token_file": world.file("read.token", reader)})
    preview(proxy, route := upload(proxy, denying(1)))
    token = {"the read token": reader, "admin.editing": proxy.token}.get(closed_by)
    if closed_by == "admin.editing":
        proxy.reload(admin={"editing": False})
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    if closed_by == "another site":
        headers = cookie(proxy) | DASHBOARD | {"Sec-Fetch-Site": "cross-site"}
    for method, path in [("POST", "imports?size=1"), ("PUT", route), ("POST", f"{route}/preview"),
                         ("GET", f"{route}/yaml"), ("POST", f"{route}/apply")]:
        assert proxy.http(f"/api/v1/{path}", method, None, headers).status == (403 if headers else 401)
    assert edits(proxy) == []


def test_a_preview_warns_of_a_lost_proxy_and_keeps_a_clients_upstream_with_its_group(world):
    proxy = world.proxy()
    tor = b"listen_addresses = ['127.0.0.1:53']\nserver_names = ['google']\nproxy = 'socks5://127.0.0.1:9050'\n"
    assert any("proxy is not carried over" in text for text in preview(proxy, upload(proxy, tor))["warnings"])
    blocky = {"upstreams": {"groups": {"default": ["tcp-tls:dns.example"], TABLET: ["1.1.1.3"]}}}
    shown = carried(preview(proxy, upload(proxy, yaml.safe_dump(blocky).encode())))
    [group] = shown["groups"]
    assert shown["upstreams"] == [f'cloudflare-family (group "{group}")'] and edits(proxy) == []
