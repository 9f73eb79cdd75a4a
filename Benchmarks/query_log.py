"""Measures what the query log costs a cache hit, and how fast a million rows on disk are searched."""

import argparse
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from harness import Proxy, World, isolate
from servers import FOR_LOAD, FOR_PROXY, on_processors
from workloads import invented_names

TURNS, TURN_LENGTH = 120, 20_000
SEARCHES = {
    "newest page": "",
    "oldest page": "before={early}",
    "search, many matches": "search=cdn.",
    "search, one old match": "search=needle",
    "search, no match": "search=example.org",
    "filter by client, one old match": "client=127.0.0.9",
    "two filters that match often, but never together": "search=cdn.&type=AAAA",
}


def load(proxy: Proxy, queries: Path, *options: object) -> int:
    """Returns how many queries were answered."""
    command = ["dnsperf", "-s", proxy.host, "-p", proxy.port, "-d", queries, "-c", 8, "-q", 64, "-b", 4096, *options]
    report = subprocess.run(on_processors(FOR_LOAD, command), capture_output=True, text=True, check=True).stdout
    return int(re.findall(r"Queries completed:\s+(\d+)", report)[0])


def cost(world: World) -> None:
    """Two proxies take short turns, because the machine's speed drifts by more than the difference."""
    queries = world.file("popular", "".join(f"popular{number}.example A\n" for number in range(1000)))
    proxies = {mode: world.proxy(wrapper=on_processors(FOR_PROXY, []), query_log={"mode": mode})
               for mode in ("off", "memory")}
    for proxy in proxies.values():
        load(proxy, queries, "-n", 2)
    costs: dict[str, list[float]] = {mode: [] for mode in proxies}
    for turn in range(TURNS):
        for mode in sorted(proxies, reverse=turn % 2 == 1):
            before = proxies[mode].processor_seconds()
            answered = load(proxies[mode], queries, "-n", TURN_LENGTH // 1000)
            costs[mode].append((proxies[mode].processor_seconds() - before) / answered * 1e6)
    for mode, figures in costs.items():
        print(f"CPU for each cache hit, log {mode}: {statistics.median(figures):.2f} µs")
    added = sorted(on - off for off, on in zip(*costs.values()))
    margin = round(TURNS ** 0.5)  # The ranks that bound a median with 95% confidence.
    print(f"added by the log: {statistics.median(added):.2f} µs "
          f"({added[TURNS // 2 - margin]:.2f} to {added[TURNS // 2 + margin]:.2f})")
    nanoseconds = int((proxies["memory"].threads("pinion-queries")[0] / "schedstat").read_text().split()[0])
    print(f"of which on the log's own thread: {nanoseconds / 1000 / TURNS / TURN_LENGTH:.2f} µs")


def search(world: World) -> None:
    """Every name is different, which is the worst case for the summaries."""
    lines = (f"{name} {'AAAA' if name.startswith('ads.') else 'A'}\n" for name in invented_names(1_000_000))
    proxy = world.proxy(query_log={"mode": "disk"}, blocking={"rules": ["com", "net", "org", "io", "xyz"]})
    proxy.ask("needle.com", source="127.0.0.9")
    early = proxy.api("queries").json()["queries"][0]["id"] + 200
    load(proxy, world.file("names", "".join(lines)), "-n", 1, "-Q", 25_000)
    proxy.api("queries")  # Writes the rest.
    size = (proxy.state_dir / "queries.db").stat().st_size
    print(f"rows: {proxy.api('activity').json()['queries']:,}, in {size / 1e6:.0f} MB; "
          f"dropped: {proxy.metric('pinion_query_log_dropped_total'):.0f}")
    for title, query in SEARCHES.items():
        times = []
        for _ in range(5):
            started = time.perf_counter()
            found = proxy.api("queries?" + query.format(early=early)).json()["queries"]
            times.append(1000 * (time.perf_counter() - started))
        print(f"{title}: {statistics.median(times):.0f} ms, at worst {max(times):.0f} ({len(found)} rows)")
    print(f"peak memory: {proxy.memory('VmHWM') / 1e6:.0f} MB")
    proxy.restart()
    started = time.perf_counter()
    proxy.api("queries?search=needle")
    print(f"first search after a restart: {1000 * (time.perf_counter() - started):.0f} ms")


def main() -> None:
    parts = {"cost": cost, "search": search}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    part = parts[parser.parse_args().part]
    isolate()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, World(Path(folder)) as world:
        part(world)


if __name__ == "__main__":
    main()
