"""The query log in memory and on disk, and what is counted from it."""

import contextlib
import json
import signal
import sqlite3
import subprocess
from pathlib import Path
from urllib.parse import urlencode

import pytest

from harness import BINARY, answer, asked_name, question, usual_answer, wait_until

SHOP, ADS = "shop.example", "ads.example"
both_modes = pytest.mark.parametrize("mode", ["memory", "disk"])


def entries(proxy, **filters):
    response = proxy.api("queries?" + urlencode(filters))
    assert response.status == 200, response.text
    return response.json()["queries"]


def names(proxy, **filters):
    return [entry["name"] for entry in entries(proxy, **filters)]


def ask_many(proxy, all_names, **options):
    wire = question("a000000." + ADS).to_wire()
    with proxy.open_socket(**options) as connection:
        for name in all_names:
            connection.send(wire.replace(b"a000000", name.encode()))
            connection.recv(512)


def stored(proxy):
    return b"".join(path.read_bytes() for path in proxy.state_dir.rglob("*") if path.is_file())


@both_modes
def test_an_entry_tells_the_whole_story(world, mode):
    cloaked = world.upstream(script=lambda query: usual_answer(query) if asked_name(query) == SHOP else answer(
        query, f"@ 60 CNAME x.{ADS}.", f"x.{ADS} 60 A 192.0.2.1"))
    proxy = world.proxy(cloaked, query_log={"mode": mode}, blocking={"lists": [world.file("ads.txt", f"||{ADS}^")]})
    proxy.ask("Shop.Example", tcp=True)
    proxy.ask("stats.example", source="127.0.0.9")
    blocked, forwarded = entries(proxy)
    assert forwarded.items() >= {"name": SHOP, "type": "A", "client": "127.0.0.1", "result": "forwarded",
                                 "upstream": "upstream1", "transport": "tcp", "rule": None}.items()
    assert blocked.items() >= {"name": "stats.example", "client": "127.0.0.9", "result": "blocked", "list": "ads.txt",
                               "rule": f"||{ADS}^", "alias": f"x.{ADS}"}.items()
    assert forwarded["duration_ms"] > 0 and forwarded["id"] < blocked["id"] and forwarded["time"] <= blocked["time"]


@both_modes
def test_filters_and_pages(world, mode):
    proxy = world.proxy(query_log={"mode": mode}, blocking={"rules": [ADS]}, records=["tv.home.arpa A 127.0.0.9"])
    proxy.ask(SHOP, "AAAA", source="127.0.0.9")
    ask_many(proxy, (f"a{number:06}" for number in range(1500)))
    for wanted in [{"search": "HOP.ex"}, {"search": f"https://{SHOP}/cart"}, {"client": "127.0.0.9"}, {"client": "tv"},
                   {"result": "forwarded"}, {"type": "aaaa", "since": "1h"}]:
        assert names(proxy, **wanted) == [SHOP], wanted
    for wanted in [{"search": "%"}, {"search": "' OR 1 --"}, {"client": "127.0.0.90"}, {"since": "2999-01-01"},
                   {"search": "shop", "result": "blocked"}]:
        assert names(proxy, **wanted) == [], wanted
    everything = json.loads(proxy.run("log", "--json", "-n", "5000", "--result", "blocked").stdout)["queries"]
    assert [entry["name"] for entry in everything] == [f"a{number:06}.{ADS}" for number in reversed(range(1500))]
    assert entries(proxy, after=everything[2]["id"]) == everything[:2]


def test_memory_keeps_the_latest_2000_and_counts_them_all(world):
    proxy = world.proxy(blocking={"rules": [ADS]})
    ask_many(proxy, (f"a{number:06}" if number % 10 else "popular" for number in range(5000)))
    kept = json.loads(proxy.run("log", "--json", "-n", "9000").stdout)["queries"]
    assert len(kept) == 2000 and kept[0]["name"] == f"a004999.{ADS}"
    top, activity = proxy.api("top").json(), proxy.api("activity").json()
    assert top["blocked"][0]["name"] == f"popular.{ADS}" and 490 <= top["blocked"][0]["count"] <= 500
    assert top["clients"][0]["count"] == activity["blocked"] == 5000
    assert sum(slot["queries"] for slot in activity["slots"]) == 5000
    assert f"popular.{ADS}" in proxy.run("top").stdout and not (proxy.state_dir / "queries.db").exists()


def test_the_disk_log_and_its_counts_outlive_a_restart(world):
    proxy = world.proxy(query_log={"mode": "disk"})
    assert proxy.resolves(SHOP) and proxy.resolves(SHOP)
    assert names(proxy.restart()) == [SHOP, SHOP]
    wait_until(lambda: proxy.api("top").json()["names"] == [{"name": SHOP, "count": 2}])
    assert proxy.api("activity").json()["cache_hit_rate"] == 0.5
    assert {path.stat().st_mode & 0o777 for path in proxy.state_dir.glob("queries.db*")} == {0o600}
    assert proxy.resolves("last.example")
    wait_until(lambda: b"last.example" in stored(proxy))
    proxy.stop(signal.SIGKILL)
    assert names(proxy.start())[0] == "last.example"


