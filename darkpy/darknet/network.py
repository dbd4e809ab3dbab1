"""Loading a detector and running it, by the rules of Darknet's library, which differ from its command's."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from darkpy.darknet.display import Colors, Found, class_colors
from darkpy.darknet.images import Image
from darkpy.errors import DarkpyError
from darkpy.limits import fraction
from darkpy.loading import PathName, load
from darkpy.model import Model
from darkpy.paths.engine import Precision
from darkpy.system import PathLike
from darkpy.vision.nms import suppress


@dataclass(eq=False)
class Network:
    held: Model | None  # None once it is freed

    @property
    def model(self) -> Model:
        if self.held is None:
            raise DarkpyError("this network was freed by free_network_ptr; load it again")
        return self.held


def load_network(
    config_file: PathLike | bytes,
    data_file: PathLike | bytes,
    weights: PathLike | bytes,
    batch_size: int = 1,
    *,
    path: PathName | None = None,
    threads: int | None = None,
    precision: Precision = "float32",
) -> tuple[Network, list[str], Colors]:
    """The network, its class names and a colour for each. The last three arguments are `darkpy.load`'s."""
    cfg, data, weights = map(os.fsdecode, (config_file, data_file, weights))
    model = load(cfg, weights, names=data, path=path, threads=threads, precision=precision)
    model.graph.require("detector", instead="darkpy.load and classify", name=cfg)
    names = model.labels(range(model.graph.classes))
    return Network(model), names, class_colors(names)


def network_width(net: Network) -> int:
    return net.model.size[0]


def network_height(net: Network) -> int:
    return net.model.size[1]


def free_network_ptr(net: Network) -> None:
    net.held = None


def detect_image(
    network: Network,
    class_names: Sequence[str],
    image: Image,
    thresh: float = 0.5,
    hier_thresh: float = 0.5,
    nms: float | None = 0.45,
) -> list[Found]:
    """Each object's name, percentage and box in the image's pixels, sorted by the percentage as text.

    Whatever the cfg says, the image is stretched and NMS uses plain IoU. An `nms` of 0 keeps every box.
    """
    if not isinstance(image, Image):
        raise DarkpyError(
            f"the image must come from make_image or load_image, not be a {type(image).__name__}"
        )
    found = network.model.detect(image.pixels, thresh, nms=1, letterbox=False, clip=False)
    if nms:
        found = found[suppress(found.xyxy, found.confidence, found.class_id, fraction("nms", nms))]
    low, high = np.hsplit(found.xyxy * np.tile(np.divide((image.w, image.h), found.size), 2), 2)
    boxes = np.hstack([(low + high) / 2, high - low]).tolist()
    objects = [
        (str(class_names[each.class_id]), str(round(100 * each.confidence, 2)), tuple(box))
        for each, box in zip(found, boxes, strict=True)
        if each.class_id < len(class_names)  # a shorter list leaves out the later classes
    ]
    return sorted(objects, key=lambda each: each[1])
