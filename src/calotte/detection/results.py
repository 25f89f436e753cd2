"""Result types of detection."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from calotte.geometry.frame import Frame


@dataclass(frozen=True, slots=True, eq=False)
class Head:
    """A head as a sphere, in metres."""

    center: NDArray[np.float64]  # (3,) in the floor frame
    radius: float
    score: float  # the probability of a head; always 1 for the paper method
    center_sensor: NDArray[np.float64] | None = None  # (3,) in the optical frame
    pixel: tuple[float, float] | None = None  # (u, v) of the center, if the intrinsics are known
    ground_z: float | None = None  # of the surface under the person, if it was estimated and is visible


@dataclass(frozen=True, slots=True, eq=False)
class Body:
    """A person whose head was not detected, in metres."""

    center: NDArray[np.float64]  # (3,): the estimated center of the head, in the floor frame
    score: float  # the probability of a person
    ground_z: float  # of the surface under the person; 0 if it is not visible


@dataclass(frozen=True, eq=False)
class Component:
    """One sphere of the mixture, with its classification."""

    center: NDArray[np.float64]  # (3,) in the floor frame
    radius: float
    sigma: float
    weight: float
    score: float
    rejected: str | None  # the rejection reason; None for a head


@dataclass(frozen=True, eq=False)
class Explanation:
    """The mixture fitted to one frame."""

    method: str
    components: list[Component]
    points: NDArray[np.float64]  # (N, 3): all valid points of the frame, in the floor frame
    labels: NDArray[np.int64]  # (N,): an index into `components`, or -1 for an unassigned point
    log_likelihoods: dict[int, float]  # by component count

    @property
    def heads(self) -> list[Component]:
        return [component for component in self.components if component.rejected is None]


@dataclass(frozen=True)
class FrameDetections:
    """The heads of one frame."""

    index: int
    source: str
    time: float | None
    heads: list[Head]
    frame: Frame | None = None  # set only if the caller requested the frames
    error: str | None = None  # the error message, if the frame was skipped
    bodies: Sequence[Body] = ()  # set only for counting
