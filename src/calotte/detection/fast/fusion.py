"""Combine the scores that several views of one cloud give to the same head."""

import numpy as np
from numpy.typing import NDArray

MATCH_RADIUS_M = 0.3
VOTE_COUNT = 3  # A head is seen from the sides that a real sensor saw, while a false one seldom repeats.
SINGLE_VOTE_PENALTY = 2.5  # One clear view suffices for a head that only one sensor saw.
MIN_LOGIT = -3.5  # the vote of a view without a fit there
MAX_LOGIT = 6.0
RANK_WEIGHT = 0.05  # ranks the fits of one head by their own logits


def fuse_scores(
    centers: NDArray[np.float64], scores: NDArray[np.float64], view_indices: NDArray[np.int64]
) -> NDArray[np.float64]:
    """Return each fit's score from the mean logit of the VOTE_COUNT views that rate its position highest.

    The best logit less SINGLE_VOTE_PENALTY applies if it is higher.
    `view_indices` is 0 for the cloud's own viewpoint, whose scores are never lowered.
    """
    with np.errstate(divide="ignore"):
        logits = np.minimum(np.log(scores) - np.log1p(-scores), MAX_LOGIT)
    indices = np.flatnonzero(logits > MIN_LOGIT)
    fused_scores = scores.copy()
    for index in indices:
        neighbors = indices[np.linalg.norm(centers[indices] - centers[index], axis=1) < MATCH_RADIUS_M]
        votes = np.full(view_indices.max() + VOTE_COUNT, MIN_LOGIT)
        np.maximum.at(votes, view_indices[neighbors], logits[neighbors])
        logit = max(np.sort(votes)[-VOTE_COUNT:].mean(), votes.max() - SINGLE_VOTE_PENALTY)
        logit += RANK_WEIGHT * (logits[index] - votes.max())
        fused_scores[index] = 1 / (1 + np.exp(-logit))
    return np.where(view_indices == 0, np.maximum(scores, fused_scores), fused_scores)
