"""Several event loops behave as one proxy."""

import os
import re
from pathlib import Path

import pytest

from harness import Response, answer, concurrently, question, status, usual_answer, values, wait_until
from pod import with_control_group

NAME = "shop.example"
THREADS = 3
# Each query comes from a new port, so this many reach every loop, save once in 10^10 runs.
SPREAD = 60


@pytest.fixture
def transport():
    return "dot"


@pytest.fixture
def proxy(world, upstream):
    return world.proxy(upstream, threads=THREADS, timeout="15s", blocking={"rules": ["ads.example"]})


def everywhere(check, name):
    return all(check(name, tcp=number % 4 == 0) for number in range(SPREAD))


def test_every_loop_takes_a_share(proxy, upstream):
    assert all(proxy.resolves(f"host{number}.example") for number in range(SPREAD))
    assert len(proxy.threads("pinion-loop")) == THREADS
    assert len({id(item.connection) for item in upstream.received}) == THREADS


def test_auto_follows_the_usable_processors(world):
    one = min(os.sched_getaffinity(0))
    proxy = world.proxy(threads="auto", wrapper=["taskset", "--cpu-list", one])
    assert proxy.resolves(NAME) and len(proxy.threads("pinion-loop")) == 1


def test_auto_respects_a_containers_quota(world):
    proxy = world.proxy(threads="auto", wrapper=with_control_group("cpu.max", "50000 100000"))
    assert proxy.resolves(NAME) and len(proxy.threads("pinion-loop")) == 1


def time_slice(task):
    found = re.search(r"^se\.slice +: +(\d+)$", (task / "sched").read_text(), re.MULTILINE)
    return found and int(found[1])


def test_loops_ask_for_short_turns_and_keep_their_priority(world, upstream):
    kernel = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    if kernel < (6, 12) or not time_slice(Path("/proc/self")):
        pytest.skip("this kernel does not let a thread choose its time slice")
    proxy = world.proxy(upstream, threads=THREADS, wrapper=["nice", "--adjustment", 5])
    assert everywhere(proxy.resolves, NAME)
    loops = proxy.threads("pinion-loop")
    assert [time_slice(loop) for loop in loops] == [100_000] * THREADS
    assert {os.getpriority(os.PRIO_PROCESS, int(loop.name)) for loop in loops} == {min(os.nice(0) + 5, 19)}


def test_metrics_and_the_query_log_cover_every_loop(proxy, upstream):
    names = [f"host{number}.example" for number in range(200)]
    assert all(concurrently(proxy.resolves, names)) and everywhere(proxy.blocks, "ads.example")
    assert proxy.metric("pinion_queries_total", result="blocked") == SPREAD
    assert proxy.metric("pinion_cache_entries") == len(names)
    # An upstream that is slow to answer is also sent probes.
    wait_until(lambda: proxy.metric("pinion_upstream_queries_total") == len(upstream.received) >= len(names))
    assert proxy.metric("pinion_upstream_up") == 1 and proxy.metric("pinion_list_hits_total") == SPREAD
    logged = [entry["name"] for entry in proxy.api("queries?limit=1000").json()["queries"]]
    assert logged[:SPREAD] == ["ads.example"] * SPREAD and sorted(logged[SPREAD:]) == sorted(names)


def test_the_cache_size_is_the_total(world, upstream):
    upstream.script = lambda query: answer(query, *(f'@ 300 TXT "{line:0>250}"' for line in range(4)))
    proxy = world.proxy(upstream, threads=THREADS, cache={"size": "256KiB"})
    for number in range(500):
        proxy.ask(f"host{number}.example", "TXT")
    assert 128 * 1024 < proxy.metric("pinion_cache_bytes") <= 256 * 1024


def test_a_clients_rate_is_the_total(world):
    proxy = world.proxy(threads=THREADS, limits={"client_rate": 30}, blocking={"rules": ["ads.example"]})
    single = world.proxy(limits={"client_rate": 30}, blocking={"rules": ["ads.example"]})
    served = [[status(each.ask("ads.example")) == "NOERROR" for each in (proxy, single)] for _ in range(400)]
    shared, alone = map(sum, zip(*served))
    assert 0.6 * alone < shared < 1.5 * alone


def test_a_reload_reaches_every_loop_and_counts_once(proxy, world):
    assert everywhere(proxy.resolves, NAME)
    replacement = world.upstream(script=lambda query: answer(query, "@ 60 A 192.0.2.99"))
    proxy.reload()
    assert proxy.metric("pinion_reloads_total") == 1
    proxy.reload(upstreams=[replacement], blocking={"rules": ["new.example"]})
    assert everywhere(proxy.blocks, "new.example")
    assert everywhere(lambda name, tcp: values(proxy.ask(name, tcp=tcp)) == ["192.0.2.99"], NAME)


def test_control_commands_have_reached_every_loop_when_they_return(proxy, upstream):
    proxy.output("pause", "1m")
    assert everywhere(proxy.resolves, "ads.example")
    proxy.output("resume")
    assert everywhere(proxy.blocks, "ads.example")
    proxy.output("allow", "ads.example")
    assert everywhere(proxy.resolves, "ads.example")
    proxy.output("block", NAME)
    assert everywhere(proxy.blocks, NAME)
    proxy.output("flush")
    assert proxy.metric("pinion_cache_entries") == 0


@pytest.mark.parametrize("later", [1, THREADS])
def test_the_snapshot_holds_every_loops_entries(proxy, upstream, later):
    names = [f"host{number}.example" for number in range(SPREAD)]
    assert all(map(proxy.resolves, names)) and proxy.stop() == 0
    proxy.configure(threads=later)
    assert all(map(proxy.start().resolves, names)) and all(upstream.count(name) == 1 for name in names)


def test_stopping_finishes_the_queries_of_every_loop(world, proxy, upstream):
    upstream.script = lambda query: Response(usual_answer(query), delay=1)
    clients = [world.enter_context(proxy.open_socket()) for _ in range(SPREAD)]
    for number, client in enumerate(clients):
        client.send(question(f"host{number}.example").to_wire())
    wait_until(lambda: len(upstream.received) >= SPREAD)
    assert proxy.stop() == 0 and all(client.recv(512)[3] & 15 == 0 for client in clients)
