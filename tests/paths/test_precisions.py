"""Whole models in int16 and int8, and the layers that no precision may round or transform."""

import pickle

import numpy as np
import pytest
from click.testing import CliRunner
from helpers import DETECTOR, build, graph_of, net, noise, write_model
from PIL import Image

import darkpy
from darkpy import DarkpyError, Model, dnn
from darkpy.cli import cli
from darkpy.compare.agreement import TOLERANCES, difference
from darkpy.formats.weights import seeded_weights
from darkpy.paths.engine import PRECISIONS
from darkpy.paths.fused.plan import plan
from darkpy.paths.fused.target import describe
from darkpy.system import bundled

pytest.importorskip("llvmlite")
from darkpy.paths.fused.runtime.compiler import assembly

WIDE = DETECTOR.replace("filters=8", "filters=96")
CONV = "[conv] size=3 pad=1 activation=leaky filters=64 "
DEEP = net((3, 20, 20), f"{CONV} {CONV} [conv] filters=128 activation=mish {CONV} [shortcut] from=1")
X86, ARM = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"
integers = pytest.mark.parametrize("precision", PRECISIONS[1:])


@pytest.mark.parametrize(
    ("target", "int16", "int8"),
    [
        (describe(X86, "znver4", "+avx512vl,+avx512vnni"), "vpdpwssd\t", "vpdpbusd\t"),
        (describe(X86, "skylake-avx512", "+avx512vl,+ssse3"), "vpmaddwd\t", "vpmaddubsw\t"),
        (describe(X86, "alderlake", "+avx2,+avxvnni"), "{vex}\tvpdpwssd\t", "{vex}\tvpdpbusd\t"),
        (describe(X86, "haswell", "+avx2,+ssse3"), "vpmaddwd\t", "vpmaddubsw\t"),
        (describe(X86, "x86-64", ""), "\tpmaddwd\t", "\tpmaddwd\t"),
        (describe(ARM, "neoverse-n1", "+dotprod"), "fmla\t", "sdot\t"),
        (describe(ARM, "cortex-a72", ""), "fmla\t", "fmla\t"),
    ],
    ids=lambda each: getattr(each, "cpu", ""),
)
def test_each_processor_gets_its_own_instruction_and_nothing_coarser(target, int16, int8):
    graph = graph_of(net((128, 12, 12), "[conv] filters=128"))
    for precision, instruction in ("int16", int16), ("int8", int8):
        kernels = plan(graph, target, precision).kernels
        assert all(PRECISIONS.index(kernel.precision) <= PRECISIONS.index(precision) for kernel in kernels)
        assert instruction in assembly(kernels, target)


@pytest.mark.parametrize(
    ("reader", "halved"),
    [
        ("[conv] filters=128", True),
        ("[maxpool] size=3 stride=1 [route] layers=-1,-2 [conv] filters=128", True),
        ("[conv] filters=128 [route] layers=0 [conv] filters=128 groups=128 [shortcut] from=1", False),
        ("[conv] filters=128 [route] layers=0 [batchnorm] [shortcut] from=1", False),
        ("[maxpool] size=3 stride=1", False),
    ],
    ids=["int8", "in a route", "also float32", "also NumPy", "no convolution"],
)
def test_a_tensor_is_stored_in_16_bits_only_for_int8(reader, halved):
    graph = graph_of(net((128, 12, 12), f"[conv] filters=128 {reader}"))
    for precision in PRECISIONS:
        views = plan(graph, describe(X86, "znver4", "+avx512vl,+avx512vnni"), precision).views
        assert views[graph.layers[1]].buffer.half == (halved and precision == "int8")
        assert not views[graph.outputs[0]].buffer.half


@integers
def test_results_depend_on_no_earlier_call_and_no_thread(precision):
    model, x = build(DEEP, "fused", precision=precision, threads=3), noise(3, 20, 20)
    first = model.forward(x)
    assert difference(build(DEEP).forward(x), first) < TOLERANCES[precision] / 4
    for other in 1e20 * x, np.nan * x, 0 * x:
        model.forward(other)
        np.testing.assert_array_equal(model.forward(x), first)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).forward(x), first)


@integers
@pytest.mark.parametrize("change", ["zeros", "bytes", "outlier"])
def test_odd_inputs_give_sound_answers(precision, change):
    x = np.abs(noise(3, 20, 20)).clip(0, 1) * {"zeros": 0, "bytes": 255, "outlier": 1}[change]
    x[1, 7, 7] += 1e25 * (change == "outlier")
    got = build(DEEP, "fused", precision=precision).forward(x)
    assert difference(build(DEEP).forward(x), got) < TOLERANCES[precision] / 4


