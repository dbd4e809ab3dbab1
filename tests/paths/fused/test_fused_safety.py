"""The fused path among threads, forks, signals and other processors, and its cache of code."""

import gc
import logging
import os
import pickle
import platform
import shutil
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import DETECTOR, build, graph_of, net, noise, write_model

import darkpy
from darkpy.paths.fused.kernels.elementwise import Combine
from darkpy.paths.fused.plan import plan
from darkpy.paths.fused.runtime import cache
from darkpy.paths.fused.target import describe

pytest.importorskip("llvmlite")
from darkpy.paths.fused.runtime.compiler import object_files

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals or file modes")
EVERY_KERNEL = net(
    (3, 24, 24),
    """[conv] size=3 pad=1 filters=48 activation=mish [conv] size=3 pad=1 filters=48 activation=leaky
    [conv] size=3 pad=1 filters=48 groups=48 activation=stair [maxpool] size=3 stride=4
    [conv] filters=256 [conv] size=3 pad=1 filters=256 [upsample]""",
)
PRELUDE = """
import sys, numpy as np, darkpy
model = darkpy.load(sys.argv[1], path="fused", threads=2)
x = np.random.default_rng(0).random(model.graph.input, np.float32)
first = model.forward(x)[0]
"""


def python(folder, program, cfg=DETECTOR, runner=()):
    command = [*runner, sys.executable, "-W", "ignore", "-c", PRELUDE + program, write_model(folder, cfg)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def output(process):
    try:
        return process.communicate(timeout=300)[0].strip(), process.returncode
    finally:
        process.kill()


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_eight_threads_on_one_model_get_the_serial_bits(threads):
    model, inputs = build(EVERY_KERNEL, "fused", threads=threads), list(noise(16, 3, 24, 24))
    serial = [model.forward(x)[0] for x in inputs]
    with ThreadPoolExecutor(8) as pool:
        for got, want in zip(pool.map(model.forward, inputs * 8), serial * 8, strict=True):
            np.testing.assert_array_equal(got[0], want)


@pytest.mark.parametrize("constants", [3, 16])
def test_any_kernel_may_have_constants(tmp_path, monkeypatch, constants):
    monkeypatch.setenv("DARKPY_CACHE", str(tmp_path))
    cfg = net((8, 6, 6), "[conv] filters=8 [sam] from=-1 [conv] filters=9 [upsample] [conv] filters=5")
    monkeypatch.setattr(Combine, "packed", constants, raising=False)
    monkeypatch.setattr(Combine, "pack", lambda self, layers, arrays, out: out.fill(np.nan), raising=False)
    x = noise(8, 6, 6)
    np.testing.assert_allclose(build(cfg, "fused").forward(x), build(cfg).forward(x), atol=1e-5)


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_any_number_of_threads_runs_the_same_code_and_gets_the_same_bits(precision):
    model, x = build(EVERY_KERNEL, "fused", size=(90, 60), threads=1, precision=precision), noise(3, 60, 90)
    many = build(EVERY_KERNEL, "fused", size=(90, 60), threads=48, precision=precision)
    assert many.engine.plan.kernels == model.engine.plan.kernels
    assert any(kernel.units_for(48) > kernel.units for kernel in many.engine.plan.kernels)
    for other in many, model.with_threads(3), pickle.loads(pickle.dumps(many.with_threads(7))):
        np.testing.assert_array_equal(other.forward(x), model.forward(x))
    assert model.with_threads(3).engine.packed is model.engine.packed


def test_winograd_can_be_forbidden():
    for winograd in True, False:
        kernels = build(EVERY_KERNEL, "fused", winograd=winograd).engine.plan.kernels
        assert any("winograd" in kernel.name for kernel in kernels) == winograd


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("llvm_version_info", (15, 0, 7), "a newer llvmlite"),
        ("get_process_triple", lambda: "armv7l-unknown-linux-gnueabihf", "none for armv7l"),
        ("check_jit_execution", lambda: os.close(-1), "may not run"),
    ],
)
def test_where_generated_code_cannot_run(monkeypatch, name, value, reason):
    monkeypatch.setattr(f"llvmlite.binding.{name}", value)
    with pytest.warns(darkpy.DarkpyWarning, match=reason):
        assert build(DETECTOR, None).path == "im2row"
    with pytest.raises(darkpy.DarkpyError, match=reason):
        build(DETECTOR, "fused")


