"""`darkpy info`."""

import json
import sys
from typing import Any

import click

from darkpy.cli.help import examples
from darkpy.cli.messages import report
from darkpy.cli.options import file_options, format_option, precision_option, threads_option
from darkpy.cli.table import table
from darkpy.formats.text import counted
from darkpy.graph import Conv, Head, Layer, Local, Pool, Product, Route, Shortcut
from darkpy.loading.inspection import Inspection, inspect_model
from darkpy.paths.engine import Precision
from darkpy.vision.resize import Size, method_for

RESIZED = {"stretch": "stretched", "letterbox": "letterboxed", "centre_crop": "cropped"}


@click.command(
    epilog=examples(
        "info yolov4-tiny", "info my.cfg my_best.weights --names obj.names", "info --plan --precision int8"
    )
)
@click.argument("words", nargs=-1, metavar="[MODEL [WEIGHTS]]")
@file_options("The same as the MODEL argument, spelt as the other commands take it.")
@click.option("--plan", "shown", flag_value="plan", help="List the fused path's steps instead of the layers.")
@click.option("--ir", "shown", flag_value="ir", help="Print the LLVM IR that is generated for those steps.")
@click.option("--asm", "shown", flag_value="asm", help="Print their assembly code for this processor.")
@precision_option
@threads_option
@format_option
def info(
    words: tuple[str, ...],
    model: str | None,
    weights: str | None,
    names: str | None,
    size: Size | None,
    shown: str | None,
    precision: Precision,
    threads: int | None,
    form: str,
) -> None:
    """List a model's layers, and check that its files belong together.

    MODEL is a known name, a .cfg or .weights file, a converted archive or a folder. A cfg alone is enough,
    and nothing is downloaded. The exit status is 1 if the weights or the names do not fit.
    """
    given = [word for word in (model, *words, weights) if word is not None]
    if len(given) > 2:
        raise click.UsageError(f"expected a model and its weights at most, not {', '.join(map(repr, given))}")
    model, weights = [*given, None, None][:2]
    found = inspect_model(model, weights, names, size)
    if shown:
        from darkpy.cli.plans import show_plan

        show_plan(found, shown, precision, threads, form)
    elif form == "json":
        click.echo(json.dumps(_record(found)))
    else:
        click.echo(f"{_layer_table(found)}\n\n{_summary(found)}")
    for problem in found.problems:
        report("Error", problem)
    if found.problems:
        sys.exit(1)


def _details(layer: Layer) -> str:
    words = []
    if isinstance(layer, Conv | Local | Pool) and layer.kind not in ("connected", "avgpool"):
        (height, width), (down, across) = layer.window.size, layer.window.stride
        words.append(f"{width}x{height}/{across}" + f"x{down}" * (down != across))
        words += [f"dilation {layer.window.dilation}"] * (layer.window.dilation > 1)
    if isinstance(layer, Conv):
        words += [f"{layer.groups} groups"] * (layer.groups > 1) + ["norm"] * layer.batch_norm
    if isinstance(layer, Head):
        words.append(counted(layer.classes, "class"))
    if isinstance(layer, Route | Shortcut | Product):
        words.append("from " + ",".join(str(source.number) for source in layer.inputs))
    if isinstance(layer, Route) and layer.groups > 1:
        words.append(f"group {layer.group} of {layer.groups}")
    return " ".join(words + [layer.activation] * (layer.activation != "linear"))


def _layer_table(found: Inspection) -> str:
    rows = [
        (n.number, n.kind, _details(n), n.shape, f"{n.parameters:,}", f"{n.flops / 1e6:,.1f}")
        for n in found.graph.layers[1:]
    ]
    return table(("layer", "kind", "details", "output", "parameters", "MFLOPs"), rows)


def _summary(found: Inspection) -> str:
    graph, (cfg, weights, names), header = found.graph, found.files, found.header
    about = f" (version {header.version}, {header.seen:,} images seen)" if header else ""
    lines = {
        "cfg": f"{cfg} (a {graph.purpose} of {counted(graph.classes, 'class')})",
        "input": f"{graph.input}, {RESIZED[method_for(graph)]}",
        "total": f"{found.parameters:,} parameters, {found.flops / 1e9:,.3f} GFLOPs",
        "weights": f"{weights or 'none found'}{about}",
        "names": names or "none found, so classes go by their numbers",
        "verdict": found.verdict,
    }
    return "\n".join(f"{title:9}{text}" for title, text in lines.items())


def _record(found: Inspection) -> dict[str, Any]:
    graph = found.graph
    layers = [
        {
            "layer": layer.number,
            "kind": layer.kind,
            "details": _details(layer),
            "inputs": [source.number for source in layer.inputs],
            "shape": layer.shape,
            "parameters": layer.parameters,
            "flops": layer.flops,
        }
        for layer in graph.layers[1:]
    ]
    return {
        "files": {role: file and str(file) for role, file in found.files._asdict().items()},
        "task": "detect" if graph.heads else "classify",
        "input": graph.input,
        "letterbox": graph.letterbox,
        "classes": graph.classes,
        "names": found.names,
        "header": found.header and found.header._asdict(),
        "parameters": found.parameters,
        "flops": found.flops,
        "verdict": found.verdict,
        "problems": found.problems,
        "layers": layers,
    }
