"""Run Darknet (.cfg + .weights) models fast on a CPU."""

from darkpy import ops
from darkpy.errors import DarkpyError, DarkpyWarning
from darkpy.graph.padding import pad
from darkpy.loading import load
from darkpy.model import Model
from darkpy.pipeline.frame import Frame
from darkpy.pipeline.job import detect_all
from darkpy.pipeline.sources import frames
from darkpy.vision.results import Classes, Detections

__all__ = [
    "Classes",
    "DarkpyError",
    "DarkpyWarning",
    "Detections",
    "Frame",
    "Model",
    "detect_all",
    "frames",
    "load",
    "ops",
    "pad",
]
