"""Whatever is done to a valid model, the fused path gives the im2col path's answer or a DarkpyError.

For a longer campaign, run `python -X faulthandler tests/test_mutations.py FIRST LAST`. It prints each seed
before trying it, so that a crash names its cause.
"""

import io
import random
import re
import struct
import sys
import warnings
from collections import Counter

import numpy as np
import pytest
from helpers import DETECTOR, graph_of, net

from darkpy import DarkpyError, DarkpyWarning, Model
from darkpy.compare.agreement import TOLERANCE, difference, seeded_input
from darkpy.formats.weights import parse_weights, seeded_weights, write_weights

VALID = [
    DETECTOR,
    net(
        (3, 24, 20),
        """[conv] filters=16 size=3 pad=1 activation=mish [route] layers=-1 groups=2 group_id=1
        [conv] filters=16 size=3 pad=1 batch_normalize=1 activation=leaky [shortcut] from=0
        [max] size=5 stride=1 [upsample] stride=2 [max] size=2 stride=2 padding=1 [route] layers=-1,0""",
    ),
    net(
        (3, 17, 19),
        """[conv] filters=24 size=1 activation=swish
        [conv] filters=24 groups=24 size=5 stride=2 padding=2 batch_normalize=1 activation=relu6
        [avgpool] [conv] filters=24 [scale_channels] from=-3 [connected] output=10 activation=linear
        [softmax] groups=1 temperature=1""",
    ),
    net(
        (4, 12, 12),
        """[conv] filters=8 groups=2 size=3 dilation=2 paddings=2,2,1,3 pad_mode=reflect activation=relu
        [reorg] stride=2 [local_avgpool] size=3 stride_x=1 stride_y=2 [batchnorm] [sam] from=-2
        [conv] filters=12 size=3 pad=1 stride=2 antialiasing=1 activation=linear [region] classes=1 num=2""",
    ),
]
NUMBERS = [0, 1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 13, 17, 33, 64, 255, 1024, -1, -2, -3, 2**31, 2**64, 0.5, 1e38]
FLOATS = [0, -1, 1e-42, 30, -30, 1e18, 3e38, float("nan"), float("inf")]
AFFORDABLE = 2e7  # a valid mutant with more values and operations than this is only read


def mutated_cfg(rng):
    text = rng.choice(VALID)
    for _ in range(rng.choice([0, 1, 1, 2, 2, 3, 5])):
        parts = re.split(rng.choice([r"(?m)^", r"(?m)^(?=\[)"]), text + "\n")  # lines or sections
        i, j = rng.randrange(len(parts)), rng.randrange(len(parts))
        match rng.choice(["number"] * 5 + ["drop", "swap", "copy", "borrow"]):
            case "number":
                start, end = rng.choice([n.span() for n in re.finditer(r"(?<=[=,])-?\d+|$", text)])
                parts = [text[:start], str(rng.choice(NUMBERS)), text[end:]]
            case "drop":
                del parts[i]
            case "swap":
                parts[i], parts[j] = parts[j], parts[i]
            case "copy":
                parts.insert(i, parts[j])
            case "borrow":
                parts.insert(i, rng.choice(rng.choice(VALID).splitlines()) + "\n")
        text = "".join(parts)
    return text


def mutated_weights(rng, graph):
    write_weights(stream := io.BytesIO(), graph, seeded_weights(graph))
    data = bytearray(stream.getvalue())
    at = rng.randrange(0, len(data), 4)
    match rng.choice(["keep"] * 6 + ["float"] * 3 + ["resize"]):
        case "float":
            struct.pack_into("<f", data, at, rng.choice(FLOATS))
        case "resize":
            data = rng.choice([data[:at], data[at:], data + data[at:]])
    return io.BytesIO(data)


def outcome(seed):
    rng = random.Random(seed)
    text = mutated_cfg(rng)
    try:
        with warnings.catch_warnings(action="ignore", category=DarkpyWarning):
            graph = graph_of(text)
        if sum(n.flops + 10 * (n.shape.size + n.parameters) for n in graph.layers) > AFFORDABLE:
            return "large"
        arrays = parse_weights(mutated_weights(rng, graph), graph, "mutant").arrays
        x, reference = seeded_input(graph), Model(graph, arrays, path="im2col", threads=1)
        expected = reference.forward(x)
        actual = Model(graph, arrays, path="fused", threads=rng.choice([1, 2])).forward(x)
    except DarkpyError:
        return "refused"
    if not all(np.isfinite(tensor).all() for tensor in expected):
        return "overflowed"  # where an infinity first appears depends on the order of the sums
    return "equal" if difference(expected, actual) <= TOLERANCE else f"seed {seed} differs:\n{text}"


def test_a_mutant_is_refused_or_runs_as_on_the_reference_path():
    pytest.importorskip("llvmlite")
    outcomes = Counter(map(outcome, range(60)))
    assert outcomes.keys() <= {"equal", "refused", "large"}
    assert min(outcomes["equal"], outcomes["refused"]) >= 15


if __name__ == "__main__":
    for seed in range(*map(int, sys.argv[1:])):
        print(seed, end=" ", flush=True)
        print(outcome(seed))
