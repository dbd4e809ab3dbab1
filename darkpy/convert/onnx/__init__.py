"""A model as an ONNX file, and that file's answers in ONNX Runtime."""

import json
from pathlib import Path

import numpy as np

from darkpy.compare.agreement import difference, every_slot, seeded_input, threshold_for
from darkpy.errors import DarkpyError, needs
from darkpy.formats.archive import ModelData
from darkpy.graph import Array, Graph
from darkpy.system import usable_cpus
from darkpy.vision.nms import corners
from darkpy.vision.resize import method_for

with needs("onnx"):
    import onnxruntime
    from onnx import ModelProto, TensorProto, ValueInfoProto, helper

    from darkpy.convert.onnx.heads import write_head
    from darkpy.convert.onnx.layers import write_layer
    from darkpy.convert.onnx.nms import THRESHOLD, Suppression, detections, write_nms
    from darkpy.convert.onnx.tensor import Tensor, Writer

OPSET, IR_VERSION = 13, 7  # old enough for every runtime
INPUT = "images"
CHECKED = 200  # candidates on which suppression is checked


def write_onnx(file: Path, model: ModelData, raw: bool, nms: Suppression | None = None) -> None:
    graph, opsets = model.graph, [helper.make_opsetid("", OPSET)]
    proto = ModelProto(ir_version=IR_VERSION, opset_import=opsets, producer_name="darkpy")
    proto.graph.name = "darknet"
    helper.set_model_props(proto, _metadata(model, raw, nms))
    writer = Writer(proto.graph)
    tensors = {graph.layers[0]: Tensor(writer, INPUT, graph.input)}
    for layer in graph.needed_for(graph.outputs)[1:]:
        writer.scope = f"layers.{layer.number}"
        inputs = [tensors[source] for source in layer.inputs]
        tensors[layer] = write_layer(layer, inputs, model.weights.arrays)

    outputs = {f"output{i}": tensors[layer] for i, layer in enumerate(graph.outputs)}
    if graph.heads and not raw:
        writer.scope = "decode"
        heads = (write_head(head, tensors[head.inputs[0]], graph.input) for head in graph.heads)
        boxes, scores = map(writer.concatenate, zip(*heads, strict=True))
        outputs = {"boxes": boxes, "scores": scores}
        if nms:
            writer.scope = "nms"
            outputs["detections"] = write_nms(boxes, scores, graph, nms)
    proto.graph.input.append(_port(INPUT, graph.input))
    for name, tensor in outputs.items():
        proto.graph.node.append(helper.make_node("Identity", [tensor.name], [name]))
        # With NMS, `boxes` and `scores` are named only so that the check can look at them.
        ports = proto.graph.value_info if nms and name != "detections" else proto.graph.output
        ports.append(_port(name, tensor.shape))
    file.write_bytes(proto.SerializeToString())


def check_onnx(
    file: Path, graph: Graph, expected: list[Array], raw: bool, nms: Suppression | None = None
) -> float:
    """How far the file's outputs are from `expected`, which is darkpy's `forward` of the seeded input."""
    if raw or not graph.heads:
        return difference(expected, _run(file.read_bytes(), graph))
    gap = 0.0
    if nms:
        # Noise holds no objects, so the threshold is lowered. Both suppressions start from the file's own
        # boxes and scores, because a rounding error in those could change which of two survives.
        nms = nms._replace(threshold=threshold_for(graph, expected, CHECKED))
        found, boxes, scores = _run(_opened_up(file, nms.threshold), graph)
        gap = difference(list(detections(boxes, scores, graph, nms).T), list(found.T))
    else:
        boxes, scores = _run(file.read_bytes(), graph)
    return max(
        gap, difference(_comparable(graph, *decoded(graph, expected)), _comparable(graph, boxes, scores))
    )


def _opened_up(file: Path, threshold: float) -> bytes:
    """A graph with NMS, changed to have another threshold and to give its `boxes` and `scores` too."""
    proto = ModelProto.FromString(file.read_bytes())
    proto.graph.output.extend(proto.graph.value_info)
    constant = next(each for each in proto.graph.initializer if each.name == THRESHOLD)
    constant.raw_data = np.array(threshold, "<f4").tobytes()
    return bytes(proto.SerializeToString())


def _run(model: bytes, graph: Graph) -> list[Array]:
    """The outputs in ONNX Runtime for the seeded input."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = usable_cpus()
    # Optimising would copy every weight, to save nothing in a single run.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    onnxruntime.disable_telemetry_events()
    try:
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        return [output[0] for output in session.run(None, {INPUT: seeded_input(graph)[None]})]
    except Exception as error:  # ONNX Runtime's errors have no narrower base class
        raise DarkpyError(f"ONNX Runtime cannot run the result: {error!s:.300}") from error


def decoded(graph: Graph, tensors: list[Array]) -> tuple[Array, Array]:
    """The `boxes` and `scores` that darkpy's own decoding gives for one picture."""
    boxes, scores = map(np.concatenate, zip(*every_slot(graph, tensors), strict=True))
    return corners(boxes) * np.array(graph.input[:0:-1] * 2, np.float32), scores


def _comparable(graph: Graph, boxes: Array, scores: Array) -> list[Array]:
    """Boxes and scores in a form that suits `difference`, which divides by the largest value.

    Noise gives vast boxes, which would hide any error, so they are clipped. It also gives tiny scores, which
    would magnify rounding, so a score of 0.01 is added.
    """
    reach = 2 * max(graph.input[1:])
    return [boxes.clip(-reach, reach), np.append(scores, np.float32(0.01))]


def _port(name: str, shape: tuple[int, ...]) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", *shape])


def _metadata(model: ModelData, raw: bool, nms: Suppression | None) -> dict[str, str]:
    graph = model.graph
    about = {
        "names": json.dumps(model.names),
        "input": f"{'gray' if graph.input.channels == 1 else 'RGB'}, channels first, divided by 255",
        "resize": method_for(graph),
        "interpolation": "bilinear, corners aligned, no antialiasing; margins are 0.5",
    }
    if graph.heads:
        about["nms_exponent"] = json.dumps(graph.heads[-1].nms_exponent)
        if nms:
            about["detections"] = (
                "x1, y1, x2, y2 in the input's pixels, confidence, class; then rows of zeros"
            )
            about |= {key: json.dumps(value) for key, value in nms._asdict().items()}
        elif not raw:
            about["boxes"] = "x1, y1, x2, y2 in the input's pixels, before NMS and clipping"
    return about
