"""What is measured. A workload is one round, and returns each proxy's figures by row of the table."""

import contextlib
import random
import re
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from distance import distant
from harness import World, new_port
from probe import probe
from servers import (FOR_LOAD, FOR_PROXY, PROXIES, ZONE, Server, Setup, confined_to, on_processors, running, speaks,
                     start_origin)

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
    def __init__(self, world: World, seconds: float, list_size: int) -> None:
        self.world, self.seconds, self.list_size = world, seconds, list_size
        self.origin = start_origin(world)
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
                blocklist: Path | None = None) -> Callable[[], contextlib.AbstractContextManager[Server]]:
        """Writes the configuration, and returns what starts the proxy."""
        setup = Setup(Path(tempfile.mkdtemp(dir=self.world.folder)), new_port(), transport,
                      origin_port or self.origin[transport], self.world.root.file, blocklist or self.small_list)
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
    transport = "doh" if kind == "doh" else "dot"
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


def in_turn(workload: Callable[[Bench, str], Figures]) -> Workload:
    return lambda bench, proxies: {proxy: workload(bench, proxy) for proxy in proxies}


WORKLOADS: dict[str, Workload] = {
    **{kind: in_turn(partial(cost, kind)) for kind in ("hit", "blocked", "dot", "doh")},
    "lists": in_turn(lists), "latency": latency, "distance": in_turn(distance),
}
