"""Waiting for things that happen in other processes."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def wait_until(condition: Callable[[], Result], timeout: float = 10, interval: float = 0.02) -> Result:
    """Polls until the condition is true and returns its value. Fails the test if it never is."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still {result!r} after {timeout} s"
        time.sleep(interval)
    return result


def concurrently(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Like map, with up to 256 calls under way at once."""
    with ThreadPoolExecutor(256) as pool:
        return list(pool.map(work, items))
