"""Measures what a setting adds to a cache hit."""

import re
import statistics
import subprocess
from pathlib import Path

from harness import Proxy, World
from servers import FOR_LOAD, on_processors

TURNS, TURN_LENGTH = 120, 20_000


def load(proxy: Proxy, queries: Path, *options: object) -> int:
    """Returns how many queries were answered."""
    command = ["dnsperf", "-s", proxy.host, "-p", proxy.port, "-d", queries, "-c", 8, "-q", 64, "-b", 4096, *options]
    report = subprocess.run(on_processors(FOR_LOAD, command), capture_output=True, text=True, check=True).stdout
    return int(re.findall(r"Queries completed:\s+(\d+)", report)[0])


def compare_hits(world: World, proxies: dict[str, Proxy]) -> None:
    """Two proxies take short turns, because the machine's speed drifts by more than the difference."""
    queries = world.file("popular", "".join(f"popular{number}.example A\n" for number in range(1000)))
    for proxy in proxies.values():
        load(proxy, queries, "-n", 2)
    costs: dict[str, list[float]] = {mode: [] for mode in proxies}
    for turn in range(TURNS):
        for mode in sorted(proxies, reverse=turn % 2 == 1):
            before = proxies[mode].processor_seconds()
            answered = load(proxies[mode], queries, "-n", TURN_LENGTH // 1000)
            costs[mode].append((proxies[mode].processor_seconds() - before) / answered * 1e6)
    for mode, figures in costs.items():
        print(f"CPU for each cache hit, {mode}: {statistics.median(figures):.2f} µs")
    added = sorted(on - off for off, on in zip(*costs.values()))
    margin = round(TURNS ** 0.5)  # The ranks that bound a median with 95% confidence.
    print(f"added: {statistics.median(added):.2f} µs "
          f"({added[TURNS // 2 - margin]:.2f} to {added[TURNS // 2 + margin]:.2f})")
