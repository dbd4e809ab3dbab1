"""A pool of a route is computed as a route of pools."""

import numpy as np
import pytest
from helpers import build, net, noise

from darkpy.paths.engine import Trace

CONV = "[convolutional] filters={} size=3 pad=1 activation=leaky "
POOL = "[maxpool] size=2 stride=2 "


@pytest.mark.parametrize(
    ("routes", "pools"),
    [
        ("[route] layers=0,1 ", 1),
        ("[route] layers=1,0,1 ", 3),
        ("[route] layers=0,1 [route] layers=-1,0 ", 2),
        ("[route] layers=0,1 groups=2 ", 1),
    ],
)
@pytest.mark.parametrize("filters", [6, 32])
def test_the_answer_is_the_same_and_a_convolution_pools_its_own_part(routes, pools, filters):
    cfg = net((3, 8, 12), CONV.format(filters) * 2 + routes + POOL + CONV.format(5))
    fused, x, trace = build(cfg, "fused"), noise(3, 8, 12), Trace(keep_outputs=True)
    np.testing.assert_allclose(fused.engine.forward(x, trace)[0], build(cfg).forward(x)[0], atol=1e-4)
    assert (
        sum(stage.family == "pool" for kernel in fused.engine.plan.kernels for stage in kernel.stages)
        == pools
    )
    assert {*trace.seconds, *trace.outputs} <= {*fused.graph.needed_for(fused.graph.outputs)}
