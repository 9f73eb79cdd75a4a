"""When /readyz and `pinion health` say that queries may come."""

import pytest

from harness import Page, wait_until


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
