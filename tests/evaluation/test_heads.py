import numpy as np
import pytest

from calotte.evaluation.heads import HeadScores, MatchCounts, match_heads

LABEL = np.array([[0.0, 0.0, 3.0]])


@pytest.mark.parametrize(
    ("center", "is_match"),
    [
        ((0.14, 0, 3), True),
        ((0.16, 0, 3), False),
        ((0, 0, 2.81), True),
        ((0, 0, 2.79), False),
        ((0, 0, 3.34), True),
        ((0, 0, 3.36), False),
    ],
)
def test_center_matches_a_required_label_only_within_tolerance(center, is_match):
    is_detected, is_false_positive = match_heads(np.array([center]), LABEL, np.array([True]))
    assert is_detected.tolist() == [is_match]
    assert is_false_positive.tolist() == [not is_match]


@pytest.mark.parametrize("is_required", [True, False])
def test_duplicate_detection_is_a_false_positive(is_required):
    _, is_false_positive = match_heads(np.array([[0.1, 0, 3], [0, 0, 3]]), LABEL, np.array([is_required]))
    assert is_false_positive.tolist() == [True, False]


def test_head_scores_accumulate_by_required_label_count():
    scores = HeadScores()
    scores.add_frame(LABEL, LABEL, np.array([True]))
    other_scores = HeadScores()
    other_scores.add_frame(LABEL + 1, LABEL, np.array([True]))
    other_scores.add_frame(LABEL, LABEL, np.array([False]))

    merged = scores + other_scores

    assert merged.by_head_count == {
        0: MatchCounts(frame_count=1, exact_frame_count=1),
        1: MatchCounts(true_positives=1, false_negatives=1, false_positives=1, frame_count=2, exact_frame_count=1),
    }
    assert merged.total.exact_fraction == pytest.approx(2 / 3)


def test_rates_follow_their_definitions():
    counts = MatchCounts(true_positives=6, false_negatives=4, false_positives=2)
    assert (counts.precision, counts.recall, counts.f1) == pytest.approx((6 / 8, 6 / 10, 12 / 18))
    assert np.isnan([MatchCounts().f1, MatchCounts(0, 2, 0).precision, MatchCounts(0, 0, 2).recall]).all()
