"""Synthetic people, rooms and sensors, with exact ground truth."""
