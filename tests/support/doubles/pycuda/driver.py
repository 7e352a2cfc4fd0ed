"""The calls of pycuda that we make, on the pretend GPU."""

import threading

import gpu_double as gpu
import numpy as np

_thread = threading.local()


def init():
    pass


class Context:
    @staticmethod
    def get_current():
        return getattr(_thread, "context", None)

    @staticmethod
    def synchronize():
        gpu.synchronise_all()

    def push(self):
        _thread.context = self

    def pop(self):
        gpu.calls["pop"] += 1


class Device:
    def __init__(self, number):
        assert number == 0

    def name(self):
        return "Pretend GPU"

    def compute_capability(self):
        return 8, 7

    def retain_primary_context(self):
        return Context()


class _Allocation(int):
    def free(self):
        gpu.destroy(self, gpu.Memory)


class Stream:
    def __init__(self):
        self.handle = gpu.create(gpu.Stream())

    def wait_for_event(self, event):
        gpu.live[self.handle].add(event.event.reach)


class Event:
    def __init__(self):
        self.event = gpu.Event()

    def record(self, stream):
        self.event.record(gpu.live[stream.handle])

    def synchronize(self):
        self.event.reach()


def mem_alloc(size):
    assert Context.get_current()
    return _Allocation(gpu.allocate(gpu.Memory, size))


def memset_d8(destination, value, count):
    gpu.live[destination][:count] = value


def pagelocked_empty(shape, dtype):
    handle = gpu.allocate(gpu.Pinned, int(np.prod(shape)) * np.dtype(dtype).itemsize)
    return np.asarray(gpu.live[handle]).view(dtype).reshape(shape)


def memcpy_htod_async(destination, source, stream):
    gpu.copy(destination, source.ctypes.data, source.nbytes, gpu.live[stream.handle], True)


def memcpy_dtoh_async(destination, source, stream):
    gpu.copy(destination.ctypes.data, source, destination.nbytes, gpu.live[stream.handle], False)
