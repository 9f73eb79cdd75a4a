"""The devices seen, the totals, and the device that each row of the log had at the time."""

import contextlib
import json
import signal
import sqlite3
import time
from pathlib import Path

import pytest

from harness import ip, question, wait_until

SHOP, NEWS, ADS = "shop.example", "news.example", "ads.example"
EMMA, OTHER = "127.0.0.9", "127.0.0.8"
DEVICES = [{"name": "Emma's iPad", "match": [EMMA, "device:emma"]}, {"name": "Printer", "match": ["127.0.0.7"]}]
DAY = 86_400_000
both_modes = pytest.mark.parametrize("mode", ["memory", "disk"])


def counts(proxy, *options):
    return {device["id"]: (device["queries"], device["blocked"])
            for device in proxy.report("devices", *options)["devices"]}


def rows(proxy, *options):
    return [(row["name"], row["device"]) for row in proxy.report("log", *options)["queries"]]


def ranked(top, kind):
    return {item["device_id" if kind == "clients" else "name"]: item["count"] for item in top[kind]}


def stored(proxy, pattern):
    return b"".join(path.read_bytes() for path in proxy.state_dir.glob(pattern))


def database(proxy, name):
    proxy.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    return contextlib.closing(sqlite3.connect(proxy.state_dir / name, isolation_level=None))


def household(world, **settings):
    return world.proxy(blocking={"lists": [world.file("ads.txt", ADS)]}, devices=DEVICES, **settings)


def browse(proxy):
    for source, name in [(EMMA, SHOP), (EMMA, SHOP), (EMMA, ADS), (OTHER, NEWS)]:
        proxy.ask(name, source=source)
    return proxy


def write_old_log(proxy, age):
    """What `browse` left in a released version's file, `age` milliseconds ago."""
    with database(proxy, "queries.db") as old:
        old.executescript((Path(__file__).parent / "data/queries-v1.sql").read_text())
        then = int(time.time() * 1000) - age
        old.execute("UPDATE queries SET time_ms = ?", [then])
        old.execute("UPDATE blocks SET oldest_ms = ?, newest_ms = ?", [then, then])


@both_modes
def test_devices_and_totals_outlive_a_restart_and_hold_no_names(world, mode):
    proxy = browse(household(world, query_log={"mode": mode}, groups=[{"name": "kids", "clients": ["Emma's iPad"]}],
                             cache={"persist": False}))
    before = proxy.report("devices")["devices"]
    assert proxy.restart().report("devices")["devices"] == before
    assert counts(proxy) == {OTHER: (1, 0), "Emma's iPad": (3, 1), "Printer": (0, 0)}
    assert {"tag": "emma", "groups": ["kids"], "addresses": [EMMA], "configured": True}.items() <= \
        next(device for device in before if device["name"] == "Emma's iPad").items()
    top = proxy.report("top", "--since", "30d")
    assert ranked(top, "clients") == {"Emma's iPad": 3, OTHER: 1} and ranked(top, "lists") == {"ads.txt": 1}
    assert ranked(top, "names") == ({SHOP: 2, NEWS: 1} if mode == "disk" else {}) and top["names_since"]
    for query, total, length in [("", 4, 1200), ("since=7d", 4, 7200), ("since=90d", 4, 86400),
                                 ("client=device:emma", 3, 3600)]:
        activity = proxy.api("activity?" + query).json()
        assert (activity["queries"], activity["blocked"], activity["slot_seconds"]) == (total, 1, length)
    assert len(proxy.api("activity").json()["slots"]) == 72
    assert "Emma's iPad" in proxy.run("devices").stdout and "ads.txt" in proxy.run("top").stdout
    assert b"example" not in stored(proxy, "history.db*" if mode == "disk" else "*.db*")
    assert {path.stat().st_mode & 0o777 for path in proxy.state_dir.glob("history.db*")} == {0o600}


def test_reading_writes_nothing(world):
    proxy = household(world)
    assert proxy.api("devices").status == 200
    before = stored(proxy, "history.db") + stored(proxy, "history.db-wal")
    assert counts(browse(proxy))["Emma's iPad"] == (3, 1)
    assert stored(proxy, "history.db") + stored(proxy, "history.db-wal") == before


