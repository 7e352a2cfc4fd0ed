"""The calls of cuda-bindings that we make, on the pretend GPU."""

from types import SimpleNamespace

import gpu_double as gpu

cudaStreamNonBlocking, cudaEventDisableTiming = 1, 2
cudaMemcpyKind = SimpleNamespace(cudaMemcpyHostToDevice=1, cudaMemcpyDeviceToHost=2)
cudaStreamCaptureMode = SimpleNamespace(cudaStreamCaptureModeThreadLocal=1)
OK = (0,)


def cudaGetDeviceProperties(device):
    return (101, None) if device else (0, SimpleNamespace(name=b"Pretend GPU\0\0", major=8, minor=7))


def cudaGetErrorString(error):
    return 0, b"invalid device ordinal"


def cudaGetLastError():
    return OK


def cudaSetDevice(device):
    return OK


def cudaDeviceSynchronize():
    gpu.synchronise_all()
    return OK


def cudaMalloc(size):
    return 0, gpu.allocate(gpu.Memory, size)


def cudaMallocHost(size):
    return 0, gpu.allocate(gpu.Pinned, size)


def cudaMemset(devPtr, value, count):
    gpu.live[devPtr][:count] = value
    return OK


def cudaMemcpyAsync(dst, src, count, kind, stream):
    gpu.copy(dst, src, count, gpu.live[stream], kind == cudaMemcpyKind.cudaMemcpyHostToDevice)
    return OK


def cudaStreamCreateWithFlags(flags):
    return 0, gpu.create(gpu.Stream())


def cudaEventCreateWithFlags(flags):
    return 0, gpu.create(gpu.Event())


def cudaEventRecord(event, stream):
    gpu.live[event].record(gpu.live[stream])
    return OK


def cudaEventSynchronize(event):
    gpu.live[event].reach()
    return OK


def cudaStreamWaitEvent(stream, event, flags):
    gpu.live[stream].add(gpu.live[event].reach)
    return OK


def cudaStreamBeginCapture(stream, mode):
    gpu.live[stream].capturing = gpu.Graph()
    return OK


def cudaStreamEndCapture(stream):
    graph, gpu.live[stream].capturing = gpu.live[stream].capturing, None
    return 0, gpu.create(graph)


def cudaGraphInstantiate(graph, flags):
    return 0, gpu.create(gpu.Graph(gpu.live[graph]))


def cudaGraphLaunch(graphExec, stream):
    gpu.calls["replay"] += 1
    for work in gpu.live[graphExec]:
        gpu.live[stream].add(work)
    return OK


def _freeing(kind):
    def free(handle):
        gpu.destroy(handle, kind)
        return OK

    return free


cudaFree, cudaFreeHost = _freeing(gpu.Memory), _freeing(gpu.Pinned)
cudaStreamDestroy, cudaEventDestroy = _freeing(gpu.Stream), _freeing(gpu.Event)
cudaGraphDestroy = cudaGraphExecDestroy = _freeing(gpu.Graph)
