"""Other CPU engines in each of their modes, set up to run a darkpy model, for benchmark.py.

Each runs from the input tensor to the tensors that enter the heads, with batch norm folded.
"""

import contextlib
import io
import logging
import os
import struct
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from darkpy.convert import convert_model
from darkpy.graph import Array, Arrays, Conv, Graph, Layer, Pool, Route, Shortcut, Upsample
from darkpy.graph.folding import folded
from darkpy.loading import read_model

os.environ["NNCF_CI"] = "1"  # which turns its telemetry off

Pass = Callable[[Array], list[Array]]  # takes (C, H, W)
REFERENCE, CALIBRATED = "OpenVINO float32", "OpenVINO int8"
FLOAT32 = ("ONNX Runtime", "OpenCV 4", "ncnn float32", REFERENCE)
UNCALIBRATED = (*FLOAT32, "ncnn bfloat16", "OpenVINO default")


def peers(cfg: Path, weights: Path, threads: int, calibration: list[Array], folder: Path) -> dict[str, Pass]:
    model = read_model(cfg, weights)
    exported = convert_model(weights, folder / "raw.onnx", cfg=cfg, raw=True).files[0]
    write_ncnn(model.graph, model.weights.arrays, folder)
    return {
        "ONNX Runtime": onnx_runtime(exported, threads),
        "OpenCV 4": opencv(cfg, weights, model.graph, threads),
        "ncnn float32": ncnn_pass(folder, model.graph, threads, bfloat16=False),
        "ncnn bfloat16": ncnn_pass(folder, model.graph, threads, bfloat16=True),
        **openvino_modes(exported, threads, calibration),
    }


def onnx_runtime(file: Path, threads: int) -> Pass:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    return lambda x: session.run(None, {"images": x[None]})


def opencv(cfg: Path, weights: Path, graph: Graph, threads: int) -> Pass:
    import cv2

    cv2.setNumThreads(threads)
    net = cv2.dnn.readNetFromDarknet(str(cfg), str(weights))

    names = list(net.getLayerNames())  # OpenCV starts each head by permuting the tensor that enters it
    outputs = [names[names.index(f"permute_{head.number}") - 1] for head in graph.heads]

    def run(x: Array) -> list[Array]:
        net.setInput(x[None])
        return list(net.forward(outputs))

    return run


def openvino_modes(file: Path, threads: int, calibration: list[Array]) -> dict[str, Pass]:
    import nncf
    import openvino

    core, batches = openvino.Core(), [x[None] for x in calibration]

    def read() -> Any:
        model = core.read_model(file)
        model.reshape(list(batches[0].shape))
        return model

    def compiled(model: Any, **settings: str) -> Pass:
        usual = {"INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": False}
        if "ONEDNN_MAX_CPU_ISA" in os.environ:  # or OpenVINO would choose bfloat16, and find no kernel
            usual["INFERENCE_PRECISION_HINT"] = "f32"
        request = core.compile_model(model, "CPU", usual | settings).create_infer_request()
        return lambda x: list(request.infer([x[None]], share_inputs=True, share_outputs=True).values())

    nncf.set_log_level(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        mixed = nncf.QuantizationPreset.MIXED
        rounded = nncf.quantize(read(), nncf.Dataset(batches), subset_size=len(batches), preset=mixed)
    return {
        REFERENCE: compiled(read(), INFERENCE_PRECISION_HINT="f32"),
        "OpenVINO default": compiled(read()),  # bfloat16, where the processor has it
        CALIBRATED: compiled(rounded),
    }


def ncnn_pass(folder: Path, graph: Graph, threads: int, bfloat16: bool) -> Pass:
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads, net.opt.use_bf16_storage = threads, bfloat16
    net.opt.use_vulkan_compute = net.opt.use_fp16_storage = net.opt.use_fp16_packed = False
    net.load_param(str(folder / "ncnn.param"))
    net.load_model(str(folder / "ncnn.bin"))

    def run(x: Array) -> list[Array]:
        with net.create_extractor() as extractor:
            extractor.input("t-1", ncnn.Mat(x).clone())
            return [np.array(extractor.extract(f"t{layer.number}")[1]) for layer in graph.outputs]

    return run


def write_ncnn(graph: Graph, arrays: Arrays, folder: Path) -> None:
    """ncnn reads neither Darknet's files nor ONNX. In its format, each reader needs its own tensor."""
    layers = graph.needed_for(graph.outputs)
    readers = Counter(source for layer in layers for source in layer.inputs)
    lines: list[tuple[str, list[str], list[str], str]] = []
    copies: dict[Layer, list[str]] = {}
    with (folder / "ncnn.bin").open("wb") as file:
        for layer in layers:
            kind, settings = ncnn_layer(layer) if layer.inputs else ("Input", "")
            name, inputs = f"t{layer.number}", [copies[source].pop() for source in layer.inputs]
            lines.append((kind, inputs, [name], settings))
            copies[layer] = [f"{name}_{i}" for i in range(readers[layer])] if readers[layer] > 1 else [name]
            if readers[layer] > 1:
                lines.append(("Split", [name], [*copies[layer]], ""))
            if isinstance(layer, Conv):
                file.write(struct.pack("i", 0) + b"".join(array.tobytes() for array in folded(layer, arrays)))
    text = [f"7767517\n{len(lines)} {sum(len(outputs) for _, _, outputs, _ in lines)}"]
    for i, (kind, inputs, outputs, settings) in enumerate(lines):
        text.append(" ".join([kind, f"n{i} {len(inputs)} {len(outputs)}", *inputs, *outputs, settings]))
    (folder / "ncnn.param").write_text("\n".join(text) + "\n")


NCNN_ACTIVATIONS = {
    "linear": "",
    "relu": "9=1",
    "leaky": "9=2 -23310=1,0.1",
    "logistic": "9=4",
    "mish": "9=5",
}


def ncnn_layer(layer: Layer) -> tuple[str, str]:
    """The kind and the numbered settings, for the layers of YOLOv3, v4 and v7."""
    if isinstance(layer, Conv) and layer.activation in NCNN_ACTIVATIONS:
        size, stride, padding = layer.window.size[0], layer.window.stride[0], layer.window.padding[0]
        shape = f"0={layer.filters} 1={size} 3={stride} 4={padding} 5=1 6={np.prod(layer.kernel)}"
        return "Convolution" + "DepthWise" * (
            layer.groups > 1
        ), f"{shape} 7={layer.groups} {NCNN_ACTIVATIONS[layer.activation]}"
    if isinstance(layer, Pool) and not layer.mean:
        size, stride = layer.window.size[0], layer.window.stride[0]
        before, after = (0, 0) if size == stride else layer.window.padding[:2]
        return "Pooling", f"0=0 1={size} 2={stride} 3={before} 13={before} 14={after} 15={after} 5=1"
    if isinstance(layer, Upsample):
        return "Interp", f"0=1 1={layer.stride}.0 2={layer.stride}.0"
    if isinstance(layer, Shortcut) and layer.activation == "linear":
        return "BinaryOp", "0=0"
    if isinstance(layer, Route) and layer.groups > 1:
        return "Crop", f"-23309=1,{layer.slices[0].start} -23310=1,{layer.slices[0].stop} -23311=1,0"
    if type(layer) in (Layer, Route) and layer.activation == "linear":
        return ("Concat", "0=0") if len(layer.inputs) > 1 else ("Noop", "")
    raise NotImplementedError(f"this benchmark cannot write {layer} for ncnn")
