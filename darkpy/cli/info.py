"""`darkpy info`."""

import json
import sys
from typing import Any

import click

from darkpy.cli import report
from darkpy.cli.options import parse_size
from darkpy.cli.table import table
from darkpy.graph import Conv, Head, Layer, Local, Pool
from darkpy.survey import Survey, survey
from darkpy.vision.resize import Size


@click.command()
@click.argument("words", nargs=-1, metavar="[MODEL [WEIGHTS]]")
@click.option("-m", "--model", metavar="MODEL", help="The model, as the other commands take it.")
@click.option("--weights", metavar="FILE", help="The weights, if they do not lie beside the cfg.")
@click.option("--names", metavar="FILE", help="Class names, one a line.")
@click.option("--size", type=parse_size, metavar="W[xH]", help="Input size.  [default: the cfg's]")
@click.option(
    "--format", "form", type=click.Choice(["text", "json"], False), default="text", show_default=True
)
def info(
    words: tuple[str, ...],
    model: str | None,
    weights: str | None,
    names: str | None,
    size: Size | None,
    form: str,
) -> None:
    """List a model's layers, and check that its files belong together.

    MODEL is a known name, a .cfg or .weights file, a converted archive or a folder. A cfg alone is enough,
    and nothing is downloaded. The exit status is 1 if the weights or the names do not fit.
    """
    given = [word for word in (model, *words) if word is not None] or [None]
    if len(given) + (weights is not None) > 2:
        raise click.UsageError("expected one model, and one weights file at most")
    found = survey(given[0], given[1] if given[1:] else weights, names, size)
    if form == "json":
        click.echo(json.dumps(_record(found)))
    else:
        click.echo(f"{_layer_table(found)}\n\n{_summary(found)}")
    for problem in found.problems:
        report("Error", problem)
    if found.problems:
        sys.exit(1)


def _details(layer: Layer) -> str:
    words = []
    if isinstance(layer, Conv | Local | Pool):
        (height, width), (down, across) = layer.window.size, layer.window.stride
        words.append(f"{width}x{height}/{across}" + f"x{down}" * (down != across))
        words += [f"dilation {layer.window.dilation}"] * (layer.window.dilation > 1)
    if isinstance(layer, Conv):
        words += [f"{layer.groups} groups"] * (layer.groups > 1) + ["norm"] * layer.batch_norm
    if isinstance(layer, Head):
        words.append(f"{layer.classes} class" + "es" * (layer.classes > 1))
    if layer.kind in ("route", "shortcut", "sam", "scale_channels"):
        words.append("from " + ",".join(str(source.number) for source in layer.inputs))
    return " ".join(words + [layer.activation] * (layer.activation != "linear"))


def _layer_table(found: Survey) -> str:
    rows = [
        (n.number, n.kind, _details(n), n.shape, f"{n.parameters:,}", f"{n.flops / 1e6:,.1f}")
        for n in found.graph.layers[1:]
    ]
    return table(("layer", "kind", "details", "output", "parameters", "MFLOPs"), rows)


def _summary(found: Survey) -> str:
    return _verdict(found)


def _verdict(found: Survey) -> str:
    return "do not fit" if found.problems else "fit"


def _record(found: Survey) -> dict[str, Any]:
    return {"problems": found.problems}
