"""Devices by name, services, safe search, and manual rules for one device or group."""

import json
import signal

import pytest

from harness import expected_address, values

EMMA, BEN, PARENT = "127.0.0.21", "127.0.0.22", "127.0.0.23"
DEVICES = [{"name": "Emma's iPad", "match": [EMMA, "device:emma"]}, {"name": "Ben", "match": [BEN]}]
KIDS = {"name": "kids", "clients": ["emma’s ipad", BEN], "services": ["TikTok", "youtube"]}
# As the release with format 1 wrote it.
FORMAT_1 = """{
  "version": 1,
  "rules": [
    {
      "name": "ads.example",
      "action": "block",
      "expires": null
    },
    {
      "name": "ok.example",
      "action": "allow",
      "expires": null
    }
  ]
}
"""


@pytest.fixture
def home(world):
    return world.proxy(devices=DEVICES, groups=[KIDS])


def blocked(proxy, name):
    return [client for client in (EMMA, BEN, PARENT) if proxy.blocks(name, source=client)]


def test_a_rule_has_a_scope_and_outlasts_a_crash(home):
    assert home.run("allow", "--service", "youtube", "--client", EMMA, "--for", "30m").stdout == (
        "Allowed the service youtube for Emma's iPad, for 30m.\n")
    assert home.run("block", "shop.example", "--group", "KIDS").stdout == (
        "Blocked shop.example and the names below it for the group kids, for good.\n")
    home.stop(signal.SIGKILL)
    home.start()
    assert [blocked(home, name) for name in ("youtu.be", "tiktok.com", "shop.example")] == [
        [BEN],
        [EMMA, BEN],
        [EMMA, BEN],
    ]
    assert "Emma's iPad" in home.run("rules").stdout
    assert home.run("rules", "remove", "--service", "youtube").returncode == 1
    assert home.run("rules", "remove", "--service", "youtube", "--client", "device:emma").returncode == 0
    assert blocked(home, "youtu.be") == [EMMA, BEN]


def test_a_rule_can_be_removed_after_its_device_and_group_have_gone(home):
    home.run("block", "a.example", "--client", "ben")
    home.run("block", "b.example", "--group", "kids")
    home.reload(devices=[], groups=[])
    assert blocked(home, "a.example") == blocked(home, "b.example") == []
    assert 'for the group "kids" apply to nobody' in home.run("status").stdout
    home.run("rules", "remove", "a.example", "--client", "ben")
    home.run("rules", "remove", "b.example", "--group", "kids")
    assert home.api("rules").json()["rules"] == []


def test_rules_in_format_1_stay_in_force_for_everyone(world):
    proxy = world.proxy(start=False, blocking={"rules": ["ok.example"]})
    proxy.state_dir.mkdir(parents=True, exist_ok=True)
    (proxy.state_dir / "rules.json").write_text(FORMAT_1)
    assert proxy.start().blocks("ads.example") and proxy.resolves("ok.example")
    proxy.run("block", "--service", "tiktok")
    saved = json.loads((proxy.state_dir / "rules.json").read_text())
    assert saved["version"] == 2 and [rule.get("name") for rule in saved["rules"]] == [
        "ads.example",
        "ok.example",
        None,
    ]
    assert proxy.restart().blocks("ads.example") and proxy.resolves("ok.example") and proxy.blocks("tiktok.com")


@pytest.mark.parametrize(
    "words, message",
    [
        (["allow", "--service", "yuotube"], 'Did you mean "youtube"'),
        (["allow", "a.example", "--group", "kid"], 'Did you mean "kids"'),
        (["pause", "5m", "--client", "Emmas iPad"], 'Did you mean "Emma\'s iPad"'),
        (["pause", "5m", "--client", ""], "--client"),
        (["allow", "a.example", "--client", "10.0.0.0/8"], "is a range"),
        (["allow", "a.example", "--client", "10.0.0.256"], "not a client"),
        (["allow"], "either a NAME"),
        (["allow", "a.example", "--client", "Ben", "--group", "kids"], "not both"),
        (["block", "a.example", "--client", "device:emmma"], 'Did you mean "device:emma"'),
        (["explain", "a.example", "--client", "Bne"], 'Did you mean "Ben"'),
    ],
)
def test_a_slip_changes_nothing_and_names_its_cause(home, words, message):
    result = home.run(*words)
    assert result.returncode == 2 and message in result.stderr
    assert home.api("rules").json()["rules"] == home.api("status").json()["pauses"] == []


