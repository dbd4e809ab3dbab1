"""What `import darkpy` offers is documented and typed."""

import re
from pathlib import Path
from typing import get_args, get_type_hints

import pytest

import darkpy
from darkpy.loading import PathName
from darkpy.paths import PATHS

ROOT = Path(__file__).parents[1]
PROGRAM = """import darkpy
net = darkpy.load(path="fused", precision="int8")
found = net.detect(open("a.jpg", "rb"), threshold=0.5, classes=16)
label: str = found[found.confidence > 0.7][:3][0].label + darkpy.__version__
darkpy.detect_all(net, "photos", threshold=0.5)
darkpy.load(path="fuzed")  # wrong
darkpy.load(precision="int4")  # wrong
net.detect("a.jpg", treshold=0.5)  # wrong
darkpy.detect_all(net, "photos", treshold=0.5)  # wrong
found[0].labels  # wrong
"""


def test_every_public_name_is_on_the_api_page():
    page = (ROOT / "docs/api.md").read_text("utf-8")
    classes = darkpy.Model, darkpy.Detections, darkpy.Detection, darkpy.Frame
    members = [name for kind in classes for name in vars(kind) if not name.startswith("_")]
    names = [*darkpy.__all__, *members, *get_type_hints(darkpy.DetectOptions), "__version__"]
    assert [name for name in names if not re.search(rf"`(\w+\.)*{name}\b", page)] == []


def test_the_types_of_options_are_the_real_ones():
    hints = get_type_hints(darkpy.Model.detect)
    del hints["image"], hints["return"]
    assert get_type_hints(darkpy.DetectOptions) == hints
    assert get_args(PathName) == PATHS


def test_mypy_catches_misspelt_options(monkeypatch):
    mypy = pytest.importorskip("mypy.api")
    monkeypatch.chdir(ROOT)
    report = mypy.run(["--config-file=", "--follow-imports=silent", "--no-error-summary", "-c", PROGRAM])[0]
    wrong = {str(number) for number, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# wrong")}
    assert set(re.findall(r"<string>:(\d+): error", report)) == wrong, report
