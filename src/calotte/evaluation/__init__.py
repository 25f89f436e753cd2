"""Accuracy metrics against ground truth, with no file input or output."""
