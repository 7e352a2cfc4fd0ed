"""checkpoint → ONNX → engine. Only `trace` imports torch."""
