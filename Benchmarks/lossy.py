"""A path that delays and drops IP packets, so that TCP and QUIC meet the same loss without the kernel's netem."""

import collections
import contextlib
import fcntl
import multiprocessing
import os
import random
import select
import struct
import time
from collections.abc import Iterator

from harness import ip
from servers import FOR_LOAD

NEAR, FAR = "192.0.2.101", "192.0.2.102"
TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x1, 0x1000


def _mirror(device: int, delay: float, loss: float) -> None:
    """Sends each packet back with its addresses swapped, which leaves its checksums right."""
    os.sched_setaffinity(0, FOR_LOAD)
    in_transit: collections.deque[tuple[float, bytes]] = collections.deque()
    while True:
        wait = max(in_transit[0][0] - time.monotonic(), 0) if in_transit else None
        if select.select([device], [], [], wait)[0]:
            packet = os.read(device, 65536)
            if packet[0] >> 4 == 4 and random.random() >= loss:
                in_transit.append((time.monotonic() + delay, packet[:12] + packet[16:20] + packet[12:16] + packet[20:]))
        while in_transit and in_transit[0][0] <= time.monotonic():
            os.write(device, in_transit.popleft()[1])


@contextlib.contextmanager
def lossy_path(round_trip: float, loss: float) -> Iterator[str]:
    """Yields an address that leads back to this host's servers. That share of packets is lost each way."""
    with open("/dev/net/tun", "r+b", buffering=0) as device:
        fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH", b"lossy", IFF_TUN | IFF_NO_PI))
        ip(f"address add {NEAR} peer {FAR} dev lossy", "link set lossy up", "tcp_metrics flush all")
        process = multiprocessing.get_context("fork").Process(
            target=_mirror, args=(device.fileno(), round_trip / 2, loss))
        process.start()
        try:
            yield FAR
        finally:
            process.terminate()
            process.join()
