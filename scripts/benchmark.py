"""Time each of darkpy's precisions beside other CPU engines, and measure what each mode costs in accuracy.

\b
    pip install ".[onnx,eval]" openvino nncf "opencv-python-headless<5"
    pip install --no-deps ncnn && pip uninstall -y openvino-telemetry
    python scripts/benchmark.py [MODEL...] [--photos DIR] [--chart docs/speed.png]

A model is a known name or a cfg. Where its weights are not on disk, seeded ones are used. It prints the
tables of docs/speed.md.
"""

import os
import statistics
import tempfile
import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from peers import CALIBRATED, FLOAT32, REFERENCE, UNCALIBRATED, Pass, peers
from whole_jobs import job_table

import darkpy
from darkpy.compare.agreement import TOLERANCE, score_changes
from darkpy.compare.comparison import network_input
from darkpy.formats.weights import seeded_weights, write_weights
from darkpy.graph import Array, Graph
from darkpy.loading.reading import open_model
from darkpy.paths.engine import PRECISIONS
from darkpy.paths.fused import engine
from darkpy.paths.fused.target import describe

# Each precision races the peers that ask no more of their users than it does.
RIVALS = {"float32": FLOAT32, "int16": UNCALIBRATED, "int8": (*UNCALIBRATED, CALIBRATED)}


class Result(NamedTuple):
    ms: float
    rms: float  # the worst head's error over its standard deviation, against the reference
    drift: float | None  # the mean change of the scores above 0.25; for trained weights only


Results = dict[str, Result]  # by engine, or for darkpy by precision


def model_files(model: str, folder: Path) -> tuple[Path, Path, bool]:
    """The cfg, the weights, and whether those are trained."""
    opened = open_model(model, None, download=False)
    cfg, weights, _ = opened.files
    if weights:
        return cfg, weights, True
    with (folder / "seeded.weights").open("wb") as stream:
        write_weights(stream, opened.graph, seeded_weights(opened.graph))
    return cfg, folder / "seeded.weights", False


def race(cfg: Path, weights: Path, trained: bool, photos: list[Path], threads: int, rounds: int) -> Results:
    """The calibrated peer sees every other photo, and errors are measured on the rest."""
    nets = {each: darkpy.load(cfg, weights, threads=threads, precision=each) for each in PRECISIONS}
    graph = nets["float32"].graph
    inputs = [network_input(graph, photo) for photo in photos[: None if trained else 4] or [None, None]]
    with tempfile.TemporaryDirectory() as folder:
        passes = peers(cfg, weights, threads, inputs[1::2], Path(folder))
    passes |= {precision: net.forward for precision, net in nets.items()}
    truths = [(x, outputs(graph, passes[REFERENCE], x)) for x in inputs[::2]]
    found = {name: errors(graph, run, truths, trained) for name, run in passes.items()}
    if wrong := [name for name in (*FLOAT32, "float32") if found[name][0] > 10 * TOLERANCE]:
        raise click.ClickException(f"{cfg}: {' and '.join(wrong)} must agree with {REFERENCE}, and do not")
    return {name: Result(ms, *found[name]) for name, ms in medians(passes, inputs[0], rounds).items()}


def outputs(graph: Graph, run: Pass, x: Array) -> list[Array]:
    return [each.reshape(layer.shape).copy() for each, layer in zip(run(x), graph.outputs, strict=True)]


def errors(
    graph: Graph, run: Pass, truths: list[tuple[Array, list[Array]]], trained: bool
) -> tuple[float, float | None]:
    rms, changes = [], []
    for x, truth in truths:
        got = outputs(graph, run, x)
        rms.append(
            max(float(np.sqrt(np.mean((a - b) ** 2) / b.var())) for a, b in zip(got, truth, strict=True))
        )
        changes += score_changes(graph, truth, got, 0.25).tolist() if trained and graph.heads else []
    return statistics.mean(rms), statistics.mean(changes) if changes else None


def medians(passes: dict[str, Pass], x: Array, rounds: int) -> dict[str, float]:
    """In milliseconds. Engines take short turns, so that the machine's drift touches all alike."""
    samples: dict[str, list[float]] = {name: [] for name in passes}
    for _ in range(rounds):
        for name, run in passes.items():
            time.sleep(0.2)  # for the last engine's threads to stop spinning
            run(x)
            end = time.perf_counter() + 0.3
            while (start := time.perf_counter()) < end:
                run(x)
                samples[name].append(1e3 * (time.perf_counter() - start))
    return {name: statistics.median(times) for name, times in samples.items()}


def speed_up(results: Results, precision: str) -> float:
    return min(results[peer].ms for peer in RIVALS[precision]) / results[precision].ms


