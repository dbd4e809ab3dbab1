"""Every path gives Darknet's own answers."""

import numpy as np
import pytest

from darkpy.compare.agreement import TOLERANCES
from darkpy.paths import PATHS
from recorded import NAMES, Case

SCORE_TOLERANCE = 2e-3
BOX_TOLERANCE = 0.5  # pixels


def assert_same_boxes(found, recorded):
    ours = np.column_stack([found.class_id, found.confidence, found.xyxy])
    darknets = np.reshape(recorded["boxes"], (-1, 6))
    darknets[:, 2:] = darknets[:, 2:].clip(0, recorded["image_size"] * 2)  # (width, height, width, height)
    tolerances = [0, SCORE_TOLERANCE, *[BOX_TOLERANCE] * 4]
    same = (np.abs(ours[:, None] - darknets) <= tolerances).all(axis=2)  # (ours, Darknet's)
    # Rounding may put a score that is this close to the threshold on either side of it.
    certain = recorded["threshold"] + SCORE_TOLERANCE
    extra = ours[~same.any(axis=1) & (ours[:, 1] > certain)]
    missing = darknets[~same.any(axis=0) & (darknets[:, 1] > certain)]
    assert (extra.tolist(), missing.tolist()) == ([], [])


def test_no_case_is_lost():
    assert len(NAMES) == 115


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("name", NAMES)
def test_darknets_answers(name, path, tmp_path):
    if path == "fused":
        pytest.importorskip("llvmlite")
    case = Case(name)
    model = case.load(tmp_path, path=path)
    assert case.error(model.forward(case.input())) <= case.record["tolerance"]
    for recorded in case.record["detections"]:
        found = model.detect(case.folder / recorded["image"], threshold=recorded["threshold"])
        assert_same_boxes(found, recorded)


@pytest.mark.parametrize("precision", ["int16", "int8"])
@pytest.mark.parametrize("name", NAMES)
def test_any_model_runs_in_integers_and_stays_near_darknet(name, precision, tmp_path):
    pytest.importorskip("llvmlite")
    case = Case(name)
    model = case.load(tmp_path, precision=precision)
    assert case.error(model.forward(case.input())) <= TOLERANCES[precision] / 4