@pytest.mark.parametrize("settings, message", [
    ({"groups": [KIDS | {"clients": ["Emma iPad"]}]}, "Did you mean \"Emma's iPad\""),
    ({"groups": [KIDS | {"clients": ["192.168.1.300"]}]}, "not a client"),
    ({"groups": [KIDS | {"services": ["tictok"]}]}, 'Did you mean "tiktok"'),
    ({"blocking": {"safe_search": ["gogle"]}}, 'Did you mean "google"'),
    ({"devices": [*DEVICES, {"name": "BEN", "match": ["10.0.0.1"]}]}, "two devices are called"),
    ({"devices": [*DEVICES, {"name": "tv", "match": [BEN]}]}, "matches both"),
    ({"devices": [{"name": "10.0.0.1", "match": [BEN]}]}, "is not a name"),
    ({"devices": [{"name": "tv", "match": ["tv"]}]}, "is not an address"),
    ({"groups": [KIDS | {"name": f"g{number}", "additive": True} for number in range(65)]}, "more than 64"),
])
def test_a_mistake_in_the_configuration(world, settings, message):
    result = world.proxy(start=False, **{"devices": DEVICES} | settings).run("check")
    assert result.returncode == 2 and message in result.stderr


def test_safe_search_on_a_country_domain_and_the_stricter_youtube(world):
    proxy = world.proxy(blocking={"safe_search": ["youtube-moderate"]}, devices=DEVICES,
                        groups=[{"name": "kids", "additive": True, "clients": ["Ben"], "safe_search": True}])
    assert values(proxy.ask("www.google.com.br", source=BEN)) == [
        "forcesafesearch.google.com.", expected_address("forcesafesearch.google.com")]
    assert [values(proxy.ask("m.youtube.com", source=client))[0] for client in (BEN, PARENT)] == [
        "restrict.youtube.com.", "restrictmoderate.youtube.com."]
    assert "Safe search" in proxy.run("explain", "www.bing.com", "--client", "ben").stdout


def test_explain_names_the_device_its_groups_and_the_service_with_or_without_a_proxy(home):
    home.reload(groups=[{"name": "always", "additive": True, "clients": ["device:emma"]}, KIDS])
    expected = {
        "verdict": "blocked",
        "device": "Emma's iPad",
        "groups": ["kids", "always"],
        "service": "tiktok",
        "list": "services:kids",
    }
    for _ in ("running", "stopped"):
        for client in ("EMMA'S IPAD", EMMA, "device:emma"):
            assert (
                expected.items()
                <= json.loads(home.run("explain", "tiktok.com", "--client", client, "--json").stdout).items()
            )
        home.stop()


def test_explain_says_whose_settings_block_a_service_and_gives_no_line(world):
    # The first two groups share one list, which is called after the first.
    groups = [KIDS | {"clients": [EMMA]}, KIDS | {"name": "teens", "clients": [BEN]},
              {"name": "parents", "clients": [PARENT]}]
    proxy = world.proxy(start=False, groups=groups, blocking={"services": ["tiktok"]})
    states = {EMMA: "blocked for the group kids", BEN: "blocked for the group teens", PARENT: "a blocked service"}
    for client, state in states.items():
        text = proxy.run("explain", "www.tiktok.com", "--client", client).stdout
        assert f"It belongs to TikTok, which is {state}." in text and ", line" not in text


def test_the_printed_configuration_reads_back_the_same(world):
    proxy = world.proxy(
        start=False, devices=DEVICES, groups=[KIDS | {"safe_search": False}], blocking={"safe_search": True}
    )
    printed = proxy.run("check").stdout
    assert (
        world.run("check", "--config", world.file("again.yaml", printed)).stdout.split("\n")[1:]
        == printed.split("\n")[1:]
    )
