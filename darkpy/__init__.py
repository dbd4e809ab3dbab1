"""Run Darknet (.cfg + .weights) models fast on a CPU."""

from darkpy import ops
from darkpy.errors import DarkpyError, DarkpyWarning
from darkpy.graph.padding import pad
from darkpy.loading import load
from darkpy.model import DetectOptions, Model
from darkpy.pipeline.frame import Frame
from darkpy.pipeline.job import detect_all
from darkpy.pipeline.sources import frames
from darkpy.vision.results import Classes, Crossing, Detection, Detections

__version__ = "0.1.0"

__all__ = [
    "Classes",
    "Crossing",
    "DarkpyError",
    "DarkpyWarning",
    "DetectOptions",
    "Detection",
    "Detections",
    "Frame",
    "Model",
    "detect_all",
    "frames",
    "load",
    "ops",
    "pad",
]
