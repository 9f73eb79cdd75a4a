"""What is measured. A workload is one round, and returns each proxy's figures by row of the table."""

import contextlib
import random
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from distance import distant
from harness import Client, World, new_port
from lossy import lossy_path
from origins import start_origins
from probe import probe
from servers import (FOR_LOAD, FOR_PROXY, PROXIES, URLS, ZONE, Server, Setup, confined_to, on_processors, running,
                     speaks)

Figures = dict[str, float]
Workload = Callable[["Bench", Sequence[str]], dict[str, Figures]]
LISTED = "listed.example"
POPULAR = [f"popular{number}.{ZONE}" for number in range(1000)]


def invented_names(count: int) -> list[str]:
    """Names with the shape of a real list's: short words, a few suffixes, and a third with a subdomain."""
    chance = random.Random(count)
    syllables = [consonant + vowel for consonant in "bcdfghklmnprstvwxz" for vowel in "aeiou"]
    prefixes, suffixes = ["", "", "", "", "ads.", "cdn."], ["com", "com", "com", "net", "org", "io", "xyz"]
    return [f"{chance.choice(prefixes)}{''.join(chance.choices(syllables, k=chance.randint(4, 8)))}."
            f"{chance.choice(suffixes)}" for _ in range(count)]


@dataclass
class Tally:
    answered: int
    failed: int
    seconds: float


class Bench:
    def __init__(self, world: World, seconds: float, list_size: int, baseline: Path | None) -> None:
        self.world, self.seconds, self.list_size = world, seconds, list_size
        self.baseline = baseline
        self.origin = start_origins(world)
        names = invented_names(10_000)
        self.small_list = world.file("small.txt", "\n".join([*names, LISTED, ""]))
        self.listed = self.queries("listed", names)
        self.popular = self.queries("popular", POPULAR)
        # More than any proxy gets through in a run, and far more than its cache holds.
        self.unseen = self.queries("unseen", (f"unseen{number}.{ZONE}" for number in range(1_000_000)))

    def queries(self, file: str, names: Iterable[str]) -> Path:
        return self.world.file(file, "".join(f"{name} A\n" for name in names))

    @cached_property
    def large_list(self) -> Path:
        return self.world.file("large.txt", "\n".join([*invented_names(self.list_size), LISTED, ""]))

    def prepare(self, proxy: str, transport: str = "dot", origin_port: int | None = None,
                blocklist: Path | None = None, **more: Any) -> Callable[[], contextlib.AbstractContextManager[Server]]:
        """Writes the configuration, and returns what starts the proxy. `more` goes to Setup."""
        setup = Setup(Path(tempfile.mkdtemp(dir=self.world.folder)), new_port(), transport,
                      origin_port or self.origin[transport], self.world.root.file, blocklist or self.small_list, **more)
        return partial(running, PROXIES[proxy](setup), setup.folder, setup.port,
                       lambda client: client.blocks(LISTED), FOR_PROXY)

    def load(self, server: Server, queries: Path, *options: object) -> Tally:
        command = ["dnsperf", "-s", "127.0.0.1", "-p", server.port, "-d", queries, "-e", "-b", 4096, *options]
        report = subprocess.check_output(on_processors(FOR_LOAD, command), text=True)

        def figure(label: str) -> float:
            found = re.search(label + r"\s+([\d.]+)", report.partition("Statistics:")[2])
            return float(found[1]) if found else 0

        answered = int(figure("NOERROR"))
        return Tally(answered, int(figure("Queries sent:")) - answered, figure(r"Run time \(s\):"))


def cost(kind: str, bench: Bench, proxy: str) -> Figures:
    transport = kind if kind in URLS else "dot"
    if not speaks(proxy, transport):
        return {}
    queries = {"hit": bench.popular, "blocked": bench.listed}.get(kind, bench.unseen)
    with bench.prepare(proxy, transport)() as server:
        bench.load(server, bench.popular, "-n", 1)
        before = server.processor_seconds()
        tally = bench.load(server, queries, "-l", bench.seconds, "-c", 8, "-q", 64)
        spent = server.processor_seconds() - before
        return {f"{kind}: CPU for each query, µs": spent / max(tally.answered, 1) * 1e6,
                f"{kind}: peak memory, MB": server.peak_megabytes(), "failed queries": tally.failed}


def lists(bench: Bench, proxy: str) -> Figures:
    start, label = bench.prepare(proxy, blocklist=bench.large_list), f"{bench.list_size:,} names"
    with start() as first:
        tally = bench.load(first, bench.popular, "-n", 1)
        peak = first.peak_megabytes()
    with start() as second:
        return {f"{label}: first start, s": first.seconds_to_start, f"{label}: restart, s": second.seconds_to_start,
                f"{label}: peak memory, MB": peak, "failed queries": tally.failed}


