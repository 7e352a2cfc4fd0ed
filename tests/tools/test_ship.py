"""tools/ship.py."""

import runpy

import numpy as np
import pytest

from support import ROOT

SHIP = runpy.run_path(str(ROOT / "tools/ship.py"))


def test_shifts_put_each_class_at_the_wanted_precision():
    rng = np.random.default_rng(0)
    logits, kinds = rng.normal(-1, 1.5, 20_000), rng.integers(2, size=20_000)
    right = rng.random(20_000) < 1 / (1 + np.exp(-logits - np.array([1, -0.5])[kinds]))
    rows = np.column_stack([1 / (1 + np.exp(-logits)), kinds, right])
    assert SHIP["shifts"](rows, 2, SHIP["THRESHOLD"]).tolist() == pytest.approx([1, -0.5], abs=0.1)