def test_old_entries_leave_the_disk(world):
    proxy = world.proxy(query_log={"mode": "disk"}, cache={"persist": False})
    assert proxy.resolves("forgotten.example") and names(proxy)
    proxy.reload(query_log={"retention": "1s"})
    wait_until(lambda: not names(proxy))
    proxy.restart().api("queries")
    wait_until(lambda: b"forgotten" not in stored(proxy))


def test_the_disk_log_keeps_to_its_size(world):
    proxy = world.proxy(query_log={"mode": "disk", "max_size": "1MiB"}, blocking={"rules": [ADS]})
    for start in range(0, 12000, 3000):
        ask_many(proxy, (f"a{number:06}" for number in range(start, start + 3000)))
        assert names(proxy, limit=1) == [f"a{start + 2999:06}.{ADS}"]
    wait_until(lambda: not names(proxy, search="a000000"))
    assert proxy.stop() == 0 and 600_000 < (proxy.state_dir / "queries.db").stat().st_size <= 1 << 20


@pytest.mark.parametrize("privacy, secret", [("hide_names", "secret"), ("hide_clients", "127.0.0.77")])
def test_what_is_hidden_is_stored_and_shown_nowhere(world, privacy, secret):
    proxy = world.proxy(query_log={"mode": "disk", "privacy": privacy})
    assert proxy.resolves("secret.example", source="127.0.0.77") and len(entries(proxy)) == 1
    assert secret not in proxy.api("queries").text + proxy.api("top").text + proxy.run("log").stdout
    proxy.stop()
    assert secret.encode() not in stored(proxy) and secret not in proxy.log


@both_modes
def test_a_stricter_setting_covers_earlier_entries(world, mode):
    proxy = world.proxy(query_log={"mode": mode}, blocking={"rules": ["secret.example"]})
    assert proxy.blocks("secret.example")
    proxy.reload(query_log={"privacy": "hide_names"})
    assert names(proxy) == [None] and "secret" not in proxy.api("queries").text + proxy.api("top").text
    assert proxy.api("queries?search=secret").status == 400
    proxy.reload(query_log={"mode": "off"})
    assert proxy.resolves(SHOP) and names(proxy) == [] and "is off" in proxy.run("log").stderr


def test_a_full_disk_stops_the_log_and_not_dns(world):
    (folder := world.folder / "disk").mkdir()
    mount = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=1m disk "$0" && exec "$@"', folder]
    proxy = world.proxy(query_log={"mode": "disk"}, state_dir=folder, wrapper=mount,
                        admin={"token_file": world.file("token", "secret")})
    assert proxy.resolves(SHOP) and names(proxy) == [SHOP]
    filler = Path(f"/proc/{proxy.process.pid}/root{folder}/filler")
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(2 << 20))
    assert proxy.resolves("lost.example") and names(proxy) == [SHOP]
    wait_until(lambda: proxy.metric("pinion_query_log_dropped_total") == 1)
    assert "full" in proxy.api("status").json()["query_log"]["error"]
    result = proxy.run("block", ADS)
    assert result.returncode == 1 and "no space" in result.stderr and proxy.blocks(ADS)
    filler.unlink()
    assert names(proxy) == [ADS, SHOP]


def test_a_damaged_file_is_set_aside_and_a_newer_one_left_alone(world):
    proxy = world.proxy(query_log={"mode": "disk"}, start=False)
    path = world.file(proxy.state_dir / "queries.db", "junk" * 2000)
    assert proxy.start().resolves(SHOP) and names(proxy) == [SHOP]
    assert path.with_suffix(".db.damaged").read_text() == "junk" * 2000
    proxy.stop()
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    assert proxy.start().resolves("new.example") and names(proxy) == ["new.example"]
    assert "newer" in proxy.run("status").stdout and path.read_bytes() == before


def test_clients_are_named_without_telling_a_public_upstream(world):
    public, router = world.upstream(), world.upstream("udp", script=lambda query: answer(query, "@ 60 PTR phone.lan."))
    proxy = world.proxy(public, router.entry(match_domains=["1.0.127.in-addr.arpa"]),
                        records=["tv.home.arpa A 127.0.0.9"])
    for source in ["127.0.0.8", "127.0.0.9", "127.0.1.5"]:
        proxy.ask(SHOP, source=source)
    wait_until(lambda: [entry["client_name"] for entry in entries(proxy)] == ["phone.lan", "tv.home.arpa", None])
    assert len(entries(proxy, client="phone")) == len(public.received) == len(router.received) == 1


def test_follow_prints_each_new_query_once_as_plain_text(world):
    proxy = world.proxy()
    proxy.ask("first.example")
    follower = world.enter_context(subprocess.Popen([BINARY, "log", "--follow", "--config", proxy.config_file],
                                                    stdout=subprocess.PIPE, text=True))
    world.callback(follower.kill)
    assert follower.stdout.readline().startswith("TIME") and "first.example" in follower.stdout.readline()
    for name in [r"\027[2j\010.example", "<b>.example"]:
        proxy.ask(name)
        assert name in follower.stdout.readline()
