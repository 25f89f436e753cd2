"""Spherical mixture models and their estimation. Independent of heads, sensors and units."""
