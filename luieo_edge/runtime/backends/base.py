"""The interface of a back end. docs/formats.md lists the tensors of both graph forms."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Protocol

from luieo_edge.errors import LuieoError
from luieo_edge.images import Array
from luieo_edge.spec import ModelSpec

Tensors = dict[str, Array]
Size = tuple[int, int]

# A frame graph's running correction leaves as STATE_OUT, and its runner feeds it back as STATE_IN.
STATE_IN, STATE_OUT = "previous", "running"


class UnusableError(LuieoError):
    """This back end cannot work on this machine, though another might."""


class Runner(Protocol):
    def submit(self, inputs: Tensors) -> Callable[[], Tensors]:
        """Start on `inputs`. The returned call waits for the outputs, which the caller then owns."""
        ...


class Backend(ABC):
    spec: ModelSpec
    description: str
    """Library, version and device, for people."""
    threads: int
    overlaps = False
    """Whether `submit` returns while the work is still going on."""
    may_fall_back = False
    """Whether the user left the choice to us, so that a late failure may move the work to the CPU."""
    live = False
    """Set while frames cannot wait, so that slow set-up should happen beside them."""
    fixed_size = False
    """Whether the network's input size is part of the model."""

    @abstractmethod
    def runner(self, shape: Size) -> Runner:
        """For the plain graph, at an input of this width and height."""

    def frame_runner(self, frame: Size, size: int, varied: bool) -> Runner | None:
        """For the frame graph, if that is this back end's best way with such frames."""
        return None

    def close(self) -> None:  # noqa: B027
        """Free what the runners hold."""


def check_frame(spec: ModelSpec, frame: Size) -> None:
    if spec.frame and spec.frame != frame:
        raise LuieoError(
            "This model takes only {}x{} frames. ".format(*spec.frame)
            + "Export it with --frame {}x{}, or with no --frame.".format(*frame)
        )
