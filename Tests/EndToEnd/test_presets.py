"""The presets, the catalogue, and the remedy for a root that this host does not know yet."""

import ipaddress
import json

import pytest


@pytest.mark.parametrize("preset", ["quad9", "cloudflare", "google", "adguard", "nextdns:abc123"])
def test_every_preset_has_two_addresses_in_each_family(world, preset):
    result = world.proxy(preset, start=False).run("check", "--json")
    [upstream] = json.loads(result.stdout)["settings"]["upstreams"]
    assert sorted(ipaddress.ip_address(address).version for address in upstream["addresses"]) == [4, 4, 6, 6]


@pytest.mark.parametrize("name", ["hagezi-light", "hagezi-pro"])
def test_a_mirror_has_the_same_file_on_another_host(world, name):
    catalogue = json.loads(world.run("lists", "catalogue", "--json").stdout)["lists"]
    urls = {entry["name"]: entry["url"] for entry in catalogue}
    assert "github" not in urls[f"{name}-mirror"]
    assert urls[f"{name}-mirror"].split("/")[-2:] == urls[name].split("/")[-2:]


def test_an_unknown_issuer_suggests_newer_roots_unless_ca_file_replaces_them(world):
    command = ["pins", world.upstream().url, "--address", "127.0.0.1"]
    assert "update the ca-certificates package" in world.run(*command).stderr
    private = world.run(*command, "--ca-file", world.authority().file).stderr
    assert "ca_file" in private and "ca-certificates" not in private
