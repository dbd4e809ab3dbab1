"""`darkpy compare`."""

import json
import math
from pathlib import Path
from typing import Any

import click

from darkpy.cli.help import examples
from darkpy.cli.options import format_option, model_options
from darkpy.cli.table import table
from darkpy.compare.agreement import TOLERANCE
from darkpy.compare.comparison import Comparison, Run, compare_paths, network_input
from darkpy.errors import DarkpyError, suggest
from darkpy.formats.weights import seeded_weights
from darkpy.graph import Arrays, Graph, Layer
from darkpy.loading.reading import open_model
from darkpy.loading.registry import DEFAULT, KNOWN
from darkpy.paths import PATHS, default_path
from darkpy.paths.engine import PRECISIONS, Precision
from darkpy.vision.resize import Size

# The steps of a layer on the NumPy paths, and the titles of their columns.
STEPS = {"pad": "pad", "lower": "lower", "multiply": "mult", "rest": "rest"}
THRESHOLD = 0.25


@click.command(
    epilog=examples(
        "compare",
        "compare dog.jpg -m my.cfg --path im2col im2row",
        "compare dog.jpg --precision float32 int16 int8",
    )
)
@click.argument("words", nargs=-1, metavar="[IMAGE]")
@click.option(
    "--path",
    "paths",
    type=click.Choice(PATHS, case_sensitive=False),
    multiple=True,
    metavar="PATH...",
    help="One to three of im2col, im2row and fused. The first is the baseline.  [default: all]",
)
@click.option(
    "--precision",
    "precisions",
    type=click.Choice(PRECISIONS, case_sensitive=False),
    multiple=True,
    metavar="PRECISION...",
    help="Any of float32, int16 and int8, for the fused path. The baseline is always float32.",
)
@model_options
@format_option
def compare(
    words: tuple[str, ...],
    paths: tuple[str, ...],
    precisions: tuple[str, ...],
    model: str | None,
    weights: str | None,
    names: str | None,
    size: Size | None,
    threads: int | None,
    form: str,
) -> None:
    """Time paths or precisions layer by layer, and check that they agree.

    A path is a way to compute the network: im2col follows Darknet step by step, im2row is a faster way in
    NumPy, and fused compiles the network for this processor. Without an IMAGE, the input is random noise. The
    exit status is 1 if they disagree by more than their precision explains.
    """
    ways, image = _ways_and_image([*paths, *precisions, *words])
    graph, arrays, seeded = _network(model, weights, names, size)
    threshold = THRESHOLD if image and not seeded else None
    result = compare_paths(graph, arrays, ways, network_input(graph, image), threads, threshold)
    name = model or weights or DEFAULT
    if form == "json":
        click.echo(json.dumps({"model": name, "image": image, "seeded_weights": seeded, **_record(result)}))
    else:
        subject = f"{name} at {graph.input} on {image or 'a seeded input'}, threads: {result.runs[0].threads}"
        note = "\nIts weights are not on disk, so this architecture runs with seeded weights." * seeded
        profiles = [_kernel_table(run, run.peak_gflops) for run in result.runs if run.peak_gflops]
        click.echo("\n\n".join([subject + note, _layer_table(result), *profiles, _totals(result)]))
    if not result.agrees:
        others = (f"{run.name} (tolerance {run.tolerance:g})" for run in result.runs if not run.agrees)
        raise DarkpyError(f"the paths disagree: {' and '.join(others)} against {result.runs[0].name}")


def _ways_and_image(words: list[str]) -> tuple[list[tuple[str, Precision]], str | None]:
    """click gives an option one value, so the paths and precisions after the first arrive as arguments."""
    known = PATHS + PRECISIONS
    named = [word.lower() for word in words if word.lower() in known]
    images = [word for word in words if word.lower() not in known]
    for word in images:
        if word.isalnum() and (hint := suggest(word, known)) and not Path(word).exists():
            raise click.UsageError(f"{word!r} is not a path, a precision or a file{hint}")
    if len(images) > 1:
        raise click.UsageError(f"expected one image at most, not {' and '.join(map(repr, images))}")
    if len(set(named)) < len(named):
        raise click.UsageError(f"name each path once, and each precision, not {' '.join(named)}")

    paths = [word for word in named if word in PATHS]
    precisions = [each for each in PRECISIONS if each in named]
    if not paths:
        paths = [default_path()] if precisions else list(PATHS[: PATHS.index(default_path()) + 1])
    ways: list[tuple[str, Precision]] = [(path, "float32") for path in paths]
    coarse_path = "fused" if "fused" in paths else paths[0]  # a NumPy path then explains its refusal
    ways += [(coarse_path, precision) for precision in precisions if precision != "float32"]
    return ways, images[0] if images else None


def _network(
    model: str | None, weights: str | None, names: str | None, size: Size | None
) -> tuple[Graph, Arrays, bool]:
    """The graph, its arrays, and whether those are random stand-ins. Nothing is downloaded."""
    opened = open_model(model, weights, size, download=False)
    if opened.files.weights is None and model is None and weights is None:
        return opened.graph, seeded_weights(opened.graph).arrays, True
    if opened.files.weights is None and model in KNOWN:
        raise DarkpyError(f"{model} is not on disk; get it with `darkpy models {model}`")
    return opened.graph, opened.read(names).weights.arrays, False


