"""`darkpy convert`."""

import click

from darkpy.convert import convert_model


@click.command()
@click.argument("source", metavar="SRC")
@click.argument("target", metavar="DST")
@click.option("--cfg", metavar="FILE", help="The source's cfg, if it does not lie beside the weights.")
@click.option("--names", metavar="FILE", help="Class names to store, one a line.")
@click.option("--force", is_flag=True, help="Replace files that exist, other than the source.")
def convert(source: str, target: str, cfg: str | None, names: str | None, force: bool) -> None:
    """Convert a model between .weights and .npz.

    The extensions pick the formats. SRC and DST are run on one input, and DST is kept only if they agree.
    """
    done = convert_model(source, target, cfg=cfg, names=names, force=force)
    for file in done.files:
        click.echo(f"Wrote {file}")
    click.echo(f"Largest difference between the outputs: {done.difference:.2g}")
