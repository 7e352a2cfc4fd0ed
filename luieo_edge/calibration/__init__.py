"""INT8: which frames, which ranges, which layers, and the gate that a model must pass."""
