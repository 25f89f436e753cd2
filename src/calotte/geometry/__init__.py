"""Cameras, mounts, frames and regions of the floor plan."""
