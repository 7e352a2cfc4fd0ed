"""Readers for the data sets that users bring. Nothing here imports torch."""
