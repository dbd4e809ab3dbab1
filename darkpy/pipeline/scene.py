"""What a user has marked in the pictures, and how pictures are to be drawn."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from darkpy.graph import Array
from darkpy.vision.regions import in_pixels
from darkpy.vision.resize import Pixels
from darkpy.vision.results import Detections
from darkpy.vision.yuv import Yuv


class Scene(NamedTuple):
    zones: Sequence[Array] = ()  # each is (N, 2) corners
    lines: Sequence[Array] = ()  # each is (2, 2) ends
    blur: bool = False
    labels: bool = True

    def search(self, detect: Callable[[Pixels | Yuv], Detections], pixels: Pixels | Yuv) -> Detections:
        """The objects that lie in any of the zones."""
        found = detect(pixels)
        return found[np.any([found.inside(zone) for zone in self.zones], axis=0)] if self.zones else found

    def conceal(self, pixels: Pixels, found: Detections) -> Pixels:
        """The pixels that may be saved or shown."""
        return np.asarray(found.blur(pixels)) if self.blur and len(found) else pixels

    def draw(self, pixels: Pixels, found: Detections) -> Image.Image:
        from darkpy.vision.draw import outline

        image = found.draw(pixels, labels=self.labels)
        for corners in *self.lines, *(np.vstack([zone, zone[:2]]) for zone in self.zones):
            outline(image, in_pixels(corners, found.size))
        return image


PLAIN = Scene()
