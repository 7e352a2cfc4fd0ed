"""source → frame → back end → result → sinks. Only the PyTorch back end imports torch."""
