"""Overlapping stages, in constant memory."""

import os
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_threads() -> int:
    """The network is too small to gain from more than eight."""
    return min(usable_cores(), 8)


def read_ahead(items: Iterator[T], depth: int = 3) -> Generator[T, None, None]:
    """`items`, made by another thread up to `depth` ahead of their use."""
    pool = ThreadPoolExecutor(1, "read")
    try:
        waiting = deque(pool.submit(next, items, None) for _ in range(depth))
        while (item := waiting.popleft().result()) is not None:
            waiting.append(pool.submit(next, items, None))
            yield item
    finally:
        pool.shutdown(cancel_futures=True)
