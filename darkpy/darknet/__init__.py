"""In place of AlexeyAB's darknet.py, for one image at a time. Names, arguments and results are its own."""

from darkpy.darknet.display import bbox2points, class_colors, draw_boxes, print_detections
from darkpy.darknet.images import copy_image_from_bytes, free_image, load_image, make_image
from darkpy.darknet.network import (
    detect_image,
    free_network_ptr,
    load_network,
    network_height,
    network_width,
)

__all__ = [
    "bbox2points",
    "class_colors",
    "copy_image_from_bytes",
    "detect_image",
    "draw_boxes",
    "free_image",
    "free_network_ptr",
    "load_image",
    "load_network",
    "make_image",
    "network_height",
    "network_width",
    "print_detections",
]
