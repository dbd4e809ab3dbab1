"""Run Darknet (.cfg + .weights) models fast on a CPU."""

from darkpy import ops
from darkpy.errors import DarkpyError, DarkpyWarning
from darkpy.loading import load
from darkpy.model import Model
from darkpy.padding import pad
from darkpy.vision.results import Classes, Detections

__all__ = ["Classes", "DarkpyError", "DarkpyWarning", "Detections", "Model", "load", "ops", "pad"]
