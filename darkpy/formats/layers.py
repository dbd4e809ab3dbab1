"""What each cfg section means: its keys, their defaults, and what its inputs must be like."""

from collections.abc import Callable

from darkpy import graph, limits
from darkpy.formats.graph_builder import GraphBuilder
from darkpy.graph import Layer, Shape, Window, padding


def conv_window(builder: GraphBuilder, stride: tuple[int, int]) -> Window:
    s = builder.section
    size = builder.pixels("size", 1)
    dilation = builder.pixels("dilation", 1) if size > 1 or not s.text("dilation") else 1
    amount = builder.pixels("padding", 0, least=0)
    amount = size // 2 if s.flag("pad") else amount  # `pad` is a flag, not an amount
    if s.text("paddings"):
        sides = s.integers("paddings")
        if len(sides) != 4 or min(sides) < 0:
            raise s.error("paddings", "must be top,bottom,left,right, none of them negative")
        limits.WINDOW.check(max(sides), f"{s.place('paddings')}: paddings")
        return Window((size, size), stride, (sides[0], sides[1], sides[2], sides[3]), dilation)
    if dilation > 1 and 2 * amount != size - 1:
        raise s.error("dilation", "needs an odd size with pad=1, or paddings=; Darknet misreads it otherwise")
    return Window((size, size), stride, (amount * dilation,) * 4, dilation)


def pad_mode(builder: GraphBuilder, window: Window) -> str:
    mode = builder.section.word("pad_mode", "constant", [mode.lower() for mode in padding.MODES]).upper()
    try:
        padding.check_amount(mode, max(window.padding[:2]), builder.previous.shape.height)
        padding.check_amount(mode, max(window.padding[2:]), builder.previous.shape.width)
    except ValueError as error:
        raise builder.section.error("pad_mode", f"cannot pad this much: {error}") from None
    return mode


def antialiased(builder: GraphBuilder, add: Callable[[tuple[int, int]], object]) -> None:
    """Add a layer at its stride or, if it is antialiased, at stride 1 with a blur at its stride after it."""
    stride, kind = builder.strides(), builder.section.integer("antialiasing", 0, least=0)
    add((1, 1) if kind else stride)
    if kind:
        taps, amount = ((0.5, 0.5), 0) if kind == 2 else ((0.25, 0.5, 0.25), 1)
        window = Window((len(taps), len(taps)), stride, (amount,) * 4)
        channels = builder.previous.shape.channels
        builder.add(graph.Blur, filters=channels, groups=channels, window=window, taps=taps)


def shared(builder: GraphBuilder, kernel: tuple[int, ...]) -> graph.Conv | None:
    """The convolution whose weights this one uses through `share_index`, if any."""
    if not builder.section.text("share_index"):
        return None
    owner = builder.referred("share_index")[0]
    while owner.inputs[0].number == owner.number:  # back to the first layer of that section
        owner = owner.inputs[0]
    if type(owner) is not graph.Conv or owner.kernel != kernel:
        raise builder.section.error("share_index", f"names {owner}, which has no weights of shape {kernel}")
    return owner.shares or owner