@pytest.mark.skipif(sys.platform != "linux", reason="needs prctl")
def test_a_process_that_may_not_make_code_falls_back(tmp_path):
    program = """
import ctypes, sys
if ctypes.CDLL(None).prctl(65, 1, 0, 0, 0):  # PR_SET_MDWE, which systemd's MemoryDenyWriteExecute uses
    sys.exit(77)
import darkpy
print(darkpy.load("codes").path)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    if done.returncode == 77:
        pytest.skip("needs Linux 6.3")
    assert (done.stdout, "MemoryDenyWriteExecute" in done.stderr) == ("im2row\n", True)


def test_a_pickled_model_gives_the_same_bits():
    model, x = build(DETECTOR, "fused"), noise(3, 32, 32)
    np.testing.assert_array_equal(model.forward(x), pickle.loads(pickle.dumps(model)).forward(x))


@posix
def test_a_fork_in_the_middle_of_another_threads_pass(tmp_path):
    program = """
import os, threading
threading.Thread(target=lambda: [model.forward(x) for _ in iter(int, 1)], daemon=True).start()
for _ in range(10):
    if (child := os.fork()) == 0:
        os._exit(int(not np.array_equal(model.forward(x)[0], first)))
    assert os.waitpid(child, 0)[1] == 0
print("done")  # and the exit does not wait for that thread
"""
    assert output(python(tmp_path, program, EVERY_KERNEL)) == ("done", 0)


@posix
def test_ctrl_c_stops_it_and_leaves_it_usable(tmp_path):
    program = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    print("running", flush=True)
    while True:
        model.forward(x)
except KeyboardInterrupt:
    print(np.array_equal(model.forward(x)[0], first))
"""
    process = python(tmp_path, program, EVERY_KERNEL)
    assert process.stdout.readline() == "running\n"
    process.send_signal(signal.SIGINT)
    assert output(process) == ("True", 0)


def helpers():
    return [thread for thread in threading.enumerate() if thread.name == "darkpy helper"]


def test_a_model_loads_and_runs_where_no_thread_can_be_started(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    expected = build(DETECTOR, "fused", threads=1)
    x = noise(*expected.graph.input)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    np.testing.assert_array_equal(build(DETECTOR, "fused", threads=3).forward(x), expected.forward(x))


@pytest.mark.skipif(not hasattr(time, "pthread_getcpuclockid"), reason="needs a clock for each thread")
def test_idle_helpers_sleep():
    model = build(DETECTOR, "fused", threads=3)
    model.forward(noise(3, 32, 32))
    readings = [None]
    for _ in range(600):
        time.sleep(0.05)
        readings.append([time.clock_gettime(time.pthread_getcpuclockid(each.ident)) for each in helpers()])
        if readings[-1] == readings[-2]:
            break
    assert len(readings[-1]) >= 2
    assert readings[-1] == readings[-2]


def test_helpers_end_with_their_model():
    gc.collect()
    before = set(helpers())
    for _ in range(100):
        build(DETECTOR, "fused", threads=3).forward(noise(3, 32, 32))
    for thread in set(helpers()) - before:
        thread.join(60)
    assert set(helpers()) <= before


def test_a_model_can_be_collected_while_threading_holds_its_lock(tmp_path):
    program = """
import threading
with threading._active_limbo_lock:  # as in threading.enumerate(), where the collector may run
    del model
print("done")
"""
    assert output(python(tmp_path, program)) == ("done", 0)


@posix
def test_a_fork_while_another_thread_loads_models(tmp_path):
    program = """
import os, signal, threading, time
def work():
    return darkpy.load(sys.argv[1], path="fused", threads=2).forward(x)[0]
threading.Thread(target=lambda: [work() for _ in iter(int, 1)], daemon=True).start()
for i in range(30):
    time.sleep(0.001 * i)
    if (child := os.fork()) == 0:
        signal.alarm(100)
        os._exit(int(not np.array_equal(work(), first)))
    assert os.waitpid(child, 0)[1] == 0
print("done", flush=True)
os._exit(0)
"""
    assert output(python(tmp_path, program)) == ("done", 0)


def test_memory_is_flat_over_ten_thousand_calls():
    model, pixels = build(DETECTOR, "fused"), np.zeros((300, 300, 3), np.uint8)
    tracemalloc.start()
    try:
        used = []
        for call in range(10_000):
            model.detect(pixels[: 2 + call % 97, : 2 + call % 101], threshold=0.99)
            if call in (2_000, 9_999):
                gc.collect()
                used.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert used[1] - used[0] < 50_000


def test_denormals_are_flushed_inside_and_kept_outside():
    tiny = np.full((1, 4, 4), 1e-40, np.float32)
    model = build(net(tiny.shape, "[dropout] [shortcut] from=-1"), "fused")
    assert not model.forward(tiny)[0].view(np.int32).any()
    assert (tiny + tiny).view(np.int32).all()


@pytest.mark.parametrize(
    ("triple", "cpu", "features", "machine"),
    [
        ("aarch64-unknown-linux-gnu", "neoverse-n1", "", 183),
        ("x86_64-unknown-linux-gnu", "skylake-avx512", "+avx512vl", 62),
        ("x86_64-unknown-linux-gnu", "haswell", "+avx2", 62),
    ],
)
def test_kernels_assemble_for_other_processors(triple, cpu, features, machine):
    other = describe(triple, cpu, features)
    *_, code = object_files(plan(graph_of(EVERY_KERNEL), other).kernels, other)
    assert code[:4] == b"\x7fELF"
    assert code[18] == machine


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu-user"
)
def test_a_processor_without_avx(tmp_path):
    program = """
want = darkpy.load(sys.argv[1], path="im2col").forward(x)[0]
print(model.engine.target.name, np.allclose(first, want, atol=1e-4))
"""
    runner = ["env", "-u", "OPENBLAS_CORETYPE", "qemu-x86_64", "-cpu", "Nehalem"]
    assert output(python(tmp_path, program, EVERY_KERNEL.replace("stair", "relu"), runner)) == ("SSE True", 0)


