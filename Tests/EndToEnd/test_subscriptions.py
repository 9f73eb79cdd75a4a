"""Lists that are downloaded and kept up to date."""

import gzip
import threading

import pytest

from harness import BINARY, Page, answer, asked_name, usual_answer, wait_until

FAILURES = "pinion_list_update_failures_total"


def publisher_on_loopback(query):
    is_publisher = asked_name(query).endswith("lists.example") and query.question[0].rdtype == 1
    return answer(query, "@ 300 A 127.0.0.1") if is_publisher else usual_answer(query)


def subscribe(world, url, refresh="200ms", **settings):
    return world.proxy(world.upstream(script=publisher_on_loopback), env={"SSL_CERT_FILE": world.root.file},
                       blocking={"lists": [url], "rules": ["lists.example"], "refresh": refresh}, **settings)


def secure_server(world, files):
    return world.file_server(files, world.intermediate.issue("lists.example", "cdn.lists.example"))


def test_a_list_comes_through_redirects_from_a_host_that_is_itself_blocked(world):
    server = secure_server(world, {"/v2": Page(gzip.compress(b"ads.example\n"), headers={"Content-Encoding": "gzip"})})
    server.files["/ads.txt?key=secret"] = Page(status=302, headers={"Location": server.url("/v1", "cdn.lists.example")})
    server.files["/v1"] = Page(status=308, headers={"Location": "v2"})
    proxy = subscribe(world, server.url("/ads.txt?key=secret", "lists.example"), log={"level": "debug"})
    wait_until(lambda: proxy.blocks("ads.example"))
    assert proxy.blocks("lists.example") and proxy.metric("pinion_list_rules", list="ads.txt") == 1
    assert "secret" not in proxy.log + proxy.run("lists", "--json").stdout + proxy.api("lists").text


@pytest.mark.parametrize("headers", [{}, {"ETag": None}], ids=["conditional", "same-content"])
def test_an_unchanged_list_is_not_compiled_again_and_a_changed_one_applies_to_cached_names(world, headers):
    server = world.file_server({"/ads": Page("old.example\n", headers=headers)})
    proxy = subscribe(world, server.url("/ads"), log={"level": "debug"})
    wait_until(lambda: len(server.requests) >= 3)
    assert proxy.blocks("old.example") and proxy.resolves("new.example")
    assert server.requests[1].status == (200 if headers else 304) and proxy.log.count("ads: compiled") == 1
    server.files["/ads"] = "new.example\n"
    wait_until(lambda: proxy.blocks("new.example"))
    assert proxy.resolves("old.example") and proxy.metric(FAILURES) == 0


def test_a_bad_download_keeps_the_last_good_list_and_says_why(world):
    plain = world.file_server({"/ads": "new.example\n"})
    server = secure_server(world, {"/ads": "".join(f"old{number}.example\n" for number in range(50))})
    proxy = subscribe(world, server.url("/ads", "lists.example"), refresh="24h")
    wait_until(lambda: proxy.blocks("old1.example"))
    faults = [
        (Page("new.example\n", status=500), "status 500"), (Page(""), "empty"), (Page("# Moved\n"), "no rules"),
        (Page("new.example\n", headers={"Content-Length": "500"}), "cut off"),
        (Page(gzip.compress(b"new.example\n" * 100)[:-9]), "cut off"),
        (Page("<html>\nnew.example\n</html>"), "web page"),
        (Page("Too many requests\nTry again at noon\nnew.example\n"), "mostly not rules"),
        (Page(status=301, headers={"Location": plain.url("/ads")}), "down to HTTP"),
        (Page(status=301, headers={"Location": "/ads"}), "redirects more than"),
        (Page(status=301, headers={"Location": server.url("/ads", "other.lists.example")}), "other.lists.example"),
    ]
    for count, (server.files["/ads"], cause) in enumerate(faults, 1):
        result = proxy.run("lists", "update")
        assert result.returncode == 1 and cause in result.stdout and "last good copy stays" in result.stdout
        assert proxy.metric(FAILURES, list="ads") >= count
        assert proxy.blocks("old1.example") and proxy.resolves("new.example")
    assert "list ads: update failed" in proxy.log and not plain.requests
    assert proxy.stop() == 0 and "update failed" in proxy.run("lists").stdout
    assert proxy.start().blocks("old1.example")


@pytest.mark.skipif("debug" in BINARY.parts, reason="a debug build takes minutes to unpack a gigabyte")
def test_a_download_that_unpacks_to_over_a_gigabyte_is_refused(world):
    server = world.file_server({"/ads": "old.example\n"})
    proxy = subscribe(world, server.url("/ads"), refresh="24h")
    wait_until(lambda: proxy.blocks("old.example"))
    server.files["/ads"] = gzip.compress(b"new.example\n") + gzip.compress(b"#" * 2**20) * 1024
    assert "more than 1 GiB" in proxy.run("lists", "update").stdout
    assert proxy.blocks("old.example") and proxy.resolves("new.example")


@pytest.mark.parametrize("lost", ["nothing", "*.index", "*.json", "*.list"])
def test_a_start_without_a_network_still_blocks_when_one_state_file_is_damaged(world, lost):
    server = world.file_server({"/ads": "ads.example\n"})
    proxy = subscribe(world, server.url("/ads"), refresh="24h")
    wait_until(lambda: proxy.blocks("ads.example"))
    assert proxy.stop() == 0
    server.files.clear()
    for path in (proxy.state_dir / "lists").glob(lost):
        path.write_bytes(path.read_bytes()[4:])
    assert proxy.start().blocks("ads.example") and proxy.resolves("shop.example")
    if lost == "nothing":
        assert len(server.requests) == 1


def test_a_stalled_publisher_holds_up_neither_the_start_nor_other_lists_nor_the_exit(world):
    released = threading.Event()
    server = world.file_server({"/slow": lambda _: released.wait() and "slow.example\n", "/quick": "quick.example\n"})
    world.callback(released.set)
    proxy = world.proxy(blocking={"lists": [server.url("/slow"), server.url("/quick")]})
    wait_until(lambda: proxy.blocks("quick.example"))
    assert proxy.resolves("slow.example") and proxy.http("/readyz").status == 200
    assert proxy.restart().blocks("quick.example")
    proxy.reload(blocking={"rules": ["new.example"]})
    released.set()
    wait_until(lambda: proxy.blocks("slow.example"))
    assert proxy.blocks("new.example")


def test_a_first_download_that_fails_is_tried_again_long_before_the_next_refresh(world):
    server = world.file_server()
    proxy = subscribe(world, server.url("/ads"), refresh="24h")
    wait_until(lambda: proxy.metric(FAILURES))
    server.files["/ads"] = "ads.example\n"
    wait_until(lambda: proxy.blocks("ads.example"), timeout=20)
    assert "It blocks nothing yet" in proxy.log


def test_a_reload_adds_and_drops_subscriptions(world):
    server = world.file_server({"/a": "a.example\n", "/b": "b.example\n"})
    proxy = subscribe(world, server.url("/a"), refresh="24h")
    wait_until(lambda: proxy.blocks("a.example"))
    proxy.reload(blocking={"lists": [server.url("/b")]})
    wait_until(lambda: proxy.blocks("b.example"))
    assert proxy.resolves("a.example")
    server.files.clear()
    proxy.reload(blocking={"lists": [server.url("/a")]})
    assert proxy.blocks("a.example") and proxy.resolves("b.example")
