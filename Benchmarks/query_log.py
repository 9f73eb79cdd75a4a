"""Measures what the query log costs a cache hit, and how fast a million rows on disk are searched."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from harness import World, isolate
from paired import TURN_LENGTH, TURNS, compare_hits, load
from servers import FOR_PROXY, on_processors
from workloads import invented_names

SEARCHES = {
    "newest page": "",
    "oldest page": "before={early}",
    "search, many matches": "search=cdn.",
    "search, one old match": "search=needle",
    "search, no match": "search=example.org",
    "filter by client, one old match": "client=127.0.0.9",
    "two filters that match often, but never together": "search=cdn.&type=AAAA",
}


def cost(world: World) -> None:
    proxies = {f"log {mode}": world.proxy(wrapper=on_processors(FOR_PROXY, []), query_log={"mode": mode})
               for mode in ("off", "memory")}
    compare_hits(world, proxies)
    nanoseconds = int((proxies["log memory"].threads("pinion-queries")[0] / "schedstat").read_text().split()[0])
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
