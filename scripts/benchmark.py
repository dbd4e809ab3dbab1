"""Time darkpy's forward pass beside other CPU engines: same weights, float32, batch 1, same threads.

    pip install ".[onnx,eval]" openvino "opencv-python-headless<5"
    python scripts/benchmark.py [MODEL...] [--chart docs/speed.png]

A model is a known name or a cfg. Where its weights are not on disk, seeded ones are used.
"""

import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import click
import cv2
import numpy as np
import onnxruntime
import openvino

import darkpy
from darkpy.compare.agreement import TOLERANCE, difference, seeded_input
from darkpy.convert import convert_model
from darkpy.formats.build import build_graph
from darkpy.formats.cfg import Cfg
from darkpy.formats.weights import seeded_weights, write_weights
from darkpy.graph import Array
from darkpy.loading.locate import locate

Pass = Callable[[], list[Array]]
Times = dict[str, float]  # milliseconds, by engine


def model_files(model: str, folder: Path) -> tuple[Path, Path]:
    cfg, weights, _ = locate(model, download=False)
    if weights is None:
        graph, weights = build_graph(Cfg.read(cfg)), folder / "seeded.weights"
        with weights.open("wb") as stream:
            write_weights(stream, graph, seeded_weights(graph))
    return cfg, weights


def engines(cfg: Path, weights: Path, threads: int, folder: Path) -> dict[str, Pass]:
    """One pass of each engine, from the input tensor to the tensors that enter the heads."""
    net = darkpy.load(cfg, weights, threads=threads)
    batch = seeded_input(net.graph)[None]
    exported = convert_model(weights, folder / "raw.onnx", cfg=cfg, raw=True).files[0]

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(exported, options, providers=["CPUExecutionProvider"])

    core = openvino.Core()
    fixed = core.read_model(exported)
    fixed.reshape(list(batch.shape))
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "ENABLE_CPU_PINNING": False,
    }
    request = core.compile_model(fixed, "CPU", settings).create_infer_request()

    cv2.setNumThreads(threads)
    opencv = cv2.dnn.readNetFromDarknet(str(cfg), str(weights))

    def opencv_pass() -> list[Array]:
        opencv.setInput(batch)
        return list(opencv.forward([f"conv_{layer.number}" for layer in net.graph.outputs]))

    passes: dict[str, Pass] = {
        "ONNX Runtime": lambda: session.run(None, {"images": batch}),
        "OpenVINO": lambda: list(request.infer([batch], share_inputs=True, share_outputs=True).values()),
        "OpenCV 4": opencv_pass,
        "darkpy": lambda: net.forward(batch[0]),
    }
    if difference([output[0] for output in passes["ONNX Runtime"]()], passes["darkpy"]()) > TOLERANCE:
        raise click.ClickException(f"{cfg}: darkpy and ONNX Runtime disagree")
    return passes


def medians(passes: dict[str, Pass], rounds: int) -> Times:
    """Engines take short turns, so that a change in the machine's speed touches all alike."""
    samples: dict[str, list[float]] = {name: [] for name in passes}
    for _ in range(rounds):
        for name, run in passes.items():
            time.sleep(0.2)  # for the last engine's threads to stop spinning
            run()
            end = time.perf_counter() + 0.3
            while (start := time.perf_counter()) < end:
                run()
                samples[name].append(1e3 * (time.perf_counter() - start))
    return {name: statistics.median(times) for name, times in samples.items()}


def fastest_peer(times: Times) -> float:
    return min(ms for name, ms in times.items() if name != "darkpy")


def chart(results: dict[str, Times], file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((8, 3.2), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(results))
    colours = "#9aa5b1", "#616e7c", "#cbd2d9", "#e8590c"
    for i, (name, colour) in enumerate(zip(next(iter(results.values())), colours, strict=True)):
        speeds = [fastest_peer(times) / times[name] for times in results.values()]
        bars = axes.bar(places + 0.2 * (i - 1.5), speeds, 0.2, label=name, color=colour)
    axes.bar_label(bars, fmt="%.2fx")
    axes.set_xticks(places, list(results))
    axes.set_ylabel("speed, fastest peer = 1")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(file, dpi=110)


@click.command(help=__doc__)
@click.argument("models", nargs=-1)
@click.option("--threads", default=2, show_default=True)
@click.option("--rounds", default=5, show_default=True)
@click.option("--chart", "picture", type=click.Path(dir_okay=False, path_type=Path))
def main(models: tuple[str, ...], threads: int, rounds: int, picture: Path | None) -> None:
    results: dict[str, Times] = {}
    for model in models or ("yolov4-tiny", "yolov3-tiny"):
        with tempfile.TemporaryDirectory() as folder:
            cfg, weights = model_files(model, Path(folder))
            results[cfg.stem] = times = medians(engines(cfg, weights, threads, Path(folder)), rounds)
        if len(results) == 1:
            print(f"| Model | {' | '.join(times)} | Speed-up |\n|---|{'--:|' * (len(times) + 1)}")
        cells = " | ".join(f"{ms:.2f}" for ms in times.values())
        print(f"| {cfg.stem} | {cells} | {fastest_peer(times) / times['darkpy']:.2f}x |", flush=True)
    mean = statistics.geometric_mean(fastest_peer(times) / times["darkpy"] for times in results.values())
    print(f"\nGeometric mean against the fastest peer: {mean:.2f}x")
    if picture:
        chart(results, picture)


if __name__ == "__main__":
    main()