def title(name: str) -> str:
    return f"darkpy {name}" if name in PRECISIONS else name


def print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    print("\n".join([lines[0], "|---|" + "--:|" * (len(header) - 1), *lines[1:]]), end="\n\n", flush=True)


def print_race(races: dict[str, Results]) -> None:
    def error(result: Result) -> str:
        return f"{result.rms:.2g}" + (f" / {result.drift:.2g}" if result.drift else "")

    ratios = {precision: [speed_up(results, precision) for results in races.values()] for precision in RIVALS}
    rows = (
        [p, *(f"{r:.2f}x" for r in (*each, statistics.geometric_mean(each)))] for p, each in ratios.items()
    )
    print_table(["Speed-up", *races, "Mean"], rows)
    names = list(next(iter(races.values())))
    print_table(
        ["ms", *races], ([title(n), *(f"{each[n].ms:.1f}" for each in races.values())] for n in names)
    )
    inexact = [name for name in names if name not in (*FLOAT32, "float32")]
    print_table(
        ["rms / drift", *races], ([title(n), *(error(r[n]) for r in races.values())] for n in inexact)
    )


def chart(races: dict[str, Results], file: Path) -> None:
    """Speed against error, a panel for each model."""
    from matplotlib.figure import Figure

    rows = -(-len(races) // 3)
    figure = Figure((9, 0.7 + 2.5 * rows), layout="constrained")
    panels = figure.subplots(rows, min(3, len(races)), sharex=True, sharey=True, squeeze=False).ravel()
    for axes, (model, results) in zip(panels, races.items(), strict=False):
        best = min(results[peer].ms for peer in FLOAT32)
        points = {name: (max(each.rms, 1e-6), best / each.ms) for name, each in results.items()}
        for marker, name in zip("<>sDo^P", RIVALS["int8"], strict=True):
            axes.plot(*points[name], marker, color="#52606d", markerfacecolor="none", label=name)
        axes.plot(
            *zip(*(points[each] for each in PRECISIONS), strict=True), "o-", color="#e8590c", label="darkpy"
        )
        for each in PRECISIONS:
            axes.annotate(
                each, points[each], (0, 6), textcoords="offset points", ha="center", color="#e8590c"
            )
        axes.set(title=model, xscale="log", xlim=(1e-7, 1))
        axes.margins(y=0.15)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylim(bottom=0)
    figure.supxlabel("error of the heads' tensors (rms, at least 1e-6)", fontsize=10)
    figure.supylabel("speed (fastest float32 peer = 1)", fontsize=10)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(file, dpi=100)


def hold_to_avx2() -> None:
    """Make darkpy and OpenVINO ignore wider instructions. The other peers cannot, and do not count."""
    os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
    narrow = describe(engine.host().triple, "haswell", "+avx2,+fma,+ssse3")
    engine.host = lambda: narrow
    for precision, names in RIVALS.items():
        RIVALS[precision] = tuple(name for name in names if name.startswith("OpenVINO"))


existing = partial(click.Path, exists=True, path_type=Path)


@click.command(help=__doc__)
@click.argument("models", nargs=-1)
@click.option("--photos", "folder", type=existing(file_okay=False), help="JPEGs.  [default: seeded noise]")
@click.option("--threads", default=2, show_default=True)
@click.option("--rounds", default=5, show_default=True)
@click.option("--avx2", is_flag=True, help="Race OpenVINO as on a processor without AVX-512 or VNNI.")
@click.option("--chart", "picture", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--jobs", "instances", type=existing(), help="Time whole jobs instead. The photos' COCO labels."
)
def main(
    models: tuple[str, ...],
    folder: Path | None,
    threads: int,
    rounds: int,
    avx2: bool,
    picture: Path | None,
    instances: Path | None,
) -> None:
    photos, races = sorted(folder.glob("*.jpg")) if folder else [], {}
    if (folder or instances) and len(photos) < 2:
        raise click.UsageError("this needs --photos with two JPEGs or more")
    if avx2:
        if picture or instances:
            raise click.UsageError("--avx2 is for the tables of passes alone")
        hold_to_avx2()
    for model in models or ("yolov4-tiny", "yolov3-tiny"):
        with tempfile.TemporaryDirectory() as scratch:
            cfg, weights, trained = model_files(model, Path(scratch))
            if instances:
                print_table(*job_table(model, cfg, weights, trained, photos, instances, Path(scratch)))
            else:
                races[cfg.stem] = race(cfg, weights, trained, photos, threads, rounds)
    if races:
        print_race(races)
    if races and picture:
        chart(races, picture)


if __name__ == "__main__":
    main()
