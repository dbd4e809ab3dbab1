"""`darkpy partial`."""

import click

from darkpy import convert
from darkpy.cli.darknet.flags import Form


@click.command(cls=Form)
@click.argument("cfg")
@click.argument("weights")
@click.argument("out")
@click.argument("count", type=click.IntRange(1), metavar="N")
@click.option("--force", is_flag=True, help="Replace OUT if it exists.")
def partial(cfg: str, weights: str, out: str, count: int, force: bool) -> None:
    """Write the weights of layers 0 to N - 1 to OUT, as a start for training."""
    convert.partial(cfg, weights, out, count, force=force)
    click.echo(f"Wrote {out}", err=True)
