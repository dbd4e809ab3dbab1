import json
import re

import numpy as np
import pytest
from click.testing import CliRunner
from helpers import DETECTOR, graph_of, net, noise, write_model
from PIL import Image

from darkpy.cli import cli
from darkpy.compare import agreement, comparison
from darkpy.convert import convert_model
from darkpy.paths.engine import PRECISIONS
from darkpy.paths.im2row import Im2row

BOTH = "-m m.cfg --path im2col im2row"


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(comparison, "PAUSE", 0)
    monkeypatch.setattr(comparison, "PASSES", 1)
    write_model(tmp_path, DETECTOR)
    Image.new("RGB", (40, 30), "teal").save("a.png")


def compare(words):
    return CliRunner().invoke(cli, ["compare", *words.split()], catch_exceptions=False)


def test_without_the_default_weights_it_seeds_them_and_says_so():
    result = compare("--path im2col im2row --size 64")
    assert result.exit_code == 0
    for text in "seeded weights", "a seeded input", "lower", "speed-up", "peak memory", "outputs agree":
        assert text in result.stdout
    assert max(map(len, result.stdout.splitlines())) <= 120


@pytest.mark.parametrize("words", ["a.png --path im2row im2col", "--path im2row im2col a.png"])
def test_json_with_the_image_on_either_side(words):
    record = json.loads(compare(f"{words} -m m.cfg --format json").stdout)
    first, second = record["paths"]
    assert (record["image"], record["agree"], record["threshold"]) == ("a.png", True, 0.25)
    assert (first["path"], second["path"], first["speedup"]) == ("im2row", "im2col", 1)
    assert first["detections"] == second["detections"] > 0
    assert set(second["layers"][0]["steps"]) == {"pad", "lower", "multiply", "rest"}
    assert second["peak_bytes"] > 4 * 27 * 16 * 16  # the first layer's im2col matrix


@pytest.mark.parametrize("error", [0.5, np.nan])
def test_a_wrong_path_fails_and_its_first_wrong_layer_shows(monkeypatch, error):
    right = Im2row.convolve
    monkeypatch.setattr(
        Im2row, "convolve", lambda self, n, *rest: right(self, n, *rest) + (error if n.number == 2 else 0)
    )
    result = compare(f"{BOTH} --format json")
    run = json.loads(result.stdout, parse_constant=pytest.fail)["paths"][1]
    assert (result.exit_code, run["same_detections"]) == (1, False)
    assert [float(layer["difference"]) > 1e-3 for layer in run["layers"]] == [False, False, True, True]
    assert "DISAGREE" in compare(BOTH).stdout


def test_a_tie_at_the_threshold_is_no_disagreement():
    graph = graph_of(DETECTOR)
    zeros = np.zeros(graph.outputs[0].shape, np.float32)  # every score is 0.25
    below, above = [zeros - 1e-5], [zeros + 1e-5]
    assert agreement.count_detections(graph, below, 0.25) == 0
    assert agreement.count_detections(graph, above, 0.25) > 0
    assert agreement.same_detections(graph, below, above, 0.25)
    assert not agreement.same_detections(graph, below, [zeros + 0.1], 0.25)


def test_a_chosen_threshold_is_no_tie():
    graph = graph_of(DETECTOR)
    tensor = noise(*graph.outputs[0].shape)
    threshold = agreement.threshold_for(graph, [tensor], 1)
    assert [agreement.count_detections(graph, [tensor + e], threshold) for e in (-1e-5, 1e-5)] == [1, 1]


def test_noise_still_gives_some_detections_to_compare():
    record = json.loads(compare(f"{BOTH} --size 128 --format json").stdout)
    assert 0 < record["paths"][0]["detections"] <= comparison.CANDIDATES


def test_an_archive_beside_its_source():
    convert_model("m.weights", "m.npz")
    assert "outputs agree" in compare("-m m.npz --path im2col im2row").stdout


