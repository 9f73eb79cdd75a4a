"""Measures pinion's memory while many DoT and DoH clients hold their connections open."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

from device_support import HTTP1, HTTP2, DoT, encrypted
from harness import World, isolate

CLIENTS = {"DoT": DoT, "DoH over HTTP/1.1": HTTP1, "DoH over HTTP/2": HTTP2}


def measure(world: World, connect: Any, clients: int, queries: int) -> tuple[float, float]:
    """Resident megabytes before the first client, and at the peak."""
    # The default memory budget would close some of the connections.
    limits = {"tcp_idle": "1h", "tcp_connections": 2000}
    proxy = world.proxy(world.upstream("doh"), encrypted=encrypted(world), limits=limits,
                        blocking={"lists": ["builtin"]})
    assert proxy.resolves("first.example")
    before = proxy.memory()
    devices = []
    for _ in range(clients):
        devices.append(connect(world, proxy))
        assert devices[-1].resolves("first.example")
    for query in range(queries - 1):
        assert all(device.resolves(f"name{query}.example") for device in devices)
    assert proxy.descriptors() > clients
    return before / 1e6, proxy.memory("VmHWM") / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=200, help="(default: 200)")
    parser.add_argument("--queries", type=int, default=70,
                        help="from each; after 64 reads a connection keeps its TLS buffers (default: 70)")
    options = parser.parse_args()
    isolate()
    print(f"| {options.clients} clients | Before, MB | Peak, MB |\n|---|---:|---:|")
    for label, connect in CLIENTS.items():
        with tempfile.TemporaryDirectory() as folder, World(Path(folder)) as world:
            before, peak = measure(world, connect, options.clients, options.queries)
        print(f"| {label} | {before:.1f} | {peak:.1f} |", flush=True)


if __name__ == "__main__":
    main()
