"""Measures where pinion's memory goes, and its peak with a huge list and under pressure."""

import argparse
import collections
import contextlib
import signal
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dns.message import Message

from device_support import HTTP2, encrypted, listener
from harness import BINARY, HOST, Proxy, Response, World, asked_name, isolate, question, usual_answer
from non_readers import LARGE_ANSWER_BYTES, NonReaders, text_answer
from origins import start_origins
from paired import load
from servers import URLS, ZONE
from workloads import invented_names

FLOOD, FLOOD_SECONDS, NON_READER_SECONDS = 4000, 8, 15


def misbehave(query: Message) -> object:
    name = asked_name(query)
    if name.startswith("silent"):
        return None
    if name.startswith("flood"):
        return Response(text_answer(query, LARGE_ANSWER_BYTES, ttl=300), delay=1)
    if name.startswith("large"):
        return Response(text_answer(query, LARGE_ANSWER_BYTES, ttl=0), delay=0.1)
    return usual_answer(query)


def start(world: World, size: int, transports: list[str], queries: int) -> Proxy:
    """A proxy that has answered so many blocked queries, and as many misses, which fill its cache."""
    names = invented_names(size)
    ports = start_origins(world)
    origins = [{"name": transport, "url": URLS[transport].format(f"{HOST}:{ports[transport]}"), "match_domains": [ZONE],
                "addresses": ["127.0.0.1"], "ca_file": world.root.file} for transport in transports]
    proxy: Proxy = world.proxy(
        world.upstream("doh", script=misbehave), *origins, strategy="spread", encrypted=encrypted(world),
        limits={"tcp_idle": "1h"}, blocking={"lists": [world.file("list", "\n".join(names))]})
    load(proxy, world.file("listed", "".join(f"{name} A\n" for name in names[::size // queries])), "-n", 1)
    load(proxy, world.file("rare", "".join(f"rare{number}.{ZONE} A\n" for number in range(queries))), "-n", 1)
    return proxy


def parts(world: World, proxy: Proxy) -> None:
    sizes: collections.Counter[str] = collections.Counter()
    for line in Path(f"/proc/{proxy.process.pid}/smaps").read_text().splitlines():
        words = line.split()
        if not words[0].endswith(":"):
            path = words[5] if len(words) > 5 else ""
            part = ("binary" if path == str(BINARY) else "libraries" if ".so" in path
                    else "index" if path.endswith(".index") else "heap and stacks")
        elif words[0] == "Rss:":
            sizes[part] += int(words[1]) * 1024
    print(*(f"{part}: {size / 1e6:.1f} MB" for part, size in sizes.items()), sep=", ")


def reload_under_load(world: World, proxy: Proxy) -> None:
    with (world.folder / "list").open("a") as file:
        file.write("\nnew.example\n")
    queries = threading.Thread(target=load, args=(proxy, world.folder / "listed", "-l", 15))
    queries.start()
    proxy.reload()
    queries.join()
    assert proxy.blocks("new.example")


def flood(prefix: str) -> Callable[[World, Proxy], None]:
    def send(world: World, proxy: Proxy) -> None:
        with contextlib.ExitStack() as stack:
            sockets = [stack.enter_context(proxy.open_socket(source=f"127.0.2.{number}")) for number in range(1, 21)]
            for number in range(FLOOD):
                sockets[number % len(sockets)].send(question(f"{prefix}{number}.example", "TXT").to_wire())
            time.sleep(FLOOD_SECONDS)
    return send


def never_read(world: World, proxy: Proxy) -> None:
    finished = threading.Event()
    threading.Timer(NON_READER_SECONDS, finished.set).start()
    NonReaders(world, proxy, 480).run(finished)


def stay_idle(world: World, proxy: Proxy) -> None:
    connect: Any = HTTP2
    for _ in range(500):
        assert connect(world, proxy).resolves("shop.example")


def stop_halfway(world: World, proxy: Proxy) -> None:
    """The start of a TLS record of 16,000 bytes, and of a query of 65,000."""
    for server, start in (listener(proxy, "dot"), b"\x16\x03\x01\x3e\x80"), (proxy, b"\xfd\xe8"):
        for _ in range(500):
            world.enter_context(server.stream()).socket.sendall(start + bytes(8000))
    time.sleep(1)


CASES: dict[str, list[Callable[[World, Proxy], None]]] = {
    "parts": [parts],
    "ten-million": [reload_under_load],
    "non-readers": [never_read],
    "idle": [stay_idle],
    "silent-flood": [flood("silent"), stay_idle, stop_halfway],
    "large-flood": [flood("flood"), never_read],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    cases = parser.parse_args().cases
    isolate()
    for case in cases:
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, World(Path(folder)) as world:
            if case == "ten-million":
                proxy = start(world, 10_000_000, ["doh", "dot"], 200_000)
            else:
                proxy = start(world, 1_000_000, ["doh"], 100_000)
            for step in CASES[case]:
                step(world, proxy)
            print(f"{case}: peak {proxy.memory('VmHWM') / 1e6:.1f} MB", flush=True)
            proxy.stop(signal.SIGKILL)


if __name__ == "__main__":
    main()
