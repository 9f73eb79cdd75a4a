"""Ten thousand of anything in the configuration work, and take little memory even at the peak."""

import json

import pytest

from harness import values

COUNT = 10_000
# Twice what a reload that replaces them all takes. Names held inline took 75 to 275 MB.
ALLOWANCE = 20_000_000


def extra_memory(world, proxy):
    """Its peak after a pause, beyond that of a proxy with the smallest configuration."""
    assert proxy.run("pause", "1m").returncode == 0
    return proxy.memory("VmHWM") - world.proxy().memory("VmHWM")


@pytest.mark.parametrize("kind, address", [
    ("A", lambda number: f"10.0.{number >> 8}.{number & 255}"),
    ("AAAA", lambda number: f"fd00::{number + 1:x}:a:b:c"),  # Their reverse names have few ancestors in common.
], ids=["A", "AAAA"])
def test_records(world, kind, address):
    def records(zone):
        return [f"h{number}.{zone} {kind} {address(number)}" for number in range(COUNT)]

    proxy = world.proxy(records=records("lan"))
    proxy.reload(records=records("home.arpa"))
    assert values(proxy.ask("h9999.home.arpa", kind)) == [address(9999)]
    assert extra_memory(world, proxy) < ALLOWANCE


def test_match_domains(world):
    public, corp = world.upstream(), world.upstream()

    def upstreams(zone):
        return [public, corp.entry() | {"match_domains": [f"d{number}.{zone}" for number in range(COUNT)]}]

    proxy = world.proxy(upstreams=upstreams("test"))
    proxy.reload(upstreams=upstreams("example"))
    assert proxy.resolves("wiki.d9999.example")
    report = proxy.run("explain", "wiki.d9999.example", "--json").stdout
    assert corp.name in report and json.loads(report)["match_domain"] == "d9999.example"
    assert extra_memory(world, proxy) < ALLOWANCE
