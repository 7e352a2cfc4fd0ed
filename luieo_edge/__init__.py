"""Underwater image enhancement and object detection in one network.

import luieo_edge

pipeline = luieo_edge.load()
result = pipeline(frame)
for result in pipeline.stream("dive.mp4"):
    ...
"""

from luieo_edge.errors import LuieoError
from luieo_edge.runtime.pipeline import Pipeline, load
from luieo_edge.runtime.result import Detections, Result

__version__ = "0.2.0"
__all__ = ["Detections", "LuieoError", "Pipeline", "Result", "__version__", "load"]
