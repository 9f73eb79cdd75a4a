"""The cache outlives a restart, and damaged state is never trusted."""

import random
import signal
import time

import pytest

from harness import answer, error_codes, usual_answer, values

NAME = "shop.example"
NAMES = [f"host{number}.example" for number in range(50)]


@pytest.fixture
def transport():
    return "dot"


def test_entries_come_back_older(world, upstream):
    proxy = world.proxy(upstream)
    assert all(map(proxy.resolves, NAMES))
    assert proxy.stop() == 0
    time.sleep(2)
    proxy.start()
    assert 280 < proxy.ask(NAMES[0]).answer[0].ttl <= 298
    assert all(map(proxy.resolves, NAMES)) and all(upstream.count(name) == 1 for name in NAMES)


def test_an_entry_that_expired_meanwhile_is_only_good_as_stale_data(world, upstream):
    upstream.script = lambda query: usual_answer(query, ttl=1)
    proxy = world.proxy(upstream)
    assert proxy.resolves(NAME) and proxy.stop() == 0
    upstream.stop()
    time.sleep(2)
    assert error_codes(proxy.start().ask(NAME)) == [3]


def test_entries_are_dropped_for_routes_whose_upstreams_changed(world, upstream):
    old, new = world.upstream(), world.upstream(script=lambda query: answer(query, "@ 60 A 192.0.2.99"))
    proxy = world.proxy(upstream, old.entry(name="office", match_domains=["office.example"]))
    assert proxy.resolves(NAME) and proxy.resolves("wiki.office.example") and proxy.stop() == 0
    proxy.configure(upstreams=[upstream, new.entry(name="office", match_domains=["office.example"])])
    assert values(proxy.start().ask("wiki.office.example")) == ["192.0.2.99"]
    assert proxy.resolves(NAME) and upstream.count(NAME) == 1


def test_a_snapshot_is_cut_down_to_a_smaller_cache(world, upstream):
    upstream.script = lambda query: answer(query, *(f'@ 300 TXT "{line:0>250}"' for line in range(16)))
    proxy = world.proxy(upstream)
    for name in NAMES:
        proxy.ask(name, "TXT", tcp=True)
    assert proxy.stop() == 0
    proxy.configure(cache={"size": "64KiB"})
    assert 0 < proxy.start().metric("pinion_cache_bytes") <= 64 * 1024
    proxy.ask(NAMES[-1], "TXT", tcp=True)
    assert upstream.count(NAMES[-1]) == 1, "the most recently used entries are the ones to keep"


@pytest.mark.parametrize("settings", [{"cache": {"persist": False}}, {"query_log": {"privacy": "hide_names"}}], ids=str)
def test_persistence_can_be_turned_off_and_then_leaves_no_names_behind(world, upstream, settings):
    proxy = world.proxy(upstream)
    assert proxy.resolves("confidential.example") and proxy.stop() == 0
    proxy.configure(**settings)
    assert proxy.start().resolves("confidential.example") and proxy.stop() == 0
    assert upstream.count("confidential.example") == 2
    assert not [path for path in proxy.state_dir.rglob("*") if path.is_file() and b"confidential" in path.read_bytes()]


def test_files_that_hold_names_are_private(world):
    proxy = world.proxy()
    assert proxy.resolves("confidential.example") and proxy.stop() == 0
    holders = [path for path in proxy.state_dir.rglob("*") if path.is_file() and b"confidential" in path.read_bytes()]
    assert holders and all(path.stat().st_mode & 0o077 == 0 for path in holders)


def flip_a_bit(content):
    position = len(content) * 2 // 3
    return content[:position] + bytes([content[position] ^ 1]) + content[position + 1:]


@pytest.mark.parametrize("damage", [
    flip_a_bit, lambda content: content[:-1], lambda content: content[:9], lambda content: b"",
    lambda content: content[:16] + random.Random(1).randbytes(len(content)),
], ids=["one-bit", "last-byte-missing", "header-only", "empty", "noise"])
def test_damaged_state_is_rebuilt(world, upstream, damage):
    listed = [f"tracker{number}.example" for number in range(200)]
    proxy = world.proxy(upstream, blocking={"lists": [world.file("list.txt", "\n".join(listed))]})
    assert all(map(proxy.resolves, NAMES)) and proxy.stop() == 0
    for path in proxy.state_dir.rglob("*"):
        if path.is_file() and path.stat().st_size and path.name != "admin.token":
            path.write_bytes(damage(path.read_bytes()))
    proxy.start()
    assert all(map(proxy.resolves, NAMES)) and all(map(proxy.blocks, listed))


def test_being_killed_while_starting_or_stopping_does_no_harm(world, upstream):
    listed = world.file("list.txt", "".join(f"tracker{number}.example\n" for number in range(20000)))
    proxy = world.proxy(upstream, start=False, blocking={"lists": [listed]})
    for moment in (0.005, 0.015, 0.03, 0.06):
        proxy.start(wait=False)
        time.sleep(moment)
        proxy.stop(signal.SIGKILL)
    for moment in (0, 0.001, 0.003):
        assert all(map(proxy.start().resolves, NAMES)) and proxy.blocks("tracker19999.example")
        proxy.process.terminate()
        time.sleep(moment)
        proxy.stop(signal.SIGKILL)
    assert all(map(proxy.start().resolves, NAMES))