def convolutional(builder: GraphBuilder) -> None:
    s, channels = builder.section, builder.previous.shape.channels
    filters, groups = s.integer("filters", 1), s.integer("groups", 1)
    if channels % groups or filters % groups:
        raise s.error("groups", f"must divide both the {channels} input channels and the {filters} filters")

    def add(stride: tuple[int, int]) -> None:
        window = conv_window(builder, stride)
        builder.add_activated(
            graph.Conv,
            "logistic",
            filters=filters,
            groups=groups,
            window=window,
            batch_norm=s.flag("batch_normalize") | s.flag("cbn"),
            pad_mode=pad_mode(builder, window),
            pad_value=s.real("pad_value", 0.0),
            flipped=s.flag("flipped"),
            shares=shared(builder, (filters, channels // groups, *window.size)),
        )

    antialiased(builder, add)


def connected(builder: GraphBuilder) -> None:
    s, window = builder.section, Window(builder.previous.shape[1:])
    filters, batch_norm = s.integer("output", 1), s.flag("batch_normalize")
    builder.add_activated(graph.Connected, "logistic", filters=filters, window=window, batch_norm=batch_norm)


def local(builder: GraphBuilder) -> None:
    size, stride = builder.pixels("size", 1), builder.pixels("stride", 1)
    amount = builder.pixels("pad", 0, least=0)
    # Here Darknet pads by the value of `pad`, but sizes the output as if it were a flag. The two must agree.
    if amount and 2 * amount != size - 1:
        raise builder.section.error("pad", f"must be 0 or (size - 1) / 2 in [local], where size={size}")
    window = Window((size, size), (stride, stride), (amount,) * 4)
    builder.add_activated(
        graph.Local, "logistic", filters=builder.section.integer("filters", 1), window=window
    )


def pool(builder: GraphBuilder) -> None:
    s = builder.section
    size = builder.pixels("size", builder.pixels("stride", 1))
    total = builder.pixels("padding", size - 1, least=0)  # for both sides together
    window = Window((size, size), builder.strides(), (total // 2, total - total // 2) * 2)
    channels = s.integer("out_channels", 1)
    if s.kind == "maxpool" and s.flag("maxpool_depth"):
        if channels > builder.previous.shape.channels:
            raise s.error(
                "out_channels", f"is more than the {builder.previous.shape.channels} input channels"
            )
        builder.add(graph.ChannelPool, channels=channels)
    elif total > 2 * (size - 1):
        raise s.error("padding", f"leaves windows of size {size} with no cell to pool")
    elif s.kind == "maxpool":
        antialiased(builder, lambda stride: builder.add(graph.Pool, window=window._replace(stride=stride)))
    else:
        builder.add(graph.Pool, window=window, mean=True)


def route(builder: GraphBuilder) -> None:
    s, inputs = builder.section, builder.referred("layers")
    groups, group = s.integer("groups", 1), s.integer("group_id", 0, least=0)
    if group >= groups:
        raise s.error("group_id", f"must be less than groups={groups}")
    for layer in inputs:
        if layer.shape.channels % groups:
            raise s.error("groups", f"does not divide the {layer.shape.channels} channels of {layer}")
        if layer.shape[1:] != inputs[0].shape[1:]:
            raise builder.mismatch(
                "layers", f"joins maps of different sizes, {inputs[0].shape} and {layer.shape}"
            )
    builder.add(graph.Route, inputs=inputs, groups=groups, group=group)


def shortcut(builder: GraphBuilder) -> None:
    s, shape, others = builder.section, builder.previous.shape, builder.referred("from")
    for other in (layer.shape for layer in others):
        ratios = {(a // b, b // a) for a, b in zip(shape[1:], other[1:], strict=True)}
        if len({(max(down, 1), max(up, 1)) for down, up in ratios}) > 1:
            raise builder.mismatch(
                "from", f"adds maps whose sides are in different ratios, {shape} and {other}"
            )
    counts = {"none": 0, "per_feature": 1, "per_layer": 1, "per_channel": shape.channels}
    builder.add_activated(
        graph.Shortcut,
        "linear",
        inputs=(builder.previous, *others),
        alpha=s.real("alpha", 1.0),
        beta=s.real("beta", 1.0),
        weights_each=counts[s.word("weights_type", "none", counts)],
        normalization=s.word("weights_normalization", "none", ("none", "relu", "avg_relu", "softmax")),
    )


def product(builder: GraphBuilder) -> None:
    gate, scaled = builder.previous, builder.referred("from")[0]
    expected = channels, height, width = scaled.shape
    if builder.section.kind == "scale_channels":
        expected = Shape(1, height, width) if builder.section.flag("scale_wh") else Shape(channels, 1, 1)
    if gate.shape != expected:
        raise builder.mismatch("from", f"needs the layer before it to give {expected}, not {gate.shape}")
    builder.add_activated(graph.Product, "linear", inputs=(scaled, gate))


def upsample(builder: GraphBuilder) -> None:
    stride = builder.section.integer("stride", 2, least=None)
    if stride == 0:
        raise builder.section.error("stride", "must not be 0")
    builder.add(graph.Upsample, stride=stride, scale=builder.section.real("scale", 1.0))


def reorg(builder: GraphBuilder) -> None:
    s, (channels, height, width) = builder.section, builder.previous.shape
    stride, reverse = builder.pixels("stride", 1), s.flag("reverse")
    scrambled = (s.kind == "reorg") != reverse  # a reversed [reorg] undoes [reorg3d], and vice versa
    if (reverse or scrambled) and channels % stride**2:
        raise s.error("stride", f"needs a multiple of {stride**2} channels, not {channels}")
    if not reverse and (height % stride or width % stride):
        raise builder.mismatch("stride", f"does not divide the sides of its {builder.previous.shape} input")
    builder.add(graph.Reorg, stride=stride, reverse=reverse, scrambled=scrambled)


def crop(builder: GraphBuilder) -> None:
    s, shape = builder.section, builder.previous.shape
    height, width = s.integer("crop_height", 1), s.integer("crop_width", 1)
    if height > shape.height or width > shape.width:
        raise builder.mismatch("", f"cannot cut {width}x{height} from its {shape} input")
    builder.add(graph.Crop, height=height, width=width, adjust=not s.flag("noadjust"))


def softmax(builder: GraphBuilder) -> None:
    s, size = builder.section, builder.previous.shape.size
    groups, temperature = s.integer("groups", 1), s.real("temperature", 1.0)
    if size % groups:
        raise s.error("groups", f"does not divide the layer's {size} values")
    if temperature <= 0:
        raise s.error("temperature", "must be above 0")
    builder.add(graph.Softmax, groups=groups, temperature=temperature, tree=builder.tree(size))


READERS: dict[str, Callable[[GraphBuilder], object]] = {
    "convolutional": convolutional,
    "connected": connected,
    "local": local,
    "batchnorm": lambda builder: builder.add(graph.BatchNorm),
    "maxpool": pool,
    "local_avgpool": pool,
    "avgpool": lambda builder: builder.add(graph.Pool, window=Window(builder.previous.shape[1:]), mean=True),
    "route": route,
    "shortcut": shortcut,
    "sam": product,
    "scale_channels": product,
    "upsample": upsample,
    "reorg": reorg,
    "reorg3d": reorg,
    "crop": crop,
    "softmax": softmax,
    "activation": lambda builder: builder.add_activated(Layer, "linear"),
    "logistic": lambda builder: builder.add(Layer, activation="logistic"),
    "l2norm": lambda builder: builder.add(graph.Normalize, method="l2norm"),
    **dict.fromkeys(("dropout", "empty", "cost", "contrastive"), lambda builder: builder.add(Layer)),
}
