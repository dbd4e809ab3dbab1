"""`darkpy partial`."""

import click

from darkpy.cli.darknet.flags import DarknetCommand
from darkpy.cli.help import examples
from darkpy.convert import convert_model


@click.command(
    cls=DarknetCommand, epilog=examples("partial yolov4-tiny.cfg yolov4-tiny.weights yolov4-tiny.conv.29 29")
)
@click.argument("cfg")
@click.argument("weights")
@click.argument("out")
@click.argument("count", type=click.IntRange(1), metavar="N")
@click.option("--force", is_flag=True, help="Replace OUT if it exists.")
def partial(cfg: str, weights: str, out: str, count: int, force: bool) -> None:
    """Write the weights of layers 0 to N - 1 to OUT, as a start for training."""
    convert_model(weights, out, cfg=cfg, layers=count, force=force)
    click.echo(f"Wrote {out}", err=True)
