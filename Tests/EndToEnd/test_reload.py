"""Reloading by signal and by watching files: atomic, lossless, and careful with the cache."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Response, answer, expected_address, new_port, question, status, usual_answer, values, wait_until

NAME = "shop.example"


def moved(query):
    return answer(query, "@ 60 A 192.0.2.99")


def test_sighup_reloads_and_keeps_the_cache_and_connections(world, upstream):
    proxy = world.proxy(upstream)
    with proxy.stream() as stream:
        assert proxy.resolves(NAME) and proxy.resolves("ads.example")
        proxy.reload(blocking={"rules": ["ads.example"]})
        stream.send(question("ads.example"))
        assert values(stream.receive()) == ["0.0.0.0"]
    assert proxy.resolves(NAME) and upstream.count(NAME) == 1
    assert proxy.resolves("later.example") and len({id(item.connection) for item in upstream.received}) == 1
    assert proxy.metric("pinion_queries_total") == 5


def rewrite(path, content):
    path.write_text(content)


def rename(path, content):
    path.with_name("new").write_text(content)
    path.with_name("new").replace(path)


def delete_and_create(path, content):
    path.unlink()
    time.sleep(0.3)
    path.write_text(content)


def swap_symlink(path, content):
    """As Kubernetes updates a mounted ConfigMap: the file is a link through ..data, which is replaced."""
    version = path.with_name(f"..{time.monotonic_ns()}")
    version.mkdir()
    (version / path.name).write_text(content)
    path.with_name("..new").symlink_to(version.name)
    path.with_name("..new").replace(path.with_name("..data"))
    if not path.is_symlink():
        path.unlink()
        path.symlink_to(f"..data/{path.name}")


@pytest.mark.parametrize("update", [rewrite, rename, delete_and_create, swap_symlink])
@pytest.mark.parametrize("watched", ["configuration", "list"])
def test_a_changed_file_is_noticed_time_after_time(world, watched, update):
    listed = world.file("lists/ads.txt", "first.example\n" if watched == "list" else "other.example\n")
    rules = [] if watched == "list" else ["first.example"]
    proxy = world.proxy(start=False, blocking={"lists": [listed], "rules": rules})
    path = listed if watched == "list" else proxy.config_file
    original = path.read_text()
    update(path, original)
    assert proxy.start().blocks("first.example")
    for name in ("second.example", "third.example"):
        update(path, original.replace("first.example", name))
        wait_until(lambda: proxy.blocks(name))
    assert proxy.resolves("first.example")


def test_a_changed_ca_file_is_noticed(world, upstream):
    roots = world.file("roots.pem", world.root.pem)
    proxy = world.proxy(upstream.entry(ca_file=roots), timeout="2s")
    assert proxy.resolves(NAME)
    world.file("roots.pem", world.authority().pem)
    wait_until(lambda: proxy.metric("pinion_reloads_total", result="ok"))
    assert proxy.fails("later.example") and upstream.count("later.example") == 0


def test_other_files_in_the_same_folder_cause_no_reload(world):
    proxy = world.proxy()
    proxy.config_file.with_name("notes.txt").write_text("unrelated")
    time.sleep(1)
    assert proxy.metric("pinion_reloads_total") == 0


@pytest.mark.parametrize("flaw, cause", [
    ({"cache": {"sise": "1MiB"}}, "sise"),
    ({"blocking": {"rules": ["new.example"], "lists": ["missing.txt"]}}, "missing.txt"),
    ({"upstreams": [{"url": "tls://127.0.0.1", "ca_file": "pinion.yaml"}]}, "pinion.yaml"),
], ids=["unknown-key", "missing-list", "not-a-certificate"])
def test_a_bad_configuration_is_refused_whole(world, flaw, cause):
    proxy = world.proxy(blocking={"rules": ["old.example"]})
    proxy.reload("error", **{"blocking": {"rules": ["new.example"]}} | flaw)
    wait_until(lambda: cause in proxy.log)
    assert proxy.blocks("old.example") and proxy.resolves("new.example")
    proxy.reload(cache=None, blocking={"lists": []}, upstreams=[world.upstream()])
    wait_until(lambda: proxy.blocks("new.example"))


def test_a_deleted_configuration_does_not_bring_back_the_defaults(world):
    proxy = world.proxy()
    proxy.config_file.unlink()
    proxy.reload("error")
    assert proxy.resolves(NAME)


def test_only_names_whose_route_changed_leave_the_cache(world):
    general, office = world.upstream(), world.upstream(script=moved)
    proxy = world.proxy(general)
    assert proxy.resolves(NAME) and proxy.resolves("wiki.office.example")
    proxy.reload(upstreams=[general, office.entry(match_domains=["office.example"])])
    assert values(proxy.ask("wiki.office.example")) == ["192.0.2.99"]
    assert proxy.resolves(NAME) and general.count(NAME) == 1


def test_a_query_in_flight_survives_the_removal_of_its_upstream(world, upstream):
    upstream.script = lambda query: Response(moved(query), delay=1)
    proxy = world.proxy(upstream)
    with proxy.stream() as stream:
        stream.send(question(NAME))
        wait_until(lambda: upstream.count(NAME))
        proxy.reload(upstreams=[world.upstream()])
        assert values(stream.receive()) in (["192.0.2.99"], [expected_address(NAME)])
    wait_until(lambda: not upstream.open_connections)
    assert proxy.resolves(NAME), "the old upstream's answer must not be cached for the new route"


def test_limits_access_and_cache_settings_apply_without_a_restart(world):
    upstream = world.upstream(script=lambda query: usual_answer(query, ttl=5000))
    proxy = world.proxy(upstream)
    proxy.reload(allow_clients=["127.0.0.1/32"], cache={"max_ttl": "1m"}, limits={"tcp_idle": "200ms"})
    assert status(proxy.ask(NAME, source="127.0.0.2")) == "REFUSED" and proxy.ask(NAME).answer[0].ttl == 60
    with proxy.stream() as stream:
        assert stream.is_closed(within=3)


@pytest.mark.parametrize("key", ["listen", "threads", "state_dir"])
def test_a_setting_that_needs_a_restart_says_so(world, key):
    proxy = world.proxy()
    value = {"listen": [f"127.0.0.1:{new_port()}"], "threads": 2, "state_dir": world.folder / "elsewhere"}[key]
    proxy.configure(**{key: value})
    wait_until(lambda: [line for line in proxy.log.splitlines() if key in line and "restart" in line])
    assert proxy.resolves(NAME)


@pytest.mark.parametrize("threads", [1, 3])
def test_no_query_is_lost_or_let_through_during_reloads(world, threads):
    upstreams = [world.upstream("dot"), world.upstream("doh")]
    lists = [world.file(f"list{number}.txt", f"ads.example\nonly{number}.example\n") for number in range(2)]
    proxy = world.proxy(upstreams[0], blocking={"lists": lists[:1]}, threads=threads)
    finished = threading.Event()

    def keep_asking(tcp):
        for number in itertools.takewhile(lambda _: not finished.is_set(), range(20000)):
            assert proxy.resolves(f"host{number}.example", tcp=tcp) and proxy.blocks("ads.example", tcp=tcp)

    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(keep_asking, tcp) for tcp in (False, True)]
        try:
            for turn in range(1, 9):
                proxy.reload(upstreams=[upstreams[turn % 2]], blocking={"lists": [lists[turn % 2]]})
        finally:
            finished.set()
        for client in clients:
            client.result()
