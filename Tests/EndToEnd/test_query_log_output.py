"""`query_log.ignore` and `query_log.output`."""

import json
import os
import stat
from pathlib import Path

import pytest

from harness import question, wait_until


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def names(path):
    return [row["name"] for row in rows(path)]


def logged(proxy):
    """Reading the log also hands its waiting entries to the output."""
    return proxy.api("queries").json()["queries"]


def health(proxy):
    return proxy.api("status").json()["query_log"]


def repeat(proxy, name, count):
    wire = question(name).to_wire()
    for _ in range(count):
        proxy.exchange(wire)


def test_lines_are_the_entries_of_the_api_without_ignored_names(world):
    path = world.folder / "queries.jsonl"
    proxy = world.proxy(query_log={"output": path, "ignore": ["Noisy.example"]})
    assert proxy.resolves("notnoisy.example") and proxy.resolves("noisy.example")
    repeat(proxy, "A.noisy.example", 3)
    assert wait_until(lambda: rows(path)) == logged(proxy) and names(path) == ["notnoisy.example"]
    top = proxy.api("top").json()
    assert [item["name"] for item in top["names"]] == ["notnoisy.example"] and top["clients"][0]["count"] == 1
    assert proxy.api("activity").json()["queries"] == proxy.metric("pinion_queries_total") == 5
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_ignored_names_do_not_push_others_out_of_memory(world):
    proxy = world.proxy(query_log={"ignore": ["noisy.example"]})
    assert proxy.resolves("shop.example")
    repeat(proxy, "noisy.example", 4000)
    assert [row["name"] for row in logged(proxy)] == ["shop.example"]


@pytest.mark.parametrize("privacy, hidden", [("hide_names", "name"), ("hide_clients", "client")])
def test_standard_output_works_with_the_log_off_and_is_flushed_at_exit(world, privacy, hidden):
    proxy = world.proxy(query_log={"mode": "off", "output": "stdout", "privacy": privacy, "ignore": ["noisy.example"]})
    assert proxy.resolves("a.example") and logged(proxy) == [] and proxy.api("activity").json()["queries"] == 0
    assert proxy.resolves("noisy.example") and proxy.resolves("b.example") and proxy.stop() == 0
    lines = [json.loads(line) for line in proxy.log.splitlines() if line.startswith("{")]
    assert [(row[hidden], row["result"]) for row in lines] == [(None, "forwarded")] * 2


def test_the_file_is_followed_through_rotation_and_reloads(world):
    path, moved, other = (world.folder / name for name in ("a.jsonl", "a.jsonl.1", "b.jsonl"))
    proxy = world.proxy(query_log={"output": path})
    assert proxy.resolves("first.example") and wait_until(lambda: rows(path))
    path.rename(moved)
    path.touch()
    path.chmod(0o644)
    assert proxy.resolves("second.example") and wait_until(lambda: names(path)) == ["second.example"]
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    os.truncate(path, 0)
    assert proxy.resolves("third.example") and wait_until(lambda: names(path)) == ["third.example"]
    proxy.reload(query_log={"output": other})
    assert proxy.resolves("fourth.example") and wait_until(lambda: names(other)) == ["fourth.example"]
    assert names(moved) == ["first.example"] and not path.read_text().count("fourth")


def test_the_file_keeps_to_max_size(world):
    path, old = world.folder / "queries.jsonl", world.folder / "queries.jsonl.old"
    proxy = world.proxy(query_log={"output": path, "max_size": "64KiB"})
    repeat(proxy, "shop.example", 600)
    assert proxy.resolves("last.example") and proxy.stop() == 0
    ids = [row["id"] for row in rows(old) + rows(path)]
    assert names(path)[-1] == "last.example" and ids == list(range(ids[0], ids[-1] + 1))
    assert 24 << 10 < path.stat().st_size + old.stat().st_size <= 64 << 10


def test_a_reader_that_stalls_holds_nothing_up(world):
    os.mkfifo(pipe := world.folder / "pipe")
    world.callback(os.close, os.open(pipe, os.O_RDONLY | os.O_NONBLOCK))
    proxy = world.proxy(query_log={"output": "stdout"}, wrapper=["sh", "-c", 'exec "$@" >"$0"', pipe])
    repeat(proxy, "shop.example", 5000)
    assert proxy.resolves("last.example") and logged(proxy)[0]["name"] == "last.example"
    assert wait_until(lambda: health(proxy)["dropped"]) and "too slow" in proxy.run("status").stdout
    assert proxy.stop() == 0


def test_a_missing_folder_and_a_full_disk_are_reported_and_outlasted(world):
    (folder := world.folder / "disk").mkdir()
    mount = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=64k disk "$0" && exec "$@"', folder]
    proxy = world.proxy(query_log={"output": folder / "logs/queries.jsonl"}, wrapper=mount)
    assert "no such file" in wait_until(lambda: health(proxy)["error"])
    (inside := Path(f"/proc/{proxy.process.pid}/root{folder}/logs")).mkdir()
    (inside / "filler").write_bytes(bytes(56 << 10))
    repeat(proxy, "shop.example", 100)
    wait_until(lambda: "no space" in (health(proxy)["error"] or ""))
    (inside / "filler").unlink()
    assert proxy.resolves("last.example")
    wait_until(lambda: health(proxy)["error"] is None)
    wait_until(lambda: "last.example" in names(inside / "queries.jsonl"))
    assert len(rows(inside / "queries.jsonl")) + health(proxy)["dropped"] == 101


def test_a_bare_word_is_not_taken_for_a_file(world):
    result = world.proxy(query_log={"output": "syslog"}, start=False).run("check")
    assert result.returncode == 2 and "stdout, or a path" in result.stderr