def latency(bench: Bench, proxies: Sequence[str]) -> dict[str, Figures]:
    """The proxies run at once, and share their processor with each other and with pinion's list compiler."""
    blocklist = bench.world.file("changing.txt", bench.small_list.read_bytes())
    figures: dict[str, Figures] = {proxy: {"failed queries": 0} for proxy in proxies}
    with contextlib.ExitStack() as stack:
        servers = {proxy: stack.enter_context(bench.prepare(proxy, blocklist=blocklist)()) for proxy in proxies}

        def measure(label: str, meanwhile: Callable[[], None]) -> None:
            with confined_to(FOR_LOAD):
                probes = probe([server.port for server in servers.values()], POPULAR, 5 * bench.seconds, meanwhile)
            for proxy, timings in zip(proxies, probes):
                figures[proxy] |= {f"{label}: median, µs": timings.percentile(50),
                                   f"{label}: 99th percentile, µs": timings.percentile(99)}
                figures[proxy]["failed queries"] += timings.failed

        def change_list() -> None:
            with blocklist.open("a") as file:
                file.write(f"added{file.tell()}.example\n")
            servers["pinion"].process.send_signal(signal.SIGHUP)

        for server in servers.values():
            bench.load(server, bench.popular, "-n", 1)
        measure("hit at 1,000 a second", lambda: None)
        if "pinion" in servers:  # The others cannot load a list while they serve.
            bench.world.file("changing.txt", bench.large_list.read_bytes())
            measure("the same while pinion compiles a list", change_list)
    return figures


def distance(bench: Bench, proxy: str) -> Figures:
    """400 clients that each wait for their answer, so 8,000 a second is the most possible."""
    figures: Figures = {"failed queries": 0}
    for transport in filter(partial(speaks, proxy), ("dot", "doh")):
        with distant(bench.origin[transport], 0.05) as port, bench.prepare(proxy, transport, port)() as server:
            bench.load(server, bench.popular, "-n", 1, "-c", 8, "-q", 400, "-Q", 4000)
            tally = bench.load(server, bench.unseen, "-l", bench.seconds, "-c", 8, "-q", 400, "-Q", 8000)
        figures[f"{transport} at 50 ms: misses a second"] = tally.answered / tally.seconds
        figures["failed queries"] += tally.failed
    return figures


def cold(bench: Bench, proxy: str) -> Figures:
    """The first miss after a start. The path is so long that the time for computing hardly counts."""
    round_trip, figures = 0.2, {}
    with lossy_path(round_trip, loss=0) as address:
        for transport in filter(partial(speaks, proxy), URLS):
            with bench.prepare(proxy, transport, origin_address=address)() as server:
                started = time.monotonic()
                assert Client("127.0.0.1", server.port).ask(f"first.{ZONE}").answer, f"{proxy} over {transport}"
                figures[f"{transport}: round trips for the first miss"] = (time.monotonic() - started) / round_trip
    return figures


def loss(bench: Bench, proxies: Sequence[str]) -> dict[str, Figures]:
    """Every proxy and transport at once, each with 100 misses a second on connections that are open already.

    DoQ goes to the tests' aioquic, because Knot stops answering when packets are lost at this rate.
    """
    rate, seconds = 100, 5 * bench.seconds
    pairs = [(proxy, transport) for transport in URLS for proxy in proxies if speaks(proxy, transport)]
    with lossy_path(0.05, loss=0.05) as address, contextlib.ExitStack() as stack:
        with confined_to(FOR_LOAD):
            origins = bench.origin | {"doq": bench.world.upstream("doq", addresses=["0.0.0.0"]).port}
        starts = [bench.prepare(proxy, transport, origins[transport], origin_address=address)
                  for proxy, transport in pairs]
        ports = [stack.enter_context(start()).port for start in starts]
        with confined_to(FOR_LOAD):
            probe(ports, POPULAR, 1, rate=10, linger=1)
            names = [f"unseen{number}.{ZONE}" for number in range(int(seconds * rate))]
            probes = probe(ports, names, seconds, rate=rate, linger=3)
    figures: dict[str, Figures] = {proxy: {"failed queries": 0} for proxy in proxies}
    for (proxy, transport), timings in zip(pairs, probes):
        label = f"{transport} at 50 ms and 5% loss"
        if timings.microseconds:
            figures[proxy] |= {f"{label}: median, ms": timings.percentile(50) / 1000,
                               f"{label}: 99th percentile, ms": timings.percentile(99) / 1000}
        figures[proxy]["failed queries"] += timings.failed
    return figures


def quic_memory(bench: Bench, proxy: str) -> Figures:
    """The same thousand misses each time, so that the cache and the query log hold the same."""
    if proxy != "pinion":
        return {}
    figures: Figures = {"failed queries": 0}

    def resident(transport: str, **more: Any) -> float:
        with bench.prepare(proxy, transport, **more)() as server:
            figures["failed queries"] += bench.load(server, bench.popular, "-n", 1, "-c", 8, "-q", 64).failed
            return server.resident_megabytes()

    unused = resident("dot")
    for transport in ("doq", "h3"):
        figures[f"{transport} in use: memory beyond DoT's, MB"] = resident(transport) - unused
    if bench.baseline:
        figures["QUIC unused: memory beyond the baseline's, MB"] = unused - resident("dot", binary=bench.baseline)
    return figures


def in_turn(workload: Callable[[Bench, str], Figures]) -> Workload:
    return lambda bench, proxies: {proxy: workload(bench, proxy) for proxy in proxies}


WORKLOADS: dict[str, Workload] = {
    **{kind: in_turn(partial(cost, kind)) for kind in ("hit", "blocked", *URLS)},
    "lists": in_turn(lists), "latency": latency, "distance": in_turn(distance),
    "cold": in_turn(cold), "loss": loss, "quic-memory": in_turn(quic_memory),
}
