"""Which tensors are stored in 16 bits a value (see `ir.halves`).

One that is about to be rounded to int8 loses next to nothing by that. It takes half the room in each cache,
and its range is found in half the time.
"""

from darkpy.paths.fused.kernels.convolution import Convolution
from darkpy.paths.fused.plan.steps import Step
from darkpy.paths.fused.plan.storage import Buffer, View

FEWEST_CHANNELS = 32  # which fill a cache line


def worth_halving(steps: list[Step]) -> set[Buffer]:
    """The buffers that int8 convolutions read, and that no finer convolution, NumPy or the caller sees."""
    rounded, whole = set[Buffer](), set[Buffer]()
    for step in steps:
        buffers = [view.buffer for view in step.views]
        if isinstance(step.kernel, Convolution):
            (rounded if step.kernel.precision == "int8" else whole).add(buffers[0])
        elif not step.kernel or not isinstance(step.tensors[1], View):
            whole.update(buffers)
    return {buffer for buffer in rounded - whole if buffer.shape.channels >= FEWEST_CHANNELS}