def _ms(seconds: float | None) -> str:
    return "" if seconds is None else f"{1000 * seconds:.2f}"


def _gap(difference: float | None) -> str:
    return "" if difference is None else f"{difference:.0e}" if difference else "0"


def _layer_table(result: Comparison) -> str:
    layers = result.layers
    columns = [
        ["layer", *(f"{n.number:>3} {n.kind.replace('convolutional', 'conv')}" for n in layers), "sum"],
        ["output", *(str(layer.shape) for layer in layers), ""],
    ]
    for precision in dict.fromkeys(run.precision for run in result.runs):
        runs = [run for run in result.runs if run.precision == precision]
        for run in runs:
            columns += _time_columns(run, layers)
        if others := [run for run in runs if run is not result.runs[0]]:
            gaps = ([run.differences[n] for run in others if n in run.differences] for n in layers)
            columns.append(["diff", *(_gap(max(each, default=None)) for each in gaps), ""])
    header, *rows = zip(*columns, strict=True)
    title = "Milliseconds by layer; each path's time is followed by its parts.\n"
    if any(run.peak_gflops for run in result.runs):
        title += "A kernel that chains several layers is charged to the heaviest, and the others are blank.\n"
    return title + table(header, rows)


def _time_columns(run: Run, layers: list[Layer]) -> list[list[str]]:
    def column(title: str, times: list[float | None]) -> list[str]:
        return [title, *map(_ms, times), _ms(sum(filter(None, times)))]

    steps = [run.steps.get(layer, {}) for layer in layers]
    total = column(run.name, [sum(each.values()) if each else None for each in steps])
    if not run.peak_gflops:
        return [total, *(column(title, [each.get(step) for each in steps]) for step, title in STEPS.items())]
    numbers = {kernel.name: f"#{i}" for i, kernel in enumerate(run.kernels(), 1)}  # whole names would not fit
    return [total, ["kernel", *(" ".join(numbers[name] for name in each) for each in steps), ""]]


def _kernel_table(run: Run, peak: float) -> str:
    rows = []
    for i, kernel in enumerate(run.kernels(), 1):
        direct, real = (flops / (1e9 * kernel.seconds or 1) for flops in (kernel.flops, kernel.multiplied))
        rates = [f"{direct:.0f}", f"{real / peak:.0%}"] if kernel.flops else ["", ""]
        rows.append([f"#{i}", _ms(kernel.seconds), *rates, kernel.name])
    title = (
        f"Kernels of {run.path} in {run.precision}; + joins a chain. The float32 peak is {peak:.0f} GFLOPS.\n"
    )
    return title + table(["kernel", "ms", "GFLOPS as direct", "of peak", "name"], rows)


def _totals(result: Comparison) -> str:
    first = result.runs[0]
    header = ["path", "precision", "ms", "speed-up", "peak memory", "difference", "tolerance"]
    header += ["mean drift", "largest", "detections"]
    rows = [
        [
            run.path,
            run.precision,
            _ms(run.seconds),
            f"{first.seconds / run.seconds:.2f}x",
            f"{run.peak_bytes / 1e6:.1f} MB",
            "-" if run is first else _gap(run.difference),
            "-" if run is first else _gap(run.tolerance),
            *(["-"] * 2 if run is first or not run.drift else (f"{change:.4f}" for change in run.drift)),
            "-" if run.detections is None else run.detections,
        ]
        for run in result.runs
    ]
    lines = [table(header, rows)]
    if len(rows) > 1:
        close = all(run.difference <= run.tolerance for run in result.runs)
        lines.append(f"\nThe outputs {'agree' if close else 'DISAGREE'}.")
        if result.threshold is not None:
            same = all(run.same_detections for run in result.runs)
            lines.append(f"The detections above {result.threshold:.3g} {'agree' if same else 'DISAGREE'}.")
    return "\n".join(lines)


def _record(result: Comparison) -> dict[str, Any]:
    def finite(difference: float | None) -> float | str | None:  # JSON has no infinity
        return "inf" if difference == math.inf else difference

    def of_layer(run: Run, layer: Layer) -> dict[str, Any]:
        steps = run.steps.get(layer, {})
        return {
            "layer": layer.number,
            "kind": layer.kind,
            "seconds": sum(steps.values()),
            "steps": steps,
            "difference": finite(run.differences.get(layer)),
        }

    paths = [
        {
            "path": run.path,
            "precision": run.precision,
            "threads": run.threads,
            "seconds": run.seconds,
            "speedup": result.runs[0].seconds / run.seconds,
            "peak_bytes": run.peak_bytes,
            "difference": finite(run.difference),
            "tolerance": run.tolerance,
            "drift": run.drift and dict(zip(("mean", "largest"), run.drift, strict=True)),
            "detections": run.detections,
            "same_detections": run.same_detections,
            "peak_gflops": run.peak_gflops,
            "kernels": [vars(kernel) for kernel in run.kernels()] if run.peak_gflops else [],
            "layers": [of_layer(run, layer) for layer in result.layers],
        }
        for run in result.runs
    ]
    return {"agree": result.agrees, "tolerance": TOLERANCE, "threshold": result.threshold, "paths": paths}
