"""Frames to heads, and heads to events: the one path that `count`, `serve` and the benchmarks share."""
