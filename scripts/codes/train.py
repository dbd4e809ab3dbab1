"""Train the bundled `codes` model on generated pictures. See weights/README.md."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from random import Random

import click
import cv2
import numpy as np
import torch
from safetensors.torch import save_file
from scenes import Code, scene
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader

from darkpy.formats.build import build_graph
from darkpy.formats.cfg import Cfg
from darkpy.graph import Conv, Graph, Route, Shortcut, Upsample, Yolo
from darkpy.system import bundled

CFG = bundled("cfg/codes.cfg")
BATCH = 16
SIDES = [160, 192, 224, 320]  # in turn. Small pictures are cheaper, but cannot hold the largest codes.
LENGTHS = {32: (80, 999), 16: (0, 112)}  # by stride: the longer sides, in pixels, that a head answers for
EMPTY, OFF_CENTRE = -1, -2  # in place of a class, in cells that should report nothing
CAUTION = 1.0  # taken from the saved objectness logits: codes are rarer in photos than in these scenes


class Network(nn.Module):
    """A darkpy graph in PyTorch, for the kinds of layer that codes.cfg uses."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.graph = graph
        convs = (layer for layer in graph.layers if isinstance(layer, Conv))
        self.convs = nn.ModuleDict({str(conv.number): block(conv) for conv in convs})

    def forward(self, pictures: Tensor) -> list[Tensor]:
        made = {self.graph.layers[0]: pictures}
        for layer in self.graph.needed_for(self.graph.outputs)[1:]:
            match layer, [made[source] for source in layer.inputs]:
                case Conv(), [x]:
                    made[layer] = self.convs[str(layer.number)](x)
                case Shortcut(), [x, y]:
                    made[layer] = x + y
                case Upsample(), [x]:
                    made[layer] = functional.interpolate(x, scale_factor=layer.stride)
                case Route(), [x]:
                    made[layer] = x
                case _:
                    raise NotImplementedError(layer)
        return [made[layer] for layer in self.graph.outputs]


def block(conv: Conv) -> nn.Module:
    size, stride, padding, _ = conv.window
    linear = nn.Conv2d(conv.source.channels, conv.filters, size, stride, padding[0], bias=not conv.batch_norm)
    if conv.batch_norm:
        return nn.Sequential(linear, nn.BatchNorm2d(conv.filters), nn.LeakyReLU(0.1, inplace=True))
    linear.weight.data *= 0.1  # a head's boxes start at its anchor's size
    assert linear.bias is not None
    linear.bias.data[4] = -4  # and its objectness starts low, since most cells are empty
    return linear


