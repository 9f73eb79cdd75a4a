"""Measures peak memory with every feature on and in use, a million blocked names and a full cache."""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

from dns.message import Message

from device_support import HTTP2, DoT, encrypted
from dnssec_support import Hierarchy, Zone, ask, verdict
from family import DEVICES, household
from harness import Proxy, World, answer, asked_name, isolate, usual_answer, wait_until
from paired import load
from proxy_support import ForwardProxy
from replica_support import Store, add_rule, is_up
from test_pin_updates import Publisher
from token_support import Token
from workloads import invented_names

BLOCKED_NAMES, SIGNED_ZONES, MISSES, ENCRYPTED_CLIENTS = 1_000_000, 200, 20_000, 20
# Twice this in each of those answers overfills the default cache.
FILLER = "x" * 200


def upstreams(world: World, zones: Hierarchy, identity: dict[str, Any]) -> list[dict[str, Any]]:
    """One of each transport. DoT goes through a proxy, and DoH asks for a client certificate."""
    def script(query: Message) -> Message:
        name = asked_name(query)
        if name.startswith("rare"):
            return answer(query, f"@ 3600 TXT {FILLER} {FILLER}")
        return usual_answer(query) if name.endswith(".example") else zones(query)

    pins = [world.root.pin, world.intermediate.pin]
    return [
        world.upstream("dot", script=script).entry(pins=pins, proxy=ForwardProxy(world, "socks5").start().url),
        world.upstream("doh", script=script, client_authority=world.root).entry(pins=pins, client_identity=identity),
        world.upstream("doq", script=script).entry(pins=pins),
        world.upstream("h3", script=script).entry(pins=pins),
        world.upstream("udp").entry(match_domains=["corp.example"]),
    ]


def start(world: World, zones: Hierarchy, with_token: bool) -> Proxy:
    services = [service["name"] for service in json.loads(world.run("services", "--json").stdout)["services"]]
    publisher = Publisher(world)
    site = world.file_server({"/list": "\n".join(invented_names(BLOCKED_NAMES)),
                              "/pins.json": publisher.sign(1, upstream1={"pins": [world.root.pin]})})
    certificate = world.intermediate.issue("laptop.example")
    identity, env = {"certificate": certificate.chain_file, "key": certificate.key_file}, {}
    if with_token:
        token = Token(world)
        identity, env = token.identity, token.env
    leases = "".join(f"0 02:00:00:00:01:{number:02x} 127.0.1.{number} host{number} *\n" for number in range(1, 200))
    proxy: Proxy = world.proxy(
        *upstreams(world, zones, identity), env=env, strategy="spread", **household(services),
        blocking={"lists": ["builtin", site.url("/list")], "rules": [f"/^ad{number}[0-9]+/" for number in range(100)],
                  "services": services, "safe_search": True, "rebinding_protection": True, "private_relay": True,
                  "self_service": "ask"},
        dnssec={"validate": True, "trust_anchors": [zones["."].anchor], "insecure_domains": ["example"]},
        pin_updates=publisher.settings(site.url("/pins.json"), refresh="24h"), shared_state=Store(world).settings(),
        encrypted=encrypted(world), query_log={"mode": "disk", "output": world.folder / "queries.jsonl"},
        lease_files=[world.file("leases", leases)], hosts_files=[world.file("hosts", "192.0.2.5 nas\n")],
        local_domain="lan", cache={"optimistic": True}, limits={"client_rate": 100_000, "tcp_idle": "1h"})
    wait_until(lambda: is_up(proxy) and proxy.metric("pinion_list_rules") > BLOCKED_NAMES, timeout=60)
    return proxy


def measure(world: World, with_token: bool) -> None:
    signed = [Zone(f"zone{number}.net", ["www A 192.0.2.1"], (8, 13)[number % 2], bits=2048)
              for number in range(SIGNED_ZONES)]
    proxy = start(world, Hierarchy(Zone("."), Zone("net"), *signed), with_token)

    def show(step: str) -> None:
        print(f"| {step} | {proxy.memory() / 1e6:.1f} | {proxy.memory('VmHWM') / 1e6:.1f} |", flush=True)

    print("| After | Resident, MB | Peak, MB |\n|---|---:|---:|")
    show("the start")
    assert all(verdict(ask(proxy, f"www.{zone.name}")) == "secure" for zone in signed)
    assert all(proxy.resolves("wiki.corp.example", source=f"127.0.0.{number + 1}") for number in range(DEVICES))
    clients = [connect(world, proxy) for connect in (DoT, HTTP2) for _ in range(ENCRYPTED_CLIENTS)]
    assert all(client.resolves("shop.example") for client in clients)
    show(f"{SIGNED_ZONES} signed zones, {DEVICES} devices and {len(clients)} encrypted clients")
    load(proxy, world.file("listed", "".join(f"{name} A\n" for name in invented_names(100_000))), "-n", 1)
    load(proxy, world.file("rare", "".join(f"rare{number}.example TXT\n" for number in range(MISSES))), "-n", 1)
    assert all(upstream.received for upstream in world.upstreams)
    show(f"100,000 blocked queries and {MISSES:,} misses")
    for number in range(100):
        add_rule(proxy, "block", f"manual{number}.example")
    for route in "status", "top", "activity", "devices", "queries", "settings/groups", "backup":
        assert proxy.api(route).status == 200, route
    proxy.reload()
    show("100 shared rules, the dashboard's pages and a reload")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-token", action="store_true", help="keep the client key in a file, not in SoftHSM")
    options = parser.parse_args()
    isolate()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, World(Path(folder)) as world:
        measure(world, not options.no_token)


if __name__ == "__main__":
    main()
