"""Run Darknet (.cfg + .weights) models fast on a CPU."""

from darkpy import ops
from darkpy.errors import DarkpyError, DarkpyWarning
from darkpy.job import detect_all
from darkpy.loading import load
from darkpy.model import Model
from darkpy.padding import pad
from darkpy.sources import Frame, frames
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