@integers
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_no_number_is_noticed(precision, value):
    x = noise(3, 20, 20)
    x[0, 9, 9] = value
    assert not np.isfinite(build(DEEP, "fused", precision=precision).forward(x)[0][:, 9, 9]).any()


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("weight", [1e4, -1e9, 1e18])
def test_one_huge_weight_spoils_no_output_that_it_has_no_part_in(precision, weight):
    graph = graph_of(net((64, 12, 12), CONV))
    arrays, x = seeded_weights(graph).arrays, noise(64, 12, 12)
    arrays[graph.layers[1]]["weights"][5, 3, 0, 0] = weight  # which the top row multiplies by the padding
    (got,), (want,) = (
        Model(graph, arrays, None, *way).forward(x) for way in [("fused", 2, precision), ("im2col",)]
    )
    np.testing.assert_allclose(got[:, 0], want[:, 0], atol=1e-4)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_nor_does_it_in_later_layers(precision):
    graph = graph_of(net((64, 12, 12), f"{CONV} [route] layers=-1 {CONV}"))
    arrays, x = seeded_weights(graph).arrays, noise(64, 12, 12)
    arrays[graph.layers[1]]["weights"][5, 3, 1, 1] = 1e9
    x[3, :6] = 0  # so only the lower half of the first layer's output is huge
    (got,), (want,) = (
        Model(graph, arrays, None, *way).forward(x) for way in [("fused", 2, precision), ("im2col",)]
    )
    np.testing.assert_allclose(got[:, :5], want[:, :5], atol=1e-4)


def test_a_layer_of_decayed_weights_slows_no_later_one():
    graph = graph_of(net((64, 12, 12), f"{CONV} {CONV}"))
    arrays = seeded_weights(graph).arrays
    arrays[graph.layers[1]]["weights"][:, 2:] *= 1e-9
    kernels = Model(graph, arrays, path="fused").engine.plan.kernels
    assert sum(kernel.name.count("winograd") for kernel in kernels) == 1


def test_pruned_weights_are_no_outliers():
    graph = graph_of(net((64, 12, 12), CONV))
    arrays = seeded_weights(graph).arrays
    arrays[graph.layers[1]]["weights"][:, 4:] = 0
    assert any("winograd" in kernel.name for kernel in Model(graph, arrays, path="fused").engine.plan.kernels)


@integers
def test_the_bundled_model_finds_the_same_codes(precision):
    sample = bundled("cfg").parent / "docs/sample.jpg"
    want, got = (darkpy.load("codes", precision=each).detect(sample) for each in ("float32", precision))
    assert sorted(got.labels) == sorted(want.labels) != []
    np.testing.assert_allclose(
        got.confidence, want.confidence, atol={"int16": 0.002, "int8": 0.05}[precision]
    )


@integers
def test_opencvs_readers_take_a_precision(precision, tmp_path):
    cfg, x = write_model(tmp_path, DEEP), noise(3, 20, 20)
    reader = dnn.readNet(cfg.with_suffix(".weights"), cfg, precision=precision)
    reader.setInput(x[None])
    np.testing.assert_array_equal(reader.forward(), darkpy.load(cfg, precision=precision).forward(x))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"path": "im2row", "precision": "int8"}, "the im2row path computes in float32 only"),
        ({"path": "im2col", "precision": "int16"}, "int16 takes the fused path"),
        ({"precision": "fp16"}, "the precisions are float32, int16, int8"),
    ],
)
def test_refusals(options, message, tmp_path):
    cfg = write_model(tmp_path, DETECTOR)
    for load in darkpy.load, dnn.readNetFromDarknet:
        with pytest.raises(DarkpyError, match=message):
            load(cfg, **options)


@pytest.mark.parametrize(
    "command",
    [
        "detect a.png -m m.cfg",
        "detect m.cfg m.weights a.png",
        "detector test m.data m.cfg m.weights a.png",
        "detector map m.data m.cfg m.weights",
        "eval m.data -m m.cfg",
        "classify a.png -m c.cfg",
        "classifier predict m.data c.cfg c.weights a.png",
    ],
)
def test_every_command_with_a_path_takes_a_precision(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_model(".", WIDE, names="ab")
    write_model(".", net((3, 4, 4), "[connected] output=2 [softmax]"), "c")
    Image.new("RGB", (40, 30), "teal").save("a.png")
    for name, text in (
        ("m.data", "names=m.names\nvalid=list.txt"),
        ("list.txt", "a.png"),
        ("a.txt", "0 .5 .5 .2 .2"),
    ):
        (tmp_path / name).write_text(text)
    arguments = [*command.split(), "--precision", "int8"]
    assert CliRunner().invoke(cli, arguments).exit_code == 0
    assert "computes in float32 only" in CliRunner().invoke(cli, [*arguments, "--path", "im2row"]).stderr
