"""tools/ship.py."""

import runpy

import numpy as np
import pytest
import torch

from luieo_edge.core.errors import LuieoError
from luieo_edge.core.spec import ModelSpec
from luieo_edge.models.checkpoint import build
from support import ROOT

SHIP = runpy.run_path(str(ROOT / "tools/ship.py"))


def test_shifts_put_each_class_at_the_wanted_precision():
    rng = np.random.default_rng(0)
    logits, kinds = rng.normal(-1, 1.5, 20_000), rng.integers(2, size=20_000)
    right = rng.random(20_000) < 1 / (1 + np.exp(-logits - np.array([1, -0.5])[kinds]))
    rows = np.column_stack([1 / (1 + np.exp(-logits)), kinds, right])
    assert SHIP["shifts"](rows, 2, SHIP["THRESHOLD"]).tolist() == pytest.approx([1, -0.5], abs=0.1)


def test_a_voter_joins_with_both_members_weights_unchanged():
    large, nano, other = (
        build(ModelSpec(*spec, 64)) for spec in (("large", ("eel",)), ("nano", ("eel",)), ("nano", ("cod",)))
    )
    both = SHIP["with_voter"](large, nano)
    torch.testing.assert_close(both.heads.state_dict(), large.heads.state_dict())
    torch.testing.assert_close(both.nano.heads.state_dict(), nano.heads.state_dict())
    with pytest.raises(LuieoError, match="same classes"):
        SHIP["with_voter"](large, other)
