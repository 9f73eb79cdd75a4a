"""Failures that look like a network's sign-in page say so, and change nothing else."""

import json

import pytest

from harness import error_text, wait_until

# Documentation addresses, which the test gives to its own loopback interface.
FIRST, SECOND = "203.0.113.1", "203.0.113.2"


@pytest.fixture
def providers(world, network, transport):
    network(*(f"address add {address}/32 dev lo" for address in (FIRST, SECOND)))
    return [world.upstream(transport, addresses=[address]) for address in (FIRST, SECOND)]


@pytest.mark.parametrize("manner", ["answers in their place", "turns them away"])
def test_a_sign_in_page_is_named_everywhere_and_portal_mode_stays_off(world, providers, manner):
    proxy = world.proxy(*providers)
    for provider in providers:
        if manner == "turns them away":
            provider.stop()
        else:
            provider.present(world.intermediate.issue("login.hotel.example"))
    assert "pinion portal" in error_text(proxy.ask("a.example"))
    assert proxy.problems() == ["portal_suspected", "upstreams_down"] and "pinion portal" in proxy.run("status").stdout
    assert json.loads(proxy.run("doctor", "--json").stdout)["portal_suspected"]
    assert proxy.metric("pinion_portal_open") == 0

    providers[0].stop()
    providers[0].present(world.leaf)
    providers[0].start()
    wait_until(lambda: proxy.resolves("b.example"))
    assert proxy.problems() == []


def test_a_sign_in_page_that_stops_the_bootstrap_is_named_too(world, providers):
    proxy = world.proxy("tls://dns.provider.example", bootstrap=[providers[0].entry()])
    providers[0].present(world.intermediate.issue("login.hotel.example"))
    assert "pinion portal" in error_text(proxy.ask("a.example")) and "portal_suspected" in proxy.problems()
    assert json.loads(proxy.run("doctor", "--json").stdout)["portal_suspected"]


def test_other_outages_are_not_taken_for_one(world, network, providers):
    local = world.upstream()
    proxy = world.proxy(*providers, local.entry(match_domains=["local.example"]))
    local.stop()
    providers[0].present(world.intermediate.issue("login.hotel.example"))
    providers[1].present(world.intermediate.issue(days=(-9, -1)))
    assert "portal" not in error_text(proxy.ask("a.example")) + error_text(proxy.ask("local.example"))
    assert proxy.problems() == ["upstreams_down"]

    network(*(f"address delete {address}/32 dev lo" for address in (FIRST, SECOND)))
    assert "portal" not in error_text(proxy.ask("offline.example"))
    assert not json.loads(proxy.run("doctor", "--json").stdout)["portal_suspected"]
