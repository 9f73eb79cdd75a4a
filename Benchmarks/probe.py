"""Times the answers of several proxies in the same seconds, so that the machine's own delays touch them alike."""

import contextlib
import socket
import struct
import time
from collections.abc import Callable, Sequence

from harness import question

SO_TIMESTAMPNS = 35
TIMESPEC = struct.Struct("ll")


class Probe:
    """Asks one proxy without waiting for it. The kernel stamps each answer, so Python's delays do not count."""

    def __init__(self, port: int) -> None:
        self.socket = socket.socket(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self.socket.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        self.socket.connect(("127.0.0.1", port))
        self.asked = 0
        self.departures: dict[bytes, int] = {}
        self.microseconds: list[float] = []

    def ask(self, query: bytes) -> None:
        identifier = struct.pack("!H", self.asked % 65536)
        self.asked += 1
        self.departures[identifier] = time.time_ns()
        self.socket.send(identifier + query[2:])

    def collect(self) -> None:
        with contextlib.suppress(BlockingIOError):
            while True:
                answer, ancillary, _, _ = self.socket.recvmsg(4096, socket.CMSG_SPACE(TIMESPEC.size))
                seconds, nanoseconds = TIMESPEC.unpack(ancillary[0][2])
                departure = self.departures.pop(answer[:2], None)
                if departure and answer[3] & 0xF == 0:
                    self.microseconds.append((seconds * 10**9 + nanoseconds - departure) / 1000)

    @property
    def failed(self) -> int:
        return self.asked - len(self.microseconds)

    def percentile(self, rank: int) -> float:
        return sorted(self.microseconds)[len(self.microseconds) * rank // 100]


def probe(ports: Sequence[int], names: Sequence[str], seconds: float,
          each_half_second: Callable[[], None] = lambda: None, rate: int = 1000, linger: float = 0.5) -> list[Probe]:
    """Sends each port `rate` queries a second, and then waits `linger` seconds. The ports take turns, evenly spaced."""
    queries = [question(name).to_wire() for name in names]
    probes = [Probe(port) for port in ports]
    due = time.monotonic()
    for turn in range(int(seconds * rate)):
        if turn % (rate // 2) == 0:
            each_half_second()
        for each in probes:
            each.collect()
            due = max(due + 1 / rate / len(probes), time.monotonic())  # No burst after a delay of its own.
            time.sleep(max(due - time.monotonic(), 0))
            each.ask(queries[turn % len(queries)])
    time.sleep(linger)
    for each in probes:
        each.collect()
        each.socket.close()
    return probes
