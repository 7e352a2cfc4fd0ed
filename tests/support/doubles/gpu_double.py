"""A pretend GPU that does nothing until the host waits, and then only what that wait requires.

So a missing synchronisation gives wrong numbers, where a real GPU would usually hide it.
"""

import ctypes
import itertools
from collections import Counter

import numpy as np

POISON = 0xFF  # NaN as a float.
live = {}
"""All that is allocated, by handle."""
calls = Counter()
_handles = itertools.count(1 << 40, 1 << 32)


def create(thing):
    handle = thing.ctypes.data if isinstance(thing, Pinned) else next(_handles)
    live[handle] = thing
    calls[type(thing).__name__] += 1
    return handle


def destroy(handle, kind):
    assert isinstance(live.pop(handle), kind)
    assert not any(stream.queue for stream in live.values() if isinstance(stream, Stream)), "freed while in use"


class Memory(np.ndarray):
    pass


class Pinned(np.ndarray):
    pass


class Graph(list):
    pass


class Stream:
    def __init__(self):
        self.queue, self.done, self.capturing = [], 0, None

    def add(self, work):
        (self.queue if self.capturing is None else self.capturing).append(work)

    def run_to(self, position):
        while self.done < position:
            self.done += 1
            self.queue.pop(0)()


class Event:
    def __init__(self):
        self.reach = lambda: None

    def record(self, stream):
        position = stream.done + len(stream.queue)
        self.reach = lambda: stream.run_to(position)


def allocate(kind, size):
    return create(np.full(size, POISON, np.uint8).view(kind))


def synchronise_all():
    for stream in [thing for thing in live.values() if isinstance(thing, Stream)]:
        stream.run_to(stream.done + len(stream.queue))


def copy(destination, source, size, stream, to_device):
    host, device = (live[source], live[destination]) if to_device else (live[destination], live[source])
    assert isinstance(host, Pinned) and isinstance(device, Memory)
    assert size == host.size == device.size, "wrong size"
    if not to_device:
        host[:] = POISON
    stream.add(lambda: ctypes.memmove(live[destination].ctypes.data, live[source].ctypes.data, size))
