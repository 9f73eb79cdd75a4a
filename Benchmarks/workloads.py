"""What is measured. Each workload returns its figures for one proxy, by row of the table."""

import contextlib
import random
import re
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from distance import distant
from harness import World, new_port
from servers import (FOR_LOAD, FOR_PROXY, PROCESSORS, PROXIES, ZONE, Server, Setup, on_processors, running, speaks,
                     start_origin)

Figures = dict[str, float]
LISTED = "listed.example"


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
    latencies: list[float]


class Bench:
    def __init__(self, world: World, seconds: float, list_size: int) -> None:
        self.world, self.seconds, self.list_size = world, seconds, list_size
        self.origin = start_origin(world)
        names = invented_names(10_000)
        self.small_list = world.file("small.txt", "\n".join([*names, LISTED, ""]))
        self.listed = self.queries("listed", names)
        self.popular = self.queries("popular", (f"popular{number}.{ZONE}" for number in range(1000)))
        # More than any proxy gets through in a run, and far more than its cache holds.
        self.unseen = self.queries("unseen", (f"unseen{number}.{ZONE}" for number in range(1_000_000)))

    def queries(self, file: str, names: Iterable[str]) -> Path:
        return self.world.file(file, "".join(f"{name} A\n" for name in names))

    @cached_property
    def large_list(self) -> Path:
        return self.world.file("large.txt", "\n".join([*invented_names(self.list_size), LISTED, ""]))

    def prepare(self, proxy: str, transport: str = "dot", origin_port: int | None = None, blocklist: Path | None = None,
                processors: list[int] = FOR_PROXY) -> Callable[[], contextlib.AbstractContextManager[Server]]:
        """Writes the configuration, and returns what starts the proxy."""
        setup = Setup(Path(tempfile.mkdtemp(dir=self.world.folder)), new_port(), transport,
                      origin_port or self.origin[transport], self.world.root.file, blocklist or self.small_list)
        return partial(running, PROXIES[proxy](setup), setup.folder, setup.port,
                       lambda client: client.blocks(LISTED), processors)

    def load(self, server: Server, queries: Path, *options: object) -> Tally:
        command = ["dnsperf", "-s", "127.0.0.1", "-p", server.port, "-d", queries, "-e", "-b", 4096, *options]
        with tempfile.TemporaryFile("w+") as output:  # A pipe's reader would compete for the processors.
            subprocess.run(on_processors(FOR_LOAD, command), stdout=output, check=True)
            output.seek(0)
            report = output.read()

        def figure(label: str) -> float:
            found = re.search(label + r"\s+([\d.]+)", report.partition("Statistics:")[2])
            return float(found[1]) if found else 0

        answered = int(figure("NOERROR"))
        return Tally(answered, int(figure("Queries sent:")) - answered, figure(r"Run time \(s\):"),
                     sorted(map(float, re.findall(r"^> NOERROR \S+ \S+ ([\d.]+)$", report, re.MULTILINE))))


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


def latency(bench: Bench, proxy: str) -> Figures:
    """Only pinion compiles lists while it serves. Its compiler needs a processor, so nothing is pinned."""
    blocklist = bench.world.file("changing.txt", bench.small_list.read_bytes())
    large = bench.large_list.read_bytes() if proxy == "pinion" else None
    with bench.prepare(proxy, blocklist=blocklist, processors=PROCESSORS)() as server:
        measure = partial(bench.load, server, bench.popular, "-l", bench.seconds, "-Q", 1000, "-v")
        bench.load(server, bench.popular, "-n", 1)
        tallies = {"hit at 1,000 a second": measure()}
        if large:
            bench.world.file("changing.txt", large)
            with ThreadPoolExecutor(1) as pool, blocklist.open("a", buffering=1) as file:
                measurement = pool.submit(measure)
                while not measurement.done():
                    file.write(f"added{file.tell()}.example\n")
                    server.process.send_signal(signal.SIGHUP)
                    wait([measurement], timeout=0.5)
            tallies["the same while a list compiles"] = measurement.result()
    figures = {f"{label}: 99th percentile, µs": tally.latencies[len(tally.latencies) * 99 // 100] * 1e6
               for label, tally in tallies.items()}
    return figures | {"failed queries": sum(tally.failed for tally in tallies.values())}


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


WORKLOADS: dict[str, Callable[[Bench, str], Figures]] = {
    **{kind: partial(cost, kind) for kind in ("hit", "blocked", "dot", "doh")},
    "lists": lists, "latency": latency, "distance": distance,
}