def target(codes: list[Code], side: int, stride: int) -> np.ndarray:
    """(cells, cells, 5): the code that each cell should report. Those near its centre do."""
    wanted = np.full((side // stride, side // stride, 5), EMPTY, np.float32)
    centres = (np.arange(side // stride) + 0.5) * stride
    for x1, y1, x2, y2, _ in codes:
        wanted[np.ix_((y1 < centres) & (centres < y2), (x1 < centres) & (centres < x2))] = OFF_CENTRE
    for code in codes:
        size = np.subtract(code[2:4], code[:2])
        if LENGTHS[stride][0] <= max(size) <= LENGTHS[stride][1]:
            reach = np.clip(size / 3, 0.6 * stride, 1.5 * stride)
            columns, rows = (abs(centres - code[axis] - size[axis] / 2) <= reach[axis] for axis in (0, 1))
            wanted[np.ix_(rows, columns)] = code
    return wanted


def batch(seed: int, step: int) -> tuple[Tensor, dict[int, Tensor]]:
    """(N, 3, H, W) pictures with their channels last in memory, and the targets by stride."""
    rng, side = Random(f"batch {seed} {step}"), SIDES[step % len(SIDES)]
    pictures, codes = zip(*(scene(rng, side) for _ in range(BATCH)), strict=True)
    targets = {s: torch.from_numpy(np.stack([target(each, side, s) for each in codes])) for s in LENGTHS}
    return torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2), targets


def head_loss(head: Yolo, output: Tensor, wanted: Tensor, stride: int) -> Tensor:
    """The sums of the box, objectness and class losses."""
    output = output.float().permute(0, 2, 3, 1)
    chosen = wanted[..., 4] >= 0
    raw, truth, cell = output[chosen], wanted[chosen], chosen.nonzero()[:, [2, 1]]
    centre = (cell + 0.5 + head.scale_xy * (raw[:, :2].sigmoid() - 0.5)) * stride
    size = raw[:, 2:4].clamp(max=4).exp() * torch.tensor(head.anchors)
    low, high, true_low, true_high = centre - size / 2, centre + size / 2, truth[:, :2], truth[:, 2:4]
    shared = (high.minimum(true_high) - low.maximum(true_low)).clamp(min=0).prod(1)
    union = size.prod(1) + (true_high - true_low).prod(1) - shared
    hull = (high.maximum(true_high) - low.minimum(true_low)).prod(1)
    giou = shared / union - 1 + union / hull

    objectness = torch.zeros(chosen.shape)
    objectness[chosen] = 0.5 + 0.5 * (shared / union).detach()  # so that NMS keeps the best fit
    # Real clutter is stranger than any made here, so a confident false alarm costs extra.
    weight = 1 + 12 * output[..., 4].detach().sigmoid() * (wanted[..., 4] == EMPTY)
    classes = functional.one_hot(truth[:, 4].long(), head.classes).float()
    entropy = functional.binary_cross_entropy_with_logits
    return torch.stack(
        [
            3 * (1 - giou).sum(),
            entropy(output[..., 4], objectness, weight, reduction="sum"),
            0.5 * entropy(raw[:, 5:], classes, reduction="sum"),
        ]
    )


def train(network: Network, steps: int, seed: int, state: Path) -> None:
    kernels, rest = ([p for p in network.parameters() if (p.ndim > 1) == wide] for wide in (True, False))
    groups = [{"params": kernels, "weight_decay": 0.05}, {"params": rest, "weight_decay": 0}]
    optimizer = torch.optim.AdamW(groups, lr=3e-3, betas=(0.9, 0.99), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 200, 1 - step / steps)
    )
    recent = []
    batches = DataLoader(
        range(steps), None, collate_fn=partial(batch, seed), num_workers=1, prefetch_factor=16
    )
    for step, (pictures, targets) in enumerate(batches, 1):
        with torch.autocast("cpu", torch.bfloat16):
            outputs = network(pictures.bfloat16() / 255)
        losses = torch.zeros(3)
        for head, output in zip(network.graph.heads, outputs, strict=True):
            assert isinstance(head, Yolo)
            stride = pictures.shape[-1] // output.shape[-1]
            losses += head_loss(head, output, targets[stride], stride) / BATCH
        optimizer.zero_grad()
        losses.sum().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 20)
        optimizer.step()
        schedule.step()
        recent.append(losses.tolist())
        if step % 200 == 0 or step == steps:
            box, objectness, classes = np.mean(recent[-200:], axis=0)
            click.echo(f"step {step}: box {box:.3f}, objectness {objectness:.3f}, class {classes:.3f}")
            save(network, state)


def save(network: Network, state: Path) -> None:
    arrays = {name: array.contiguous().clone() for name, array in network.state_dict().items()}
    for output in network.graph.outputs:
        arrays[f"convs.{output.number}.bias"][4] -= CAUTION
    save_file(arrays, state)


@click.command(help=__doc__)
@click.argument("weights", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--steps", type=click.IntRange(1), default=26_000, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(weights: Path, steps: int, seed: int) -> None:
    if weights.exists() or weights.suffix != ".weights":  # the converter would say so only after training
        raise click.UsageError(f"{weights} must be a new file that ends in .weights")
    torch.manual_seed(seed)
    torch.set_num_threads(1)  # one core learns while another makes pictures
    cv2.setNumThreads(0)
    network = Network(build_graph(Cfg.read(CFG))).to(memory_format=torch.channels_last)
    weights.parent.mkdir(parents=True, exist_ok=True)
    state = weights.with_suffix(".safetensors")
    train(network, steps, seed, state)
    sys.exit(subprocess.call([sys.executable, "-m", "darkpy", "convert", state, weights, "--cfg", CFG]))


if __name__ == "__main__":
    main()
