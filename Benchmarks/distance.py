"""A TCP relay that makes a server on loopback seem far away, without needing the kernel's netem."""

import asyncio
import contextlib
import multiprocessing
import os
import socket
import time
from collections.abc import Iterator

from harness import new_port
from servers import FOR_LOAD


async def _carry(source: asyncio.StreamReader, sink: asyncio.StreamWriter, delay: float) -> None:
    in_transit: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

    async def deliver() -> None:
        while True:
            due, data = await in_transit.get()
            if due > time.monotonic():
                await asyncio.sleep(due - time.monotonic())
            if not data or sink.is_closing():
                return sink.close()
            sink.write(data)

    delivery = asyncio.create_task(deliver())
    with contextlib.suppress(ConnectionError):
        while piece := await source.read(65536):
            in_transit.put_nowait((time.monotonic() + delay, piece))
    in_transit.put_nowait((time.monotonic() + delay, b""))
    await delivery


def _relay(listener: socket.socket, port: int, delay: float) -> None:
    async def accept(near_reader: asyncio.StreamReader, near_writer: asyncio.StreamWriter) -> None:
        near_writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(_carry(near_reader, far_writer, delay), _carry(far_reader, near_writer, delay))

    async def serve() -> None:
        await (await asyncio.start_server(accept, sock=listener)).serve_forever()

    os.sched_setaffinity(0, FOR_LOAD)
    asyncio.run(serve())


@contextlib.contextmanager
def distant(port: int, round_trip: float) -> Iterator[int]:
    """Yields a port that leads to `port`, that many seconds there and back."""
    with socket.create_server(("127.0.0.1", near := new_port())) as listener:
        process = multiprocessing.get_context("fork").Process(target=_relay, args=(listener, port, round_trip / 2))
        process.start()
    try:
        yield near
    finally:
        process.terminate()
        process.join()
