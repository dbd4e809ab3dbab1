"""What each cfg section means: its keys, their defaults, and what its inputs must be like."""

from collections.abc import Callable

from darkpy import graph, limits
from darkpy.formats.site import Site
from darkpy.graph import Layer, Shape, Window, padding


def conv_window(site: Site, stride: tuple[int, int]) -> Window:
    s = site.section
    size = site.pixels("size", 1)
    dilation = site.pixels("dilation", 1) if size > 1 or not s.text("dilation") else 1
    amount = site.pixels("padding", 0, least=0)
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


def pad_mode(site: Site, window: Window) -> str:
    mode = site.section.word("pad_mode", "constant", [mode.lower() for mode in padding.MODES]).upper()
    try:
        padding.check_amount(mode, max(window.padding[:2]), site.previous.shape.height)
        padding.check_amount(mode, max(window.padding[2:]), site.previous.shape.width)
    except ValueError as error:
        raise site.section.error("pad_mode", f"cannot pad this much: {error}") from None
    return mode


def antialiased(site: Site, add: Callable[[tuple[int, int]], object]) -> None:
    """Add a layer at its stride or, if it is antialiased, at stride 1 with a blur at its stride after it."""
    stride, kind = site.strides(), site.section.integer("antialiasing", 0, least=0)
    add((1, 1) if kind else stride)
    if kind:
        taps, amount = ((0.5, 0.5), 0) if kind == 2 else ((0.25, 0.5, 0.25), 1)
        window, channels = Window((len(taps), len(taps)), stride, (amount,) * 4), site.previous.shape.channels
        site.add(graph.Blur, filters=channels, groups=channels, window=window, taps=taps)


def shared(site: Site, kernel: tuple[int, ...]) -> graph.Conv | None:
    if not site.section.text("share_index"):
        return None
    owner = site.referred("share_index")[0]
    while owner.inputs[0].number == owner.number:  # back to the first layer of that section
        owner = owner.inputs[0]
    if type(owner) is not graph.Conv or owner.kernel != kernel:
        raise site.section.error("share_index", f"names {owner}, which has no weights of shape {kernel}")
    return owner.shares or owner


