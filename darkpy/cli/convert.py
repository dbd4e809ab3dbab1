"""`darkpy convert`."""

from typing import Any

import click

from darkpy.cli.help import examples
from darkpy.cli.options import parse_size
from darkpy.convert import convert_model
from darkpy.formats.archive import LAYOUTS


@click.command(
    epilog=examples(
        "convert my.weights my.onnx --nms",
        "convert my.weights my.safetensors --fold",
        "convert state_dict.safetensors my.weights --cfg my.cfg",
    )
)
@click.argument("source", metavar="SRC")
@click.argument("target", metavar="DST")
@click.option(
    "--cfg",
    metavar="FILE",
    help="SRC's cfg, if SRC is a PyTorch or Keras state dict or has no cfg beside it.",
)
@click.option("--names", metavar="FILE", help="A file of class names to store in DST, one per line.")
@click.option(
    "--layout",
    type=click.Choice(LAYOUTS, case_sensitive=False),
    help="The order of axes in .npz and .safetensors: PyTorch's oihw or TensorFlow's hwio.  [default: oihw]",
)
@click.option("--fold", is_flag=True, help="Fold batch norm into the weights, and change the cfg to match.")
@click.option("--layers", type=click.IntRange(1), metavar="N", help="Keep the first N layers' weights only.")
@click.option("--raw", is_flag=True, help="Give an ONNX graph raw outputs, instead of boxes and scores.")
@click.option("--nms", is_flag=True, help="End an ONNX graph with NMS, so that it gives what `detect` does.")
@click.option(
    "--threshold", type=float, metavar="T", help="The confidence that --nms keeps above.  [default: 0.25]"
)
@click.option("--iou", type=float, metavar="T", help="The overlap that --nms drops above.  [default: 0.45]")
@click.option("--size", type=parse_size, metavar="W[xH]", help="An ONNX graph's input size.")
@click.option("--force", is_flag=True, help="Replace files that exist, other than the source.")
def convert(source: str, target: str, **options: Any) -> None:
    """Convert a model between .weights, .safetensors and .npz, or to .onnx.

    The extensions pick the formats. SRC and DST are run on one input, and DST is kept only if they agree.
    """
    done = convert_model(source, target, **options)
    for file in done.files:
        click.echo(f"Wrote {file}")
    click.echo(f"Largest difference between the outputs: {done.difference:.2g}")