@both_modes
def test_rows_keep_their_device_when_its_address_moves(world, lan, mode):
    tv, output = lan.device(2), world.folder / "queries.jsonl"
    leases = world.file("leases", f"0 {tv.mac} {tv.v4} tv *\n")
    proxy = lan.proxy(query_log={"mode": mode, "output": output}, lease_files=[leases])
    assert tv.resolves(SHOP, source=tv.v4) and tv.resolves(SHOP, source=tv.v6)
    wait_until(lambda: counts(proxy) == {tv.mac: (2, 0)})
    successor = "02:00:00:00:09:77"
    tv.ip(f"link set eth0 address {successor}")
    ip("neighbour flush dev lan")
    world.file("leases", f"0 {successor} {tv.v4} phone *\n")
    proxy.reload()
    assert tv.resolves(NEWS, source=tv.v4)
    wait_until(lambda: rows(proxy, "--client", "phone") == [(NEWS, "phone")])
    assert rows(proxy, "--client", "TV") == rows(proxy, "--client", tv.mac) == [(SHOP, "tv")] * 2
    assert rows(proxy, "--client", tv.v4) == [(NEWS, "phone"), (SHOP, "tv")]
    assert [(device["name"], device["addresses"]) for device in proxy.report("devices")["devices"]] == [
        ("phone", [tv.v4]), ("tv", [tv.v6])]
    assert proxy.stop() == 0
    assert [json.loads(line)["device"] for line in output.read_text().splitlines()][-1] == "phone"


@both_modes
def test_a_device_that_gets_a_name_keeps_its_past(world, mode):
    proxy = browse(world.proxy(query_log={"mode": mode}))
    assert counts(proxy)[EMMA] == (3, 0)
    proxy.reload(devices=[{"name": "Tablet", "match": [EMMA, OTHER]}])
    assert counts(proxy) == {"Tablet": (4, 0)} and len(rows(proxy, "--client", "tablet")) == 4
    proxy.reload(devices=[{"name": "Slate", "match": [EMMA, OTHER]}])
    assert rows(proxy, "--client", "slate") == rows(proxy, "--client", "tablet") != []
    assert counts(proxy.restart()) == {"Slate": (4, 0)}


@both_modes
def test_top_and_log_take_a_device_and_a_period(world, mode):
    proxy = browse(household(world, query_log={"mode": mode}, env={"TZ": "XXX-9"}))
    time.sleep(1.1)
    between = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(time.time() + 9 * 3600))
    proxy.ask("www.youtube.com", source=EMMA)
    (latest,) = proxy.report("log", "--since", between)["queries"]
    assert {"service": "youtube", "device_id": "Emma's iPad", "client_name": "Emma's iPad"}.items() <= latest.items()
    assert len(rows(proxy, "--until", between, "--since", "yesterday")) == 4
    assert ranked(proxy.report("top", "--since", between), "clients") == {"Emma's iPad": 1}
    top = proxy.report("top", "--client", "emma’s ipad", "--until", between)
    assert [ranked(top, kind) for kind in ("names", "blocked", "lists")] == [{SHOP: 2}, {ADS: 1}, {"ads.txt": 1}]
    for options, message in [(["--client", "Emmas iPat"], "Did you mean \"Emma's iPad\""),
                             (["--client", "' OR 1 --"], "no device is called"), (["--client", ""], "--client"),
                             (["--since", "soon"], "is not a time"), (["--since", "1h", "--until", "2h"], "Swap")]:
        for command in ("log", "top"):
            result = proxy.run(command, *options)
            assert result.returncode == 2 and message in result.stderr, result.stderr


def test_a_flood_of_addresses_leaves_the_household_in_the_table(world):
    proxy = browse(household(world, records=[f"tv.home.arpa A {OTHER}"]))
    wire = question(ADS).to_wire()
    for number in range(2500):
        proxy.exchange(wire, source=f"127.1.{number >> 8}.{number & 255}")
    found = counts(proxy)
    assert len(found) <= 1025 and (found["Emma's iPad"], found[OTHER]) == ((3, 1), (1, 0))
    assert proxy.api("activity").json()["queries"] == 2504


