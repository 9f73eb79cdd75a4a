"""When /readyz and `pinion health` say that queries may come."""

import signal

import pytest

from harness import Page, wait_until
from replica_support import Store, add_rule, change


@pytest.fixture
def publisher(world):
    return world.file_server({"/up": "up.example\n", "/down": Page(status=503)})


def test_readiness_waits_until_every_list_has_a_copy(world, publisher):
    proxy = world.proxy(readiness="lists", blocking={"lists": [publisher.url("/up"), publisher.url("/down")]})
    wait_until(lambda: proxy.blocks("up.example"))
    assert (proxy.http("/readyz").status, proxy.http("/healthz").status) == (503, 200)
    health = proxy.run("health")
    assert health.returncode == 1 and "a list has no copy yet" in health.stderr and "running" not in health.stderr

    publisher.files["/down"] = "down.example\n"
    wait_until(lambda: proxy.http("/readyz").status == 200, interval=0.002)
    assert proxy.blocks("down.example") and proxy.run("health").returncode == 0


def test_a_stored_copy_is_enough_and_a_disabled_list_does_not_count(world, publisher):
    lists = [publisher.url("/up"), {"source": publisher.url("/down"), "enabled": False}]
    proxy = world.proxy(readiness="lists", blocking={"lists": lists})
    wait_until(lambda: proxy.http("/readyz").status == 200)
    publisher.files["/up"] = Page(status=503)
    assert proxy.restart().http("/readyz").status == 200


def test_a_list_that_is_added_later_does_not_end_readiness(world, publisher):
    proxy = world.proxy(readiness="lists")
    assert proxy.http("/readyz").status == 200
    proxy.reload(blocking={"lists": [publisher.url("/down")]})
    assert proxy.http("/readyz").status == 200
    assert proxy.restart().http("/readyz").status == 503


def test_a_new_replica_waits_for_the_shared_rules_and_lists_but_not_for_a_store_that_is_down(world, publisher):
    store = Store(world)
    old = store.replica()
    add_rule(old, "block", "games.example")
    change(old, "PUT", "settings/lists/shared", {"source": publisher.url("/down")})
    wait_until(lambda: len(store.records()) == 2)
    store.process.send_signal(signal.SIGSTOP)
    new = store.replica(connected=False, readiness="lists")
    assert "still being read" in new.http("/readyz").text and new.resolves("shop.example")
    store.process.send_signal(signal.SIGCONT)
    wait_until(lambda: "a list has no copy yet" in new.http("/readyz").text, interval=0.002)
    publisher.files["/down"] = "down.example\n"
    wait_until(lambda: new.http("/readyz").status == 200)
    assert new.blocks("games.example") and new.blocks("down.example")

    store.stop()
    alone = store.replica(connected=False, readiness="lists")
    wait_until(lambda: alone.http("/readyz").status == 200)
