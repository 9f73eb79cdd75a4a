"""Measures pinion beside Debian 13's dnsdist and unbound, in a network namespace, and prints a Markdown table."""

import argparse
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from harness import World, isolate
from servers import PROXIES
from workloads import WORKLOADS, Bench

Results = dict[str, dict[str, list[float]]]


def measure(bench: Bench, options: argparse.Namespace) -> Results:
    results: Results = defaultdict(lambda: defaultdict(list))
    for workload in options.workloads:
        # Proxies take turns within a round, so that a slow spell of the machine touches them all.
        for _ in range(1 if workload == "lists" else options.rounds):
            print(workload, file=sys.stderr)
            for proxy, figures in WORKLOADS[workload](bench, options.proxies).items():
                for row, figure in figures.items():
                    results[f"{workload}: {row}" if row == "failed queries" else row][proxy].append(figure)
    return results


def cell(row: str, figures: list[float]) -> str:
    if not figures:
        return "n/a"
    figure = sum(figures) if row.endswith("failed queries") else statistics.median(figures)
    return f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--proxies", nargs="+", choices=PROXIES, default=list(PROXIES))
    parser.add_argument("--rounds", type=int, default=3, help="the median is shown; lists runs once (default: 3)")
    parser.add_argument("--seconds", type=float, default=2,
                        help="of load in each round; latency and loss take five times as long (default: 2)")
    parser.add_argument("--names", type=int, default=1_000_000, help="in the large list (default: a million)")
    parser.add_argument("--baseline", type=Path, help="a pinion built without QUIC, for quic-memory")
    options = parser.parse_args()
    isolate()
    with tempfile.TemporaryDirectory() as folder, World(Path(folder)) as world:
        results = measure(Bench(world, options.seconds, options.names, options.baseline), options)
    print("| | " + " | ".join(options.proxies) + " |\n|---|" + "---:|" * len(options.proxies))
    for row, figures in results.items():
        if not row.endswith("failed queries") or any(map(sum, figures.values())):
            print(f"| {row} | " + " | ".join(cell(row, figures[proxy]) for proxy in options.proxies) + " |")
    if any(sum(figures["pinion"]) for row, figures in results.items() if row.endswith("failed queries")):
        sys.exit("pinion failed queries, so its figures do not count")


if __name__ == "__main__":
    main()