@pytest.fixture
def compiles(tmp_path, monkeypatch, caplog):
    """Loads a model with a cache of its own, checks the answer, and says whether it had to compile."""
    monkeypatch.setenv("DARKPY_CACHE", str(tmp_path))
    caplog.set_level(logging.INFO, "darkpy")

    def load(cfg=DETECTOR):
        caplog.clear()
        x = noise(3, 32, 32)
        np.testing.assert_allclose(build(cfg, "fused").forward(x), build(cfg).forward(x), atol=1e-4)
        return "Compiling" in caplog.text

    return load


def test_code_is_compiled_once_for_each_network(compiles):
    assert [compiles(), compiles(), compiles(DETECTOR.replace("leaky", "relu"))] == [True, False, True]


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:-1] + b"?"])
def test_a_damaged_entry_costs_one_compile(compiles, tmp_path, damage):
    compiles()
    (file,) = (tmp_path / "kernels").iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert [compiles(), compiles()] == [True, False]


def test_a_cache_that_cannot_be_written_costs_compiles(compiles, tmp_path):
    (tmp_path / "kernels").write_text("a file in the folder's place")
    assert [compiles(), compiles()] == [True, True]


@posix
@pytest.mark.parametrize("opened", ["kernels", "kernels/*"])
def test_code_that_others_could_have_written_is_not_run(compiles, tmp_path, opened):
    compiles()
    (entry,) = tmp_path.glob(opened)
    assert entry.stat().st_mode & 0o022 == 0
    entry.chmod(0o777)
    assert compiles()


@pytest.mark.skipif(not hasattr(os, "geteuid"), reason="needs owners")
def test_only_roots_cache_serves_another_user(compiles, monkeypatch):
    compiles()
    made_by_root = os.geteuid() == 0
    monkeypatch.setattr(os, "geteuid", lambda: 54321)
    assert compiles() != made_by_root


def test_the_key_covers_every_module_of_the_package(tmp_path):
    package, compiled = Path(darkpy.__file__).parent, shutil.ignore_patterns("*.pyc")
    # The default way to copy calls a function that Wine lacks.
    shutil.copytree(package, tmp_path / "darkpy", ignore=compiled, copy_function=shutil.copy)
    command = [sys.executable, "-c", "from darkpy.paths.fused.runtime import cache; print(cache.key(''))"]
    keys = set()
    for name in "errors.py", "limits.py", "graph/activations.py":
        with (tmp_path / "darkpy" / name).open("a") as file:
            file.write("# changed\n")
        keys.add(subprocess.check_output(command, cwd=tmp_path))
    assert len(keys) == 3


def test_the_cache_drops_what_was_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setenv("DARKPY_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "MOST_BYTES", 3500)
    for age, key in enumerate("abc"):
        cache.write(key, bytes(1000))
        os.utime(tmp_path / "kernels" / f"{key}.o", (age, age))
    cache.read("a")
    cache.write("d", bytes(1000))
    assert [key for key in "abcd" if cache.read(key)] == ["a", "c", "d"]