def test_hiding_clients_erases_the_devices_and_turning_off_erases_all(world):
    proxy = browse(household(world)).restart()
    assert OTHER.encode() in stored(proxy, "history.db*")
    proxy.reload(query_log={"privacy": "hide_clients"})
    assert counts(browse(proxy)) == {"Emma's iPad": (None, None), "Printer": (None, None)}
    assert proxy.report("top")["clients"] == [] and proxy.api("activity").json()["queries"] == 8
    assert proxy.api(f"top?client={OTHER}").status == 400 and "Emma" not in proxy.api("queries").text
    assert not any(word in stored(proxy, "history.db*") for word in (b"127.0.0", b"Emma"))
    proxy.reload(query_log={"mode": "off"})
    assert proxy.api("activity").json()["queries"] == 0 and not list(proxy.state_dir.glob("history.db*"))


def test_lists_and_devices_are_counted_while_names_are_hidden(world):
    top = browse(household(world, query_log={"privacy": "hide_names"})).report("top", "--since", "7d")
    assert (top["names"], ranked(top, "lists"), ranked(top, "clients")[OTHER]) == ([], {"ads.txt": 1}, 1)


def test_a_released_log_is_migrated_and_counted_once(world):
    proxy = household(world, query_log={"mode": "disk"}, start=False)
    write_old_log(proxy, age=3 * DAY)
    expected = {"Emma's iPad": (3, 1), OTHER: (1, 0), "Printer": (0, 0)}
    for how in (signal.SIGKILL, signal.SIGTERM, signal.SIGTERM):
        proxy.start()
        wait_until(lambda: counts(proxy, "--since", "7d") == expected)
        assert rows(proxy, "--client", "Emma's iPad") == [(ADS, None), (SHOP, None), (SHOP, None)]
        assert ranked(proxy.report("top", "--since", "7d"), "lists") == {"ads.txt": 1}
        assert proxy.api("activity").json()["queries"] == 0
        proxy.stop(how)


def test_totals_outlast_the_rows_and_end_after_90_days(world):
    proxy = household(world, query_log={"mode": "disk", "retention": "100d"}, start=False)
    write_old_log(proxy, age=80 * DAY)
    proxy.start()
    wait_until(lambda: proxy.api("activity?since=90d").json()["queries"] == 4)
    proxy.reload(query_log={"retention": "1d"})
    assert rows(proxy.restart()) == [] and counts(proxy, "--since", "90d")[OTHER] == (1, 0)
    proxy.stop()
    with database(proxy, "history.db") as history:
        history.executescript(f"""UPDATE activity SET start_ms = start_ms - {11 * DAY};
            UPDATE devices SET last_seen_ms = last_seen_ms - {11 * DAY};
            UPDATE device_totals SET hour = hour - 264; UPDATE list_totals SET hour = hour - 264;""")
    assert proxy.start().api("devices").status == 200 and proxy.stop() == 0
    with database(proxy, "history.db") as history:
        for table in ("activity", "devices", "device_totals", "list_totals"):
            assert history.execute(f"SELECT * FROM {table}").fetchall() == []


def test_after_a_crash_the_totals_catch_up_with_the_rows(world):
    proxy = browse(browse(household(world, query_log={"mode": "disk"})).restart())
    assert len(rows(proxy)) == 8
    proxy.stop(signal.SIGKILL)
    proxy.start()
    wait_until(lambda: counts(proxy)["Emma's iPad"] == (6, 2))
    assert proxy.restart().api("activity").json()["queries"] == 8


def test_a_damaged_history_is_set_aside_and_a_newer_one_left_alone(world):
    proxy = household(world, start=False)
    path = world.file(proxy.state_dir / "history.db", "junk" * 2000)
    assert counts(browse(proxy.start()))[OTHER] == (1, 0)
    assert path.with_suffix(".db.damaged").read_text() == "junk" * 2000
    proxy.stop()
    with database(proxy, "history.db") as history:
        history.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    assert counts(browse(proxy.start()))[OTHER] == (1, 0) and "newer" in proxy.run("status").stdout
    proxy.reload(query_log={"mode": "off"})
    assert proxy.stop() == 0 and path.read_bytes() == before