def test_a_classifier_has_no_detections():
    write_model(".", net((3, 4, 4), "[connected] output=3 [softmax]"))
    assert compare(f"{BOTH} a.png").stdout.endswith("The outputs agree.\n")


def test_three_paths_fit_the_screen_and_each_layer_points_at_its_kernel():
    pytest.importorskip("llvmlite")
    block = "[conv] filters=32 [conv] filters=32 groups=32 size=3 pad=1 [conv] filters=8 "
    write_model(".", net((3, 128, 128), 2 * block))
    _, layers, kernels, *_ = (text := compare("-m m.cfg").stdout).split("\n\n")
    assert max(map(len, text.splitlines())) <= 120
    assert " + depthwise" in kernels
    assert set(re.findall(r"#\d+", layers)) == set(re.findall(r"#\d+", kernels)) != set()


def test_the_kernels_account_for_all_the_time_and_arithmetic():
    pytest.importorskip("llvmlite")
    (run,) = json.loads(compare("-m m.cfg --path fused --format json").stdout)["paths"]
    assert sum(kernel["flops"] for kernel in run["kernels"]) == sum(
        n.flops for n in graph_of(DETECTOR).layers
    )
    by_kernel, by_layer = (sum(each["seconds"] for each in run[key]) for key in ("kernels", "layers"))
    assert by_kernel == pytest.approx(by_layer)


@pytest.mark.parametrize("words", ["a.png --precision float32 int16 int8", "--precision int8 int16 a.png"])
def test_each_precision_is_judged_by_its_own_tolerance(words):
    pytest.importorskip("llvmlite")
    write_model(".", DETECTOR.replace("filters=8", "filters=128"))
    result = compare(f"{words} -m m.cfg --format json")
    exact, fine, coarse = runs = json.loads(result.stdout)["paths"]
    assert result.exit_code == 0
    assert [(run["path"], run["precision"]) for run in runs] == [("fused", each) for each in PRECISIONS]
    assert exact["difference"] == 0 <= fine["difference"] <= coarse["difference"] <= coarse["tolerance"]
    assert exact["tolerance"] < fine["tolerance"] < coarse["tolerance"]
    rounds = any("int" in kernel["name"] for kernel in coarse["kernels"])
    assert (coarse["drift"]["largest"] > 0) == rounds
    text = compare(f"{words} -m m.cfg").stdout
    assert text.split("\n\n")[1].count(" diff") == 2
    assert max(map(len, text.splitlines())) <= 120


def test_the_peak_is_the_best_of_the_turns(monkeypatch):
    peaks = iter([50.0, 100.0, 70.0])
    monkeypatch.setattr(Im2row, "peak_gflops", lambda self: next(peaks))
    assert "peak is 100 GFLOPS" in compare("-m m.cfg --path im2row").stdout


def test_a_kernel_is_credited_with_the_direct_and_the_real_arithmetic():
    _, a, _, b, *_ = graph_of(DETECTOR).layers
    steps = {a: {"winograd": 2.0, "border": 0.5}, b: {"winograd": 1.0}}
    flops = {(a, "winograd"): (400, 100), (b, "winograd"): (40, 10)}
    run = comparison.Run("fused", 1, 3.5, steps, flops, 0, 100.0)
    assert run.kernels() == [
        comparison.KernelTotals("winograd", 3.0, 440, 110),
        comparison.KernelTotals("border", 0.5),
    ]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("--path im2col im2rwo", 2, "did you mean 'im2row'"),
        ("--path im2col im2col", 2, "each path once"),
        ("--precision float32 in8", 2, "did you mean 'int8'"),
        (f"{BOTH} --precision int8", 1, "the im2col path computes in float32 only"),
        ("a.png b.png", 2, "one image"),
        ("-m yolov4-tiny", 1, "darkpy models yolov4-tiny"),
        (f"{BOTH} gone.png", 1, "gone.png"),
    ],
)
def test_mistakes_are_explained(words, status, message):
    result = compare(words)
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr
