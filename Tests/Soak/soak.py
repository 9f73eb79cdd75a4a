"""A steady load while upstreams are killed, frozen and restored in turn and the configuration is reloaded.

Meanwhile a million names are blocked, and hundreds of clients ask for large answers that they never read.
Passes if no query goes unanswered, 99.99% get the right answer, memory and descriptors stay flat, and the
peak resident memory is at most 50 MB.
"""

import argparse
import collections
import contextlib
import itertools
import random
import socket
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone
from pathlib import Path

import dns.rcode

from device_support import encrypted
from harness import Response, World, asked_name, expected_address, isolate, question, usual_answer, wait_until
from non_readers import LARGE_ANSWER_BYTES, NonReaders, sockets_held_for_non_readers, text_answer

# Longer than the proxy's timeout of four seconds, after which it owes at least a SERVFAIL.
PATIENCE = 6
FAULT_SECONDS, CALM_SECONDS, RELOAD_SECONDS = 5, 3, 3
FULL_CACHE_SECONDS = 10
ALLOWED_GROWTH_MB, ALLOWED_GROWTH_DESCRIPTORS = 1, 4
ALLOWED_PEAK_MB = 50
BLOCKED_NAMES = 1_000_000
# Together, half as much again as the default cache holds.
FILLER_ANSWERS, FILLER_BYTES = 6144, 2048


notes = []


def note(event):
    """For the account of a run that went wrong. It is stamped like a line of the proxy's log."""
    notes.append(f"{datetime.now(timezone.utc).isoformat(timespec='milliseconds')[:-6]}Z soak: {event}")


class Load:
    """Queries at a fixed rate on one UDP socket or one TCP connection, each sent once and judged."""

    def __init__(self, proxy, tcp):
        self.label = "tcp" if tcp else "udp"
        if tcp:
            stream = proxy.stream(timeout=1)
            self.send, self.receive = stream.send, stream.receive_bytes
        else:
            datagrams = proxy.open_socket(timeout=1)
            datagrams.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
            self.send, self.receive = datagrams.send, lambda: datagrams.recv(4096)
        self.waiting, self.outcomes, self.latencies, self.sent = {}, collections.Counter(), [], 0
        self.is_done = False

    def names(self):
        """Half popular names, whose short TTLs keep expiring; a fifth blocked; the rest never seen before."""
        chance = random.Random(self.label)
        for number in itertools.count():
            yield chance.choices([f"popular{chance.randrange(300)}.example", f"ad{chance.randrange(1000)}.example",
                                  f"ad{chance.randrange(BLOCKED_NAMES)}.bulk.example",
                                  f"{self.label}{number}.example"], [5, 1, 1, 3])[0]

    def ask(self, rate, seconds):
        started = time.monotonic()
        for number, name in zip(range(int(rate * seconds)), self.names()):
            time.sleep(max(0, started + number / rate - time.monotonic()))
            # By hand, because dnspython would take more processor time than all the rest.
            wire_name = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
            identifier = (number % 65536).to_bytes(2, "big")
            self.waiting[identifier, wire_name] = name, time.monotonic()
            self.send(identifier + b"\1\0\0\1" + bytes(6) + wire_name + b"\0\0\1\0\1")
            self.sent += 1
        self.is_done = True

    def listen(self, finished):
        while not finished.is_set() and (self.waiting or not self.is_done):
            with contextlib.suppress(TimeoutError):
                self.judge(self.receive())

    def judge(self, wire):
        name, sent_at = self.waiting.pop((wire[:2], wire[12:wire.index(0, 12)]), (None, None))
        if not name:
            self.outcomes["unasked"] += 1
            return
        self.latencies.append(time.monotonic() - sent_at)
        address = socket.inet_aton("0.0.0.0" if name.startswith("ad") else expected_address(name))
        has_one_answer = wire[2:12] == b"\x81\x80\0\1\0\1" + bytes(4)
        is_right = has_one_answer and wire.endswith(b"\0\4" + address)
        self.outcomes["right" if is_right else f"wrong ({dns.rcode.to_text(wire[3] & 15)})"] += 1
        if not is_right:
            note(f"{name} over {self.label} was answered wrongly after {self.latencies[-1]:.1f} s")


