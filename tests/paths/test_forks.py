"""A fork while another thread is inside darkpy hangs neither the parent nor the child."""

import os
import subprocess
import sys

import pytest
from helpers import net, write_model

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
# Large enough that BLAS and im2row use several threads.
WIDE = net((32, 48, 48), "[convolutional] filters=64 size=3 pad=1 [avgpool] [softmax]")
START = """
import os, signal, sys, threading, time, numpy as np, darkpy
signal.alarm(60)

def work():
    darkpy.load("m.cfg", path=sys.argv[1], threads=2).forward(np.ones((32, 48, 48), "f"))

def fork():
    if not (child := os.fork()):
        signal.alarm(30)
        work()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
"""
DURING_PASSES = """
model = darkpy.load("m.cfg", path=sys.argv[1], threads=2)

def passes():
    while True:
        model.forward(np.ones((32, 48, 48), "f"))

for _ in range(2):
    threading.Thread(target=passes, daemon=True).start()
for _ in range(8):
    time.sleep(0.01)
    fork()
os._exit(0)
"""
DURING_IMPORT = """
importing = threading.Event()

class Slow:
    def find_spec(self, name, *_):
        if name == sys.argv[2]:
            spec = sys.meta_path[-1].find_spec(name, *_)
            run = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (importing.set(), time.sleep(0.2), run(module))
            return spec

from importlib.machinery import PathFinder
sys.meta_path[:] = [Slow(), *sys.meta_path, PathFinder]
threading.Thread(target=work).start()
importing.wait()
fork()
"""


def run(folder, code, *arguments):
    write_model(folder, WIDE)
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", START + code, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("path", ["im2col", "im2row"])
def test_during_a_pass(tmp_path, path):
    run(tmp_path, DURING_PASSES, path)


@pytest.mark.parametrize(
    ("path", "module"),
    [("im2row", "darkpy.paths.executor"), ("fused", "darkpy.paths.fused.engine")],
)
def test_during_the_imports_of_the_first_load(tmp_path, path, module):
    if path == "fused":
        pytest.importorskip("llvmlite")
    run(tmp_path, DURING_IMPORT, path, module)
