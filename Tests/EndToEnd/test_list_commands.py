"""`pinion lists` and `pinion explain`."""

import json
import os
import re
import tempfile

import pytest

from harness import answer, wait_until


def test_lists_shows_formats_ages_overlap_and_skipped_lines(world):
    first = world.file("first", "0.0.0.0 a.example b.example c.example\n")
    second = world.file("second", "||a.example^\n||d.example^\n||e.example^$popup\n\x1b[31m red\n")
    os.utime(first, (0, first.stat().st_mtime - 3.5 * 86400))
    server = world.file_server()
    proxy = world.proxy(start=False, blocking={"lists": [first, second, server.url("/third")]})
    keys = ("name", "format", "rules", "unique", "skipped")
    assert [tuple(map(item.get, keys)) for item in proxy.report("lists")["lists"]] == [
        ("first", "hosts", 3, 2, 0), ("second", "adblock", 2, 1, 2), ("third", None, 0, None, 0)]
    text = proxy.run("lists").stdout
    assert re.search(r"first +hosts +3d +3 +2 +0 +ok", text) and re.search("third.*not downloaded yet", text)
    assert re.search(r"line 3 +a modifier that does not apply to DNS +\|\|e.example", text) and "\x1b" not in text
    assert not server.requests and not proxy.state_dir.exists()


def test_the_catalogue_gives_names_that_a_configuration_accepts(world):
    proxy = world.proxy(start=False)
    entries = proxy.report("lists", "catalogue")["lists"]
    proxy.configure(blocking={"lists": [entry["name"] for entry in entries]})
    assert [(item["name"], item["source"]) for item in proxy.report("lists")["lists"]] == [
        (entry["name"], entry["url"]) for entry in entries]
    assert re.search("hagezi-pro .*GPL.* https://", proxy.run("lists", "catalogue").stdout)


@pytest.mark.parametrize("running", [True, False], ids=["running", "stopped"])
def test_update_downloads_now(world, running):
    upstream = world.upstream(script=lambda query: answer(query, "@ 300 A 127.0.0.1"))
    server = world.file_server({"/ads": "old.example\n"})
    proxy = world.proxy(upstream, start=running, blocking={"lists": [server.url("/ads", "lists.example")]})
    wait_until(lambda: not running or proxy.blocks("old.example"))
    server.files["/ads"] = "a.example\nb.example\nnot a rule\n"
    result = proxy.run("lists", "update")
    assert (result.returncode, result.stdout) == (0, "ads: 2 rules, 1 skipped\n")
    assert proxy.report("explain", "b.example")["line"] == 2
    server.files.clear()
    result = proxy.run("lists", "update", "--json")
    assert result.returncode == 1 and "404" in json.loads(result.stdout)["lists"][0]["last_error"]
    assert (proxy if running else proxy.start()).blocks("b.example")


def test_update_without_a_proxy_needs_a_state_folder(world):
    server = world.file_server({"/ads": "ads.example\n"})
    proxy = world.proxy(start=False, state_dir=world.file("taken", ""), blocking={"lists": [server.url("/ads")]})
    result = proxy.run("lists", "update")
    assert result.returncode == 1 and "state_dir" in result.stderr and not server.requests


def test_update_by_root_leaves_files_that_the_service_can_read(world):
    server = world.file_server({"/ads": "ads.example\n"})
    with tempfile.TemporaryDirectory() as state:
        try:
            os.chown(state, 4321, 4321)
        except OSError:
            pytest.skip("there is only one user in this namespace")
        proxy = world.proxy(start=False, state_dir=state, blocking={"lists": [server.url("/ads")]})
        assert proxy.run("lists", "update").returncode == 0
        assert [path.stat().st_uid for path in proxy.state_dir.rglob("*")] == [4321] * 4


@pytest.fixture
def household(world):
    ads = world.file("ads.txt", "# Ads\n0.0.0.0 x.ads.example  # why\n||ads.example^\n@@||ok.ads.example^\n")
    return world.proxy(
        world.upstream(), world.upstream().entry(match_domains=["office.example"]), start=False,
        blocking={"lists": [ads], "rules": ["||v4.example^$dnstype=AAAA", "||tv.example^$dnsrewrite=192.0.2.9"]},
        records=["nas.home.arpa A 192.168.1.5"], allow_clients=["127.0.0.0/16"],
        groups=[{"name": "kids", "clients": ["127.0.0.9", "aa:bb:cc:dd:ee:ff", "device:tablet"],
                 "rules": ["bücher.example"]}])


def test_explain_gives_the_rule_its_place_the_group_and_the_route(household):
    kids = {"verdict": "blocked", "group": "kids", "list": "rules:kids", "rule": "bücher.example"}
    cases = {
        "x.ads.example": {"verdict": "blocked", "list": "ads.txt", "upstreams": []},
        "https://OK.ads.example/page": {
            "verdict": "allowed", "rule": "@@||ok.ads.example^", "line": 4, "upstreams": ["upstream1"],
            "beaten": [{"rule": "||ads.example^", "list": "ads.txt", "line": 3}]},
        "v4.example": {"verdict": "forwarded", "rule": None, "list": None, "line": None, "group": None},
        "v4.example aaaa": {"verdict": "blocked", "list": "rules", "line": 1},
        "tv.example": {"verdict": "local", "line": 2, "records": ["A 192.0.2.9"]},
        "192.168.1.5": {"verdict": "local", "records": ["PTR nas.home.arpa."]},
        "printer.local": {"verdict": "local", "upstreams": []},
        "wiki.office.example": {"verdict": "forwarded", "match_domain": "office.example", "upstreams": ["upstream2"]},
        "shop.example --client 127.1.0.1": {"verdict": "refused"},
        "Bücher.example --client 127.0.0.9": kids,
        "xn--bcher-kva.example --client aa:bb:cc:dd:ee:ff": kids,
        "bücher.example --client device:tablet": kids,
    }
    for words, expected in cases.items():
        found = household.report("explain", *words.split())
        assert {key: found[key] for key in expected} == expected, words
    assert household.run("explain", "ok.ads.example").stdout == (
        "ok.ads.example A: allowed. An exception in ads.txt lets it through.\n"
        "  Rule       @@||ok.ads.example^  (ads.txt, line 4)\n"
        "  Beats      ||ads.example^  (ads.txt, line 3)\n"
        "  Client     127.0.0.1, in no group\n"
        "  Upstreams  upstream1\n"
        "  Not seen   The CNAMEs and addresses in the answer, since no proxy runs with this configuration\n")


def test_explain_knows_of_manual_rules_and_pauses(household):
    household.start()
    assert household.run("allow", "ads.example").returncode == household.run("pause", "1h").returncode == 0
    assert "paused" in household.report("explain", "v4.example", "AAAA")["reason"]
    assert household.run("resume").returncode == household.stop() == 0
    found = household.report("explain", "x.ads.example")
    assert (found["verdict"], found["list"], {rule["line"] for rule in found["beaten"]}) == (
        "allowed", "manual", {2, 3})


@pytest.mark.parametrize("words, cause", [
    (["a..example"], "not a domain name"), (["a.example", "NOPE"], "not a record type"),
    (["a.example", "--client", "10.0.0.0/8"], "not an IP address"),
])
def test_explain_refuses_what_it_cannot_read(household, words, cause):
    result = household.run("explain", *words)
    assert result.returncode == 2 and cause in result.stderr