def upstream_script(query):
    name = asked_name(query)
    if name.startswith("large"):
        # Never cached, and late, so that the proxy has read a whole pipeline before its first reply backs up.
        return Response(text_answer(query, LARGE_ANSWER_BYTES, ttl=0), delay=0.1)
    if name.startswith("filler"):
        return text_answer(query, FILLER_BYTES, ttl=300)
    return usual_answer(query, ttl=20)


def fill_default_cache(proxy):
    """The load runs with a small cache, so that memory settles early. The peak must allow for the default one."""
    proxy.reload(cache=None)
    with proxy.stream() as stream:
        for batch in range(FILLER_ANSWERS // 16):
            stream.send(*(question(f"filler{batch}-{number}.example", "TXT") for number in range(16)))
            for _ in range(16):
                stream.receive_bytes()


def disturb(upstreams, finished):
    """Returns the number of faults."""
    for count, (fault, upstream) in enumerate(itertools.cycle(itertools.product(("kill", "freeze"), upstreams))):
        if finished.wait(CALM_SECONDS):
            return count
        begin, end = (upstream.stop, upstream.start) if fault == "kill" else (
            lambda: upstream.freeze(new_connections=True), upstream.thaw)
        note(f"{fault} {upstream.name}")
        begin()
        finished.wait(FAULT_SECONDS)
        end()
        note(f"restore {upstream.name}")
        upstream.received.clear()


def write_list(world, version):
    return world.file("ads.txt", "".join(f"ad{number}.example\n" for number in range(1000 + version)))


def keep_reloading(world, proxy, finished):
    """Changes the list, the rules and the upstreams by turns. Returns (megabytes, descriptors) after each."""
    samples = []
    for turn in itertools.count():
        if finished.wait(RELOAD_SECONDS):
            return samples
        if turn % 3 == 0:
            write_list(world, turn)
            proxy.reload()
        elif turn % 3 == 1:
            proxy.reload(blocking={"rules": [f"rule{turn}.example"]})
        else:
            shift = turn // 3 % len(world.upstreams)
            first, *others = world.upstreams[shift:] + world.upstreams[:shift]
            proxy.reload(upstreams=[first.entry(pins=[world.root.pin, world.leaf.pin]), *others],
                         strategy=("ordered", "fastest")[turn // 3 % 2])
        # Those connections come and go by the hundred, which would hide a trend.
        descriptors = proxy.descriptors() - sockets_held_for_non_readers()
        samples.append((proxy.memory() / 1e6, descriptors))


def report(loads, samples):
    """Prints the figures and returns what fell short."""
    sent, outcomes = sum(load.sent for load in loads), sum((load.outcomes for load in loads), collections.Counter())
    latencies = sorted(latency for load in loads for latency in load.latencies)
    unanswered = sent - sum(latency <= PATIENCE for latency in latencies)
    # The first quarter is left out, because the cache and the buffers are still filling.
    quarter = len(samples) // 4
    early, late = ([statistics.median(column) for column in zip(*part)]
                   for part in (samples[quarter:2 * quarter], samples[-quarter:]))
    print(f"queries: {sent} sent, {unanswered} unanswered, {outcomes['right'] / sent:.4%} right {dict(outcomes)}")
    print(f"latency: median {statistics.median(latencies) * 1000:.1f} ms, 99th percentile "
          f"{latencies[len(latencies) * 99 // 100] * 1000:.0f} ms, longest {latencies[-1] * 1000:.0f} ms")
    print(f"second quarter to last quarter: {early[0]:.1f} to {late[0]:.1f} MB, "
          f"{early[1]:.0f} to {late[1]:.0f} descriptors")
    checks = {
        "queries went unanswered": unanswered == 0,
        "answers came twice or to the wrong client": outcomes["unasked"] == 0,
        "fewer than 99.99% were right": outcomes["right"] >= 0.9999 * sent,
        "memory grew": late[0] - early[0] <= ALLOWED_GROWTH_MB,
        "descriptors grew": late[1] - early[1] <= ALLOWED_GROWTH_DESCRIPTORS,
    }
    return [complaint for complaint, holds in checks.items() if not holds]


def start_proxy(world, threads):
    for transport in ("dot", "doh", "doh1"):
        world.upstream(transport, script=upstream_script)
    bulk = world.file("bulk.txt", "".join(f"ad{number}.bulk.example\n" for number in range(BLOCKED_NAMES)))
    proxy = world.proxy(*world.upstreams, threads=threads, cache={"size": "1MiB"}, encrypted=encrypted(world),
                        blocking={"lists": [write_list(world, 0), bulk]})
    wait_until(lambda: proxy.metric("pinion_list_rules") > BLOCKED_NAMES, timeout=60)
    return proxy


def run_load(world, proxy, options):
    """Prints the figures and returns what fell short."""
    loads, finished = [Load(proxy, tcp=False), Load(proxy, tcp=True)], threading.Event()
    started = time.monotonic()
    with ThreadPoolExecutor(6) as pool:
        listeners = [pool.submit(load.listen, finished) for load in loads]
        faults = pool.submit(disturb, world.upstreams, finished)
        samples = pool.submit(keep_reloading, world, proxy, finished)
        try:
            list(pool.map(lambda load, share: load.ask(options.rate * share, options.seconds), loads, (0.9, 0.1)))
            seconds = time.monotonic() - started
            time.sleep(PATIENCE)
        finally:
            finished.set()
        for listener in listeners:
            listener.result()
    print(f"{seconds:.0f} s, {faults.result()} faults, {len(samples.result())} reloads")
    if any(load.outcomes["right"] != load.sent for load in loads):
        print(*sorted(notes + proxy.log.splitlines()), sep="\n", file=sys.stderr)
    return report(loads, samples.result())


def soak(world, options):
    """Prints the figures and returns what fell short."""
    proxy = start_proxy(world, options.threads)
    non_readers = NonReaders(world, proxy, options.non_readers)
    finished = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        pressure = pool.submit(non_readers.run, finished)
        try:
            complaints = run_load(world, proxy, options)
            fill_default_cache(proxy)
            time.sleep(FULL_CACHE_SECONDS)
        finally:
            finished.set()
        pressure.result()
    peak = proxy.memory("VmHWM") / 1e6
    print(f"connections of {options.non_readers} clients that never read: {non_readers.connections()}")
    print(f"peak resident memory: {peak:.1f} MB, with {proxy.metric('pinion_cache_entries'):.0f} answers cached")
    if peak > ALLOWED_PEAK_MB:
        complaints.append(f"the peak resident memory passed {ALLOWED_PEAK_MB} MB")
    for protocol in sorted(non_readers.unanswered_protocols()):
        complaints.append(f"no large answer was sent over {protocol}")
    return complaints


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600,
                        help="at least 30; memory may not settle in under 300 (default: 600)")
    parser.add_argument("--rate", type=int, default=500, help="queries a second (default: 500)")
    parser.add_argument("--non-readers", type=int, default=300, help="clients that never read (default: 300)")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    if options.seconds < 30:
        parser.error("a run under 30 seconds has too few samples to show a trend")
    isolate()
    with tempfile.TemporaryDirectory() as folder, World(Path(folder)) as world:
        complaints = soak(world, options)
    if complaints:
        sys.exit("FAILED: " + "; ".join(complaints))
    print("passed")


if __name__ == "__main__":
    main()
