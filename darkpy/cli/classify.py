"""`darkpy classify`."""

from typing import Any

import click

import darkpy
from darkpy.cli.options import model_options, path_option
from darkpy.cli.table import table


@click.command()
@click.argument("sources", metavar="IMAGE...", nargs=-1, required=True)
@model_options
@path_option
def classify(sources: tuple[str, ...], **loading: Any) -> None:
    """Name the likeliest classes of images."""
    model = darkpy.load(**loading)
    for source in sources:
        top = model.classify(source)
        click.echo(table(("label", "confidence"), zip(top.labels, top.confidence, strict=True)))
