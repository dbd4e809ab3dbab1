"""`darkpy convert`."""

from typing import Any

import click

from darkpy.cli.options import parse_size
from darkpy.convert import convert_model
from darkpy.formats.archive import LAYOUTS


@click.command()
@click.argument("source", metavar="SRC")
@click.argument("target", metavar="DST")
@click.option("--cfg", metavar="FILE", help="The cfg of a state dict, or of weights with none beside them.")
@click.option("--names", metavar="FILE", help="Class names to store, one a line.")
@click.option(
    "--layout",
    type=click.Choice(LAYOUTS, case_sensitive=False),
    help="PyTorch's or TensorFlow's order of axes in .npz and .safetensors.  [default: oihw]",
)
@click.option("--fold", is_flag=True, help="Fold batch norm into the weights, and change the cfg to match.")
@click.option("--layers", type=click.IntRange(1), metavar="N", help="Keep the first N layers' weights only.")
@click.option("--raw", is_flag=True, help="End an ONNX graph before the heads, not in boxes and scores.")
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
