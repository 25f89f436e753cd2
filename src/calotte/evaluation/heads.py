"""Match detected heads to labels, and accumulate precision and recall."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from calotte.detection.results import Head
from calotte.geometry.camera import Camera
from calotte.simulation.stage import RenderedFrame


class MatchTolerance(NamedTuple):
    """The maximum offsets of a detected center from a label, in metres, relative to the label's line of sight."""

    lateral: float
    in_front: float
    behind: float


REQUIRED_LABEL_TOLERANCE = MatchTolerance(lateral=0.15, in_front=0.2, behind=0.35)
# The label of an occluded head may have the occluder's depth.
OPTIONAL_LABEL_TOLERANCE = MatchTolerance(lateral=0.25, in_front=0.6, behind=np.inf)
INFEASIBLE_COST = 1e6


def _assign_labels(centers: np.ndarray, labels: np.ndarray, tolerance: MatchTolerance) -> tuple[np.ndarray, np.ndarray]:
    """Return the center indices and label indices of the optimal one-to-one assignment within `tolerance`."""
    label_distances = np.linalg.norm(labels, axis=1)
    axial_distances = centers @ (labels / label_distances[:, None]).T
    lateral_distances = np.sqrt(np.maximum(np.sum(centers**2, axis=1)[:, None] - axial_distances**2, 0))
    is_feasible = (
        (lateral_distances <= tolerance.lateral)
        & (axial_distances >= label_distances - tolerance.in_front)
        & (axial_distances <= label_distances + tolerance.behind)
    )
    center_indices, label_indices = linear_sum_assignment(np.where(is_feasible, lateral_distances, INFEASIBLE_COST))
    is_match = is_feasible[center_indices, label_indices]
    return center_indices[is_match], label_indices[is_match]


def match_heads(centers: np.ndarray, labels: np.ndarray, is_required: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Match detected centers one to one with labels.

    A center that matches an optional label is neither a true positive nor a false positive.

    Parameters
    ----------
    centers : ndarray of shape (n_centers, 3), metres, in the optical frame
    labels : ndarray of shape (n_labels, 3), metres, in the optical frame
        A point on the surface of each head.
    is_required : bool ndarray of shape (n_labels,)

    Returns
    -------
    is_detected : bool ndarray of shape (n_required_labels,)
    is_false_positive : bool ndarray of shape (n_centers,)
    """
    is_detected = np.zeros(is_required.sum(), bool)
    is_false_positive = np.ones(len(centers), bool)
    center_indices, label_indices = _assign_labels(centers, labels[is_required], REQUIRED_LABEL_TOLERANCE)
    is_detected[label_indices] = True
    is_false_positive[center_indices] = False

    unmatched_indices = np.flatnonzero(is_false_positive)
    ignored_indices, _ = _assign_labels(centers[unmatched_indices], labels[~is_required], OPTIONAL_LABEL_TOLERANCE)
    is_false_positive[unmatched_indices[ignored_indices]] = False
    return is_detected, is_false_positive


@dataclass
class MatchCounts:
    """The outcome counts of a matching. A rate whose denominator is 0 is NaN."""

    true_positives: int = 0
    false_negatives: int = 0
    false_positives: int = 0
    frame_count: int = 0
    exact_frame_count: int = 0  # frames with no false negative and no false positive

    @classmethod
    def from_frame(cls, is_detected: np.ndarray, is_false_positive: np.ndarray) -> MatchCounts:
        """Count the result of `match_heads`."""
        return cls(
            true_positives=int(is_detected.sum()),
            false_negatives=int((~is_detected).sum()),
            false_positives=int(is_false_positive.sum()),
            frame_count=1,
            exact_frame_count=int(is_detected.all() and not is_false_positive.any()),
        )

    def __add__(self, other: MatchCounts) -> MatchCounts:
        return MatchCounts(**{name: count + getattr(other, name) for name, count in vars(self).items()})

    @property
    def precision(self) -> float:
        return _compute_rate(self.true_positives, self.true_positives + self.false_positives)

    @property
    def recall(self) -> float:
        return _compute_rate(self.true_positives, self.true_positives + self.false_negatives)

    @property
    def f1(self) -> float:
        error_count = self.false_negatives + self.false_positives
        return _compute_rate(2 * self.true_positives, 2 * self.true_positives + error_count)

    @property
    def exact_fraction(self) -> float:
        return _compute_rate(self.exact_frame_count, self.frame_count)


def _compute_rate(numerator: int, denominator: int) -> float:
    return numerator / denominator if denominator else np.nan


@dataclass
class HeadScores:
    """Match counts, grouped by the number of required labels in a frame."""

    by_head_count: dict[int, MatchCounts] = field(default_factory=lambda: defaultdict(MatchCounts))

    def add_frame(self, centers: np.ndarray, labels: np.ndarray, is_required: np.ndarray) -> None:
        """Score one frame. The parameters are those of `match_heads`."""
        counts = MatchCounts.from_frame(*match_heads(centers, labels, is_required))
        self.by_head_count[int(is_required.sum())] += counts

    def __add__(self, other: HeadScores) -> HeadScores:
        merged = HeadScores()
        for head_count, counts in (*self.by_head_count.items(), *other.by_head_count.items()):
            merged.by_head_count[head_count] += counts
        return merged

    @property
    def total(self) -> MatchCounts:
        return sum(self.by_head_count.values(), MatchCounts())


def stack_sensor_centers(heads: Sequence[Head]) -> np.ndarray:
    return np.reshape([np.asarray(head.center_sensor) for head in heads], (-1, 3))


def to_match_inputs(
    heads: Sequence[Head], pixel_labels: np.ndarray, camera: Camera, shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the arguments of `match_heads`. `pixel_labels` (n, 4) has the columns u, v, depth and required."""
    u, v, depths, required_flags = pixel_labels.T
    return stack_sensor_centers(heads), camera.unproject_pixels(u, v, depths, shape), required_flags > 0


def to_simulated_match_inputs(
    heads: Sequence[Head], frame: RenderedFrame, camera: Camera
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the arguments of `match_heads`, with the ground truth of a simulated `frame` as labels."""
    pixel_labels = np.reshape([(*head.label, head.required) for head in frame.heads], (-1, 4))
    return to_match_inputs(heads, pixel_labels, camera, frame.depth.shape)
