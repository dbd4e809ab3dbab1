"""Small networks with the answers that Darknet gave for them. README.md describes the files."""

import json
import struct
from pathlib import Path

import numpy as np

import darkpy

FOLDER = Path(__file__).parent
SUFFIX = ".case.json"
NAMES = sorted(f"{file.parent.name}/{file.name.removesuffix(SUFFIX)}" for file in FOLDER.glob(f"*/*{SUFFIX}"))


class Case:
    """One of NAMES, such as "graphs/random-00"."""

    def __init__(self, name):
        file = FOLDER / f"{name}{SUFFIX}"
        self.folder, self.record = file.parent, json.loads(file.read_bytes())

    def load(self, scratch, **options):
        """The model, with its weights written into the folder `scratch`. Takes `darkpy.load`'s options."""
        recipe, weights = self.record["weights"], Path(scratch, "seeded.weights")
        rng = np.random.RandomState(recipe["seed"])  # NumPy keeps this generator's numbers fixed for good
        values = np.concatenate([[], *(rng.uniform(low, high, n) for n, low, high in recipe["arrays"])])
        weights.write_bytes(struct.pack("<3iq", 0, 2, 5, 0) + values.astype("<f4").tobytes())
        return darkpy.load(self.folder / self.record["cfg"], weights, **options)

    def input(self):
        """The (C, H, W) tensor that Darknet was given."""
        recipe = self.record["input"]
        return np.random.RandomState(recipe["seed"]).uniform(0, 1, recipe["shape"]).astype(np.float32)

    def error(self, outputs):
        """The worst difference from Darknet's outputs, as a share of that output's largest value."""
        errors = []
        for output, recorded in zip(outputs, self.record["outputs"], strict=True):
            assert list(output.shape) == recorded["shape"]
            difference = output.ravel()[:: recorded["step"]] - recorded["values"]
            errors.append(np.abs(difference).max() / recorded["max_abs"])
        return np.max(errors)  # unlike the built-in max, this never hides a NaN
