"""Tiny models with seeded weights, on disk or in memory."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from darkpy import Model
from darkpy.formats.build import build_graph
from darkpy.formats.cfg import Cfg
from darkpy.formats.weights import seeded_weights, write_weights

DETECTOR = """\
[net]
width=32
height=32
channels=3

[convolutional]
batch_normalize=1
filters=8
size=3
stride=2
pad=1
activation=leaky

[maxpool]
size=2
stride=2

[convolutional]
batch_normalize=1
filters=8
size=3
stride=2
pad=1
activation=leaky

[convolutional]
filters=14
size=1
activation=linear

[yolo]
mask=0,1
anchors=6,8, 14,10
classes=2
num=2
"""


def write_model(folder, cfg_text, stem="m", names=None):
    """Write a cfg, seeded weights and, if given, a list of names. Returns the cfg's path."""
    cfg = Path(folder) / f"{stem}.cfg"
    cfg.parent.mkdir(parents=True, exist_ok=True)
    cfg.write_text(cfg_text, "utf-8", newline="\n")
    graph = build_graph(Cfg(cfg_text, cfg))
    with cfg.with_suffix(".weights").open("wb") as stream:
        write_weights(stream, graph, seeded_weights(graph))
    if names is not None:
        cfg.with_suffix(".names").write_text("".join(f"{name}\n" for name in names), "utf-8", newline="\n")
    return cfg


def build(cfg_text, path="im2col", **kw):
    """The model that `write_model` would write. Takes `size`, `names` and `threads`."""
    graph = graph_of(cfg_text, kw.pop("size", None))
    return Model(graph, seeded_weights(graph).arrays, path=path, **kw)


def graph_of(cfg_text, size=None):
    return build_graph(Cfg(cfg_text), size)


def net(shape, layers):
    """A cfg for a (C, H, W) input, from lines that are written with blanks between them."""
    return "\n".join("[net] channels={} height={} width={}".format(*shape).split() + layers.split())


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def encoded(picture, form="PNG", **options):
    """The bytes of an image file, from an array or a Pillow image."""
    file = io.BytesIO()
    (Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture).save(file, form, **options)
    return file.getvalue()
