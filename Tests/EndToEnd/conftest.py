"""Fixtures for every end-to-end test."""

import pytest

from harness import World, ip, isolate, scratch_network
from lan_support import LAN


def pytest_configure():
    # Runs in the controller and again in each parallel worker, so each has a network to itself.
    isolate()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed and (world := getattr(item, "funcargs", {}).get("world")):
        report.sections += [(f"log of {proxy.folder.name}", proxy.log[-4000:]) for proxy in world.proxies]


@pytest.fixture
def network():
    """The `ip` command, in a namespace that lasts for this test: for changing links, addresses and routes."""
    with scratch_network():
        yield ip


@pytest.fixture
def world(request, tmp_path):
    if "network" in request.fixturenames:
        request.getfixturevalue("network")
    with World(tmp_path) as world:
        yield world


@pytest.fixture
def lan(world, network):
    """A bridge, to which `lan.device` connects clients that have MAC addresses."""
    return LAN(world)


@pytest.fixture
def browser():
    """Chromium, the size of a phone."""
    from browser_support import Browser  # Only the tests that use it need Selenium.
    with Browser() as browser:
        browser.resize(360, 740)
        yield browser


@pytest.fixture
def neighbour(lan):
    """A device on `lan`. Name it before `browser`: Chromium drops its requests when a link appears."""
    return lan.device(20)


@pytest.fixture(params=["dot", "doh"])
def transport(request):
    return request.param


@pytest.fixture
def upstream(world, transport):
    """A server named upstream1. A test that uses it runs once for each encrypted transport."""
    return world.upstream(transport)
