"""What the sections that decode to boxes mean."""

from collections.abc import Callable

from darkpy import graph
from darkpy.formats.cfg import Section
from darkpy.formats.graph_builder import GraphBuilder
from darkpy.formats.text import counted


def anchors(s: Section, wanted: list[int]) -> tuple[tuple[float, float], ...]:
    values = s.reals("anchors")
    if not values:
        return ((0.5, 0.5),) * len(wanted)
    pairs = list(zip(values[::2], values[1::2], strict=False))
    if min(wanted) < 0 or max(wanted) >= len(pairs):
        key = "mask" if "mask" in s.options else "num"
        raise s.error(
            key, f"asks for more than the {len(pairs)} anchor pairs that are listed, counted from 0"
        )
    return tuple(pairs[i] for i in wanted)


def require_input(builder: GraphBuilder, slots: int, entries: int, classes: int) -> None:
    """Check that the layer before a head gives `entries` values, then the classes, for each anchor."""
    needed, given = slots * (entries + classes), builder.previous.shape.channels
    if given != needed:
        formula = f"({counted(classes, 'class')} + {entries}) x {counted(slots, 'anchor')}"
        feeder = builder.sections[builder.previous.number + 1]
        problem = (
            f"gives {given} channels, but the [{builder.section.kind}] on line {builder.section.line} needs"
        )
        raise feeder.error("filters", f"{problem} filters={needed}, which is {formula}")


def nms_exponent(s: Section) -> float | None:
    kinds = {"default": None, "cornersnms": None, "greedynms": 0.6, "diounms": s.real("beta_nms", 0.6)}
    return kinds[s.word("nms_kind", "default", kinds)]


def yolo(builder: GraphBuilder) -> None:
    s, gaussian = builder.section, builder.section.kind == "gaussian_yolo"
    classes, count, mask = s.integer("classes", 20), s.integer("num", 1), s.integers("mask")
    require_input(builder, len(mask) or count, 9 if gaussian else 5, classes)
    common = {
        "classes": classes,
        "anchors": anchors(s, mask or list(range(count))),
        "scale_xy": s.real("scale_x_y", 1.0),
        "nms_exponent": nms_exponent(s),
    }
    if gaussian:
        corners = {"center": 0, "left_top": 1, "right_bottom": -1}
        builder.add(graph.GaussianYolo, corner=corners[s.word("yolo_point", "center", corners)], **common)
    else:
        builder.add(graph.Yolo, new_coords=s.flag("new_coords"), **common)


def region(builder: GraphBuilder) -> None:
    s = builder.section
    classes, count, coords = s.integer("classes", 20), s.integer("num", 1), s.integer("coords", 4, least=4)
    require_input(builder, count, coords + 1, classes)
    builder.add(
        graph.Region,
        classes=classes,
        anchors=anchors(s, list(range(count))),
        coords=coords,
        softmax=s.flag("softmax"),
        background=s.flag("background"),
        classfix=s.integer("classfix", 0, least=None) == -1,
        tree=builder.tree(classes),
    )


def detection(builder: GraphBuilder) -> None:
    s = builder.section
    classes, side, boxes = s.integer("classes", 1), s.integer("side", 7), s.integer("num", 1)
    if s.integer("coords", 1) != 4:
        raise s.error("coords", "needs coords=4 to give boxes")
    needed, given = side * side * (classes + 5 * boxes), builder.previous.shape.size
    if given != needed:
        raise s.error("", f"needs {needed} inputs, which is side x side x (classes + 5 x num), not {given}")
    builder.add(
        graph.Detection,
        classes=classes,
        side=side,
        boxes=boxes,
        softmax=s.flag("softmax"),
        sqrt=s.flag("sqrt"),
    )


READERS: dict[str, Callable[[GraphBuilder], object]] = {
    "yolo": yolo,
    "gaussian_yolo": yolo,
    "region": region,
    "detection": detection,
}
