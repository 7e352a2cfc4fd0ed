"""Accuracy, picture quality, cost and speed, all through the runtime that users run."""
