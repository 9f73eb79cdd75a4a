"""Measures what DNSSEC validation costs: a hit with and without it, a miss beside a validating unbound, and memory."""

import argparse
import statistics
import tempfile
from pathlib import Path
from typing import Any

from dns.rdatatype import A

from dnssec_support import Hierarchy, Zone, ask, unbound_settings, verdict
from harness import Client, Proxy, Upstream, World, isolate, new_port, question
from paired import load
from servers import FOR_PROXY, on_processors, running

ALGORITHMS = {"RSA-2048": 8, "P-256": 13, "unsigned": 0}
TURNS = 10


def hits(world: World, proxies: dict[str, Proxy], names: list[str]) -> None:
    """The proxies take short turns, because the machine's speed drifts."""
    queries = world.file("popular", "".join(f"{name} A\n" for name in names))
    costs: dict[str, list[float]] = {mode: [] for mode in proxies}
    for turn in range(2 * TURNS + 1):
        for mode in sorted(proxies, reverse=turn % 2 == 1):
            before = proxies[mode].processor_seconds()
            answered = load(proxies[mode], queries, "-n", 10 if turn else 1)
            costs[mode].append((proxies[mode].processor_seconds() - before) / answered * 1e6)
    for mode, figures in costs.items():
        print(f"CPU for each hit, validation {mode}: {statistics.median(figures[1:]):.2f} µs")


def misses(world: World, upstream: Upstream, servers: dict[str, Any], title: str, names: list[str]) -> None:
    """The first name brings the zone's keys, and is not measured."""
    costs: dict[str, list[float]] = {name: [] for name in servers}
    asked = dict.fromkeys(servers, 0)
    for server in servers.values():
        found = verdict(ask(Client("127.0.0.1", server.port), names[0]))
        assert found == ("insecure" if "unsigned" in title else "secure"), found
    for turn in range(TURNS):
        queries = world.file("new", "".join(f"{name} A\n" for name in names[1 + turn::TURNS]))
        for name in sorted(servers, reverse=turn % 2 == 1):
            server = servers[name]
            before, sent = server.processor_seconds(), len(upstream.received)
            answered = load(Client("127.0.0.1", server.port), queries, "-n", 1)  # type: ignore[arg-type]
            costs[name].append((server.processor_seconds() - before) / answered * 1e6)
            asked[name] += sum(query.message.question[0].rdtype != A for query in upstream.received[sent:])
    for name, figures in costs.items():
        print(f"miss, {title}, {name}: {statistics.median(figures):.0f} µs of CPU, "
              f"{asked[name]} look-ups of keys")


def memory(proxies: dict[str, Proxy], names: list[str]) -> None:
    """More signed zones than the key cache holds. Files are mostly code, such as OpenSSL's, which processes share."""
    for mode, proxy in proxies.items():
        assert not any(proxy.fails(name) for name in names)
        print(f"resident memory, validation {mode}: {proxy.memory() / 1e6:.1f} MB, "
              f"of which files are {proxy.memory('RssFile') / 1e6:.1f} MB")


def measure(world: World, count: int) -> None:
    hosts = [f"host{number}" for number in range(count + 1)]
    large = {title: Zone(f"large{number}.example", [f"{host} A 192.0.2.1" for host in hosts], number, bits=2048)
             for title, number in ALGORITHMS.items()}
    small = [Zone(f"small{number}.example", ["www A 192.0.2.1"], (8, 13)[number % 2], bits=2048)
             for number in range(count // 2)]
    zones = Hierarchy(Zone(".", algorithm=8, bits=2048), Zone("example"), *large.values(), *small)
    names = {title: [f"{host}.{zone.name}" for host in hosts] for title, zone in large.items()}
    for name in sum(names.values(), []):
        zones.truth(question(name))  # Signs now, so that the first to ask does not wait for it.
    anchor = zones["."].anchor

    def pair(upstream: Upstream) -> dict[str, Proxy]:
        return {mode: world.proxy(upstream, wrapper=on_processors(FOR_PROXY, []),
                                  dnssec={"validate": mode == "on", "trust_anchors": [anchor]})
                for mode in ("off", "on")}

    for transport in ("dot", "udp"):
        print(f"With an upstream over {transport}:")
        upstream = world.upstream(transport, script=zones)
        port = new_port()
        command = ["unbound", "-d", "-c", world.file(f"unbound{port}.conf", unbound_settings(port, anchor, upstream))]
        with running(command, world.folder, port, lambda client: bool(client.ask(".", "SOA").answer),
                     FOR_PROXY) as unbound:
            proxies = pair(upstream)
            for title in ALGORITHMS:
                misses(world, upstream, {"pinion": proxies["on"], "unbound": unbound}, title, names[title])
        hits(world, proxies, names["P-256"])
        memory(pair(upstream), [f"www.{zone.name}" for zone in small])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--names", type=int, default=1000, help="in each large zone; half as many small zones are made")
    count = parser.parse_args().names
    isolate()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, World(Path(folder)) as world:
        measure(world, count)


if __name__ == "__main__":
    main()
