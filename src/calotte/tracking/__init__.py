"""Multi-object tracking of heads on the floor plan."""