def convolutional(site: Site) -> None:
    s, channels = site.section, site.previous.shape.channels
    filters, groups = s.integer("filters", 1), s.integer("groups", 1)
    if channels % groups or filters % groups:
        raise s.error("groups", f"must divide both the {channels} input channels and the {filters} filters")

    def add(stride: tuple[int, int]) -> None:
        window = conv_window(site, stride)
        site.add_activated(
            graph.Conv,
            "logistic",
            filters=filters,
            groups=groups,
            window=window,
            batch_norm=s.flag("batch_normalize") | s.flag("cbn"),
            pad_mode=pad_mode(site, window),
            pad_value=s.real("pad_value", 0.0),
            flipped=s.flag("flipped"),
            shares=shared(site, (filters, channels // groups, *window.size)),
        )

    antialiased(site, add)


def connected(site: Site) -> None:
    s, window = site.section, Window(site.previous.shape[1:])
    filters, batch_norm = s.integer("output", 1), s.flag("batch_normalize")
    site.add_activated(graph.Connected, "logistic", filters=filters, window=window, batch_norm=batch_norm)


def local(site: Site) -> None:
    size, stride, amount = site.pixels("size", 1), site.pixels("stride", 1), site.pixels("pad", 0, least=0)
    if amount and 2 * amount != size - 1:  # here `pad` is literal, yet Darknet sizes the output as for a flag
        raise site.section.error("pad", f"must be 0 or (size - 1) / 2 in [local], where size={size}")
    window = Window((size, size), (stride, stride), (amount,) * 4)
    site.add_activated(graph.Local, "logistic", filters=site.section.integer("filters", 1), window=window)


def pool(site: Site) -> None:
    s = site.section
    size = site.pixels("size", site.pixels("stride", 1))
    total = site.pixels("padding", size - 1, least=0)  # for both sides together
    window = Window((size, size), site.strides(), (total // 2, total - total // 2) * 2)
    channels = s.integer("out_channels", 1)
    if s.kind == "maxpool" and s.flag("maxpool_depth"):
        if channels > site.previous.shape.channels:
            raise s.error("out_channels", f"is more than the {site.previous.shape.channels} input channels")
        site.add(graph.ChannelPool, channels=channels)
    elif total > 2 * (size - 1):
        raise s.error("padding", f"leaves windows of size {size} with no cell to pool")
    elif s.kind == "maxpool":
        antialiased(site, lambda stride: site.add(graph.Pool, window=window._replace(stride=stride)))
    else:
        site.add(graph.Pool, window=window, mean=True)


def route(site: Site) -> None:
    s, inputs = site.section, site.referred("layers")
    groups, group = s.integer("groups", 1), s.integer("group_id", 0, least=0)
    if group >= groups:
        raise s.error("group_id", f"must be less than groups={groups}")
    for layer in inputs:
        if layer.shape.channels % groups:
            raise s.error("groups", f"does not divide the {layer.shape.channels} channels of {layer}")
        if layer.shape[1:] != inputs[0].shape[1:]:
            raise site.misfit("layers", f"joins maps of different sizes, {inputs[0].shape} and {layer.shape}")
    site.add(graph.Route, inputs=inputs, groups=groups, group=group)


def shortcut(site: Site) -> None:
    s, shape, others = site.section, site.previous.shape, site.referred("from")
    for other in (layer.shape for layer in others):
        ratios = {(a // b, b // a) for a, b in zip(shape[1:], other[1:], strict=True)}
        if len({(max(down, 1), max(up, 1)) for down, up in ratios}) > 1:
            raise site.misfit("from", f"adds maps whose sides are in different ratios, {shape} and {other}")
    counts = {"none": 0, "per_feature": 1, "per_layer": 1, "per_channel": shape.channels}
    site.add_activated(
        graph.Shortcut,
        "linear",
        inputs=(site.previous, *others),
        alpha=s.real("alpha", 1.0),
        beta=s.real("beta", 1.0),
        weights_each=counts[s.word("weights_type", "none", counts)],
        normalization=s.word("weights_normalization", "none", ("none", "relu", "avg_relu", "softmax")),
    )


def product(site: Site) -> None:
    gate, scaled = site.previous, site.referred("from")[0]
    expected = channels, height, width = scaled.shape
    if site.section.kind == "scale_channels":
        expected = Shape(1, height, width) if site.section.flag("scale_wh") else Shape(channels, 1, 1)
    if gate.shape != expected:
        raise site.misfit("from", f"needs the layer before it to give {expected}, not {gate.shape}")
    site.add_activated(graph.Product, "linear", inputs=(scaled, gate))


def upsample(site: Site) -> None:
    stride = site.section.integer("stride", 2, least=None)
    if stride == 0:
        raise site.section.error("stride", "must not be 0")
    site.add(graph.Upsample, stride=stride, scale=site.section.real("scale", 1.0))


def reorg(site: Site) -> None:
    s, (channels, height, width) = site.section, site.previous.shape
    stride, reverse = site.pixels("stride", 1), s.flag("reverse")
    scrambled = (s.kind == "reorg") != reverse  # reversed, each section undoes the other
    if (reverse or scrambled) and channels % stride**2:
        raise s.error("stride", f"needs a multiple of {stride**2} channels, not {channels}")
    if not reverse and (height % stride or width % stride):
        raise site.misfit("stride", f"does not divide the sides of its {site.previous.shape} input")
    site.add(graph.Reorg, stride=stride, reverse=reverse, scrambled=scrambled)


def crop(site: Site) -> None:
    s, shape = site.section, site.previous.shape
    height, width = s.integer("crop_height", 1), s.integer("crop_width", 1)
    if height > shape.height or width > shape.width:
        raise site.misfit("", f"cannot cut {width}x{height} from its {shape} input")
    site.add(graph.Crop, height=height, width=width, adjust=not s.flag("noadjust"))


def softmax(site: Site) -> None:
    s, size = site.section, site.previous.shape.size
    groups, temperature = s.integer("groups", 1), s.real("temperature", 1.0)
    if size % groups:
        raise s.error("groups", f"does not divide the layer's {size} values")
    if temperature <= 0:
        raise s.error("temperature", "must be above 0")
    site.add(graph.Softmax, groups=groups, temperature=temperature, tree=site.tree(size))


READERS: dict[str, Callable[[Site], object]] = {
    "convolutional": convolutional,
    "connected": connected,
    "local": local,
    "batchnorm": lambda site: site.add(graph.BatchNorm),
    "maxpool": pool,
    "local_avgpool": pool,
    "avgpool": lambda site: site.add(graph.Pool, window=Window(site.previous.shape[1:]), mean=True),
    "route": route,
    "shortcut": shortcut,
    "sam": product,
    "scale_channels": product,
    "upsample": upsample,
    "reorg": reorg,
    "reorg3d": reorg,
    "crop": crop,
    "softmax": softmax,
    "activation": lambda site: site.add_activated(Layer, "linear"),
    "logistic": lambda site: site.add(Layer, activation="logistic"),
    "l2norm": lambda site: site.add(graph.Normalize, method="l2norm"),
    **dict.fromkeys(("dropout", "empty", "cost", "contrastive"), lambda site: site.add(Layer)),
}
