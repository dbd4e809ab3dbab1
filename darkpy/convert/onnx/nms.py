"""Non-maximum suppression as ONNX nodes.

ONNX's own NonMaxSuppression knows only plain IoU, and most cfgs since YOLOv4 ask for DIoU. So the graph
compares the best candidates pair by pair. That also gives it fixed shapes, which GPU runtimes like.
"""

from typing import NamedTuple

import numpy as np
from onnx import GraphProto, TensorProto, helper, numpy_helper

from darkpy.convert.onnx.tensor import Tensor, Writer
from darkpy.graph import Array, Graph
from darkpy.vision.nms import suppress

CANDIDATES = 1000  # the best pairs of a box and a class. A worse one could not have suppressed any of these
THRESHOLD = "threshold"  # the name of its constant in the graph


class Suppression(NamedTuple):
    threshold: float
    iou: float


def write_nms(boxes: Tensor, scores: Tensor, graph: Graph, settings: Suppression) -> Tensor:
    """(N, 6) rows of x1, y1, x2, y2, confidence and class: the detections, best first, and then zeros."""
    writer, flat = boxes.writer, scores.reshape(-1, 1)
    count, classes = min(CANDIDATES, flat.shape[0]), writer.constant(graph.classes, np.int64)
    confidence, index = _largest(flat, count)
    xyxy = _rows(boxes, writer.node("Div", index.shape, index, classes))
    class_id = writer.node("Mod", index.shape, index, classes).apply("Cast", to=TensorProto.FLOAT)
    writer.graph.initializer.append(
        numpy_helper.from_array(np.array(settings.threshold, np.float32), THRESHOLD)
    )
    passed = _test("Greater", confidence, THRESHOLD)

    # beats[i, j] is 1 if candidate i, should it survive, suppresses candidate j.
    rank = writer.node("CumSum", passed.shape, passed, writer.constant(1, np.int64))
    overlap = _overlap(xyxy / _extent(graph), graph.heads[-1].nms_exponent)
    beats = _test("Greater", overlap, settings.iou) * _test("Equal", class_id, class_id.transpose(1, 0))
    beats *= _test("Less", rank, rank.transpose(1, 0))
    alive = _survivors(beats, passed.transpose(1, 0)).transpose(1, 0)

    inside = writer.minimum(writer.maximum(xyxy, 0), _extent(graph))
    rows = writer.concatenate([inside, confidence, class_id], 1) * alive
    return _rows(rows, _largest(confidence * alive, count)[1])


def detections(boxes: Array, scores: Array, graph: Graph, settings: Suppression) -> Array:
    """What `write_nms` should give for one picture, by the suppression that `detect` uses."""
    best = np.argsort(-scores.ravel(), kind="stable")[:CANDIDATES]
    slots, classes = np.divmod(best[scores.ravel()[best] > np.float32(settings.threshold)], graph.classes)
    xyxy, confidence = boxes[slots], scores[slots, classes]
    kept = np.sort(
        suppress(xyxy / _extent(graph), confidence, classes, settings.iou, graph.heads[-1].nms_exponent)
    )
    rows = np.zeros((len(best), 6), np.float32)
    rows[: len(kept)] = np.column_stack([xyxy.clip(0, _extent(graph)), confidence, classes])[kept]
    return rows


def _extent(graph: Graph) -> Array:
    return np.array([graph.input.width, graph.input.height] * 2, np.float32)


def _test(comparison: str, a: Tensor, b: object) -> Tensor:
    """1 where the comparison holds, and 0 elsewhere."""
    return a.apply(comparison, b).apply("Cast", to=TensorProto.FLOAT)


def _largest(column: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The (count, 1) largest values of an (N, 1) column, in order, and their indices."""
    writer = column.writer
    values = writer.node("TopK", (count, 1), column, writer.constant([count], np.int64), axis=1)
    writer.graph.node[-1].output.append(indices := f"{values.name}/indices")
    return values, Tensor(writer, indices, values.shape)


def _rows(table: Tensor, index: Tensor) -> Tensor:
    """The rows of a table that an (N, 1) index names. Each picture of the batch has its own index."""
    writer, shape = table.writer, (index.shape[0], table.shape[1])
    for_each_column = writer.node("Add", shape, index, writer.constant([0] * shape[1], np.int64))
    return writer.node("GatherElements", shape, table, for_each_column, axis=1)


def _overlap(xyxy: Tensor, exponent: float | None) -> Tensor:
    """`vision.nms.overlap` of every pair of (N, 4) boxes, as (N, N)."""
    writer, planes = xyxy.writer, xyxy.transpose(1, 0)
    a, b = planes.reshape(4, -1, 1), planes.reshape(4, 1, -1)
    shared = (writer.minimum(a[2:], b[2:]) - writer.maximum(a[:2], b[:2])).apply("Relu")
    common, area_a, area_b = (sides[:1] * sides[1:] for sides in (shared, a[2:] - a[:2], b[2:] - b[:2]))
    iou = common / (area_a + area_b - common)
    if exponent is not None:
        apart = (a[:2] + a[2:] - b[:2] - b[2:]) / 2
        hull = writer.maximum(a[2:], b[2:]) - writer.minimum(a[:2], b[:2])
        iou -= ((apart * apart).sum(0) / (hull * hull).sum(0)).apply("Pow", exponent)
    return iou.reshape(iou.shape[1:])


def _survivors(beats: Tensor, passed: Tensor) -> Tensor:
    """(1, N): 1 for each candidate that passed and that no survivor beats.

    Each round assumes that the last round's survivors are the true ones. After n rounds that holds for the
    n best at least, so the rounds end at greedy NMS's answer, usually after a few.
    """
    writer, body = beats.writer, Writer(GraphProto(name="round"))
    body.scope = f"{writer.scope}/round"
    before = Tensor(body, "before", passed.shape)
    after = (1 - body.node("MatMul", passed.shape, before, beats)).apply("Relu") * passed
    changes = body.node("ReduceMax", (), (after - before).apply("Abs"), keepdims=0)  # in the whole batch
    again = changes.apply("Cast", to=TensorProto.BOOL)

    port = helper.make_tensor_value_info
    row: list[str | int] = ["batch", *passed.shape]
    body.graph.input.extend(
        [
            port("number", TensorProto.INT64, []),
            port("go", TensorProto.BOOL, []),
            port(before.name, TensorProto.FLOAT, row),
        ]
    )
    body.graph.output.extend(
        [port(again.name, TensorProto.BOOL, []), port(after.name, TensorProto.FLOAT, row)]
    )
    most, start = writer.constant(passed.shape[1], np.int64), writer.constant(True, np.bool_)
    return writer.node("Loop", passed.shape, most, start, passed, body=body.graph)
