"""Running out of descriptors or disk degrades service without a spin or an exit."""

import contextlib
import json
import resource
import time
from pathlib import Path

import pytest

from harness import Page, new_port, question, wait_until

NAME = "shop.example"


def is_spinning(proxy):
    before = proxy.processor_seconds()
    time.sleep(1)
    return proxy.processor_seconds() - before > 0.15


@contextlib.contextmanager
def no_descriptors_left(proxy):
    limits = resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    yield
    resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE, limits)


@pytest.mark.parametrize("listeners", [1, 5])
def test_without_descriptors_udp_goes_on_and_tcp_recovers(world, upstream, listeners):
    proxy = world.proxy(upstream, listen=[f"127.0.0.1:{new_port()}" for _ in range(listeners)])
    assert proxy.resolves(NAME)
    with no_descriptors_left(proxy):
        for _ in range(5):
            world.enter_context(proxy.stream()).send(question(NAME))
        assert not is_spinning(proxy) and proxy.resolves(NAME)
    assert proxy.resolves("later.example", tcp=True)


@pytest.mark.parametrize("transport", ["dot", "doh", "udp"])
def test_without_descriptors_misses_fail_and_then_recover(world, upstream):
    proxy = world.proxy(upstream, timeout="1500ms")
    assert proxy.resolves(NAME)
    with no_descriptors_left(proxy), proxy.open_socket() as client:
        upstream.hang_up()
        client.send(question("miss.example").to_wire())
        assert not is_spinning(proxy) and client.recv(512)[3] & 15 == 2 and proxy.resolves(NAME)
    wait_until(lambda: proxy.resolves("later.example"))


def test_idle_clients_cannot_use_up_a_low_descriptor_limit(world, upstream):
    proxy = world.proxy(upstream, wrapper=["prlimit", "--nofile=96:96"])
    for _ in range(150):
        world.enter_context(proxy.stream())
    assert not is_spinning(proxy) and proxy.resolves(NAME) and proxy.resolves("later.example", tcp=True)


def on_small_disk(folder, options):
    folder.mkdir()
    return {"state_dir": folder, "wrapper": [
        "unshare", "--mount", "sh", "-c", f'mount -t tmpfs -o {options} disk "$0" && exec "$@"', folder]}


def fill_disk(proxy):
    filler = Path(f"/proc/{proxy.process.pid}/root{proxy.state_dir}/filler")
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(2 << 20))
    return filler


def test_a_full_disk_stops_neither_answers_nor_list_changes_nor_a_clean_exit(world):
    listed = world.file("ads.txt", "first.example\n")
    proxy = world.proxy(blocking={"lists": [listed]}, query_log={"mode": "disk"},
                        **on_small_disk(world.folder / "disk", "size=1m"))
    filler = fill_disk(proxy)
    world.file("ads.txt", "first.example\nsecond.example\n")
    wait_until(lambda: proxy.metric("pinion_reloads_total") or proxy.blocks("second.example"))
    assert all(proxy.resolves(f"host{number}.example") for number in range(100))
    assert proxy.blocks("first.example") and not is_spinning(proxy)
    filler.unlink()
    proxy.reload()
    wait_until(lambda: proxy.blocks("second.example"))
    fill_disk(proxy)
    assert proxy.stop() == 0


@pytest.mark.parametrize("options", ["ro", "size=4k"], ids=["read-only", "no-room"])
def test_it_starts_and_blocks_without_a_usable_state_folder(world, options):
    listed = world.file("ads.txt", "".join(f"tracker{number}.example\n" for number in range(5000)))
    proxy = world.proxy(blocking={"lists": [listed]}, **on_small_disk(world.folder / "disk", options))
    assert proxy.blocks("tracker4999.example") and proxy.resolves(NAME)
    assert proxy.stop() == 0 and str(proxy.state_dir) in proxy.log


def test_health_is_answered_while_clients_hold_every_descriptor_that_they_may(world, upstream):
    proxy = world.proxy(upstream, wrapper=["prlimit", "--nofile=96:96"])
    for _ in range(150):
        world.enter_context(proxy.stream())
    assert proxy.http("/healthz").status == 200 and proxy.run("health").returncode == 0


def test_what_a_full_disk_stopped_resumes_when_there_is_room(world):
    server = world.file_server({"/ads.txt": Page(b"ads.example\n")})
    folder = world.folder / "disk"
    folder.mkdir()
    wrapper = ["unshare", "--mount", "sh", "-c",
               'mount -t tmpfs -o size=1m disk "$0" && ! cat /dev/zero > "$0/filler" && exec "$@"', folder]
    proxy = world.proxy(state_dir=folder, wrapper=wrapper, query_log={"mode": "disk"},
                        blocking={"lists": [server.url("/ads.txt")]})
    disk = Path(f"/proc/{proxy.process.pid}/root{folder}")
    inside = {"PINION_STATE_DIR": disk}
    wait_until(lambda: proxy.blocks("ads.example"))
    assert "a restart will undo it" in proxy.run("block", NAME, env=inside).stderr and proxy.blocks(NAME)
    assert "not being saved" in proxy.run("status", env=inside).stdout
    (disk / "filler").unlink()
    wanted = ["rules.json", "admin.token", "lists/*.list", "lists/*.index", "lists/*.json"]
    wait_until(lambda: all(any(disk.glob(pattern)) for pattern in wanted), timeout=40)
    wait_until(lambda: json.loads(proxy.run("status", "--json", env=inside).stdout)["query_log"]["error"] is None, 40)
    assert NAME in (disk / "rules.json").read_text() and NAME in proxy.run("log", env=inside).stdout
    token = (disk / "admin.token").read_text().strip()
    assert proxy.http("/api/v1/status", headers={"Authorization": f"Bearer {token}"}).json()["problems"] == []


def test_a_read_only_state_folder_supplies_its_rules_lists_and_token(world):
    server = world.file_server({"/ads.txt": Page(b"ads.example\n")})
    proxy = world.proxy(blocking={"lists": [server.url("/ads.txt")]})
    wait_until(lambda: proxy.blocks("ads.example"))
    assert proxy.run("block", NAME).returncode == 0 and proxy.stop() == 0
    server.files.clear()
    proxy.wrapper = ["unshare", "--mount", "sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"', proxy.state_dir]
    assert proxy.start().blocks(NAME) and proxy.blocks("ads.example")
    assert "read-only file system" in proxy.run("status").stdout


def test_a_dead_clear_text_route_leaves_sockets_for_a_healthy_one(world):
    dead = world.upstream("udp", script=lambda query: None)
    proxy = world.proxy(world.upstream("udp"), dead.entry(match_domains=["corp.example"]),
                        wrapper=["prlimit", "--nofile=128:128"])
    with proxy.open_socket() as flood:
        for number in range(200):
            flood.send(question(f"host{number}.corp.example").to_wire())
        assert flood.recv(512)[3] & 15 == 2 and proxy.resolves(NAME)
