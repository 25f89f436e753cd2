"""A lower bound on IDF1, from a short run of benchmarks/counting.py."""

from counting import count_identity_matches, simulate_counting

from calotte import Mount

MIN_IDF1 = 0.98


def test_idf1_on_a_simulated_doorway_does_not_regress():
    _, frames = simulate_counting(
        "structured light, 58°", Mount(3.0, 55), fps=10, door_width=1.4, passage_count=20, seed=0
    )
    true_positives, false_positives, false_negatives = count_identity_matches(frames)
    assert true_positives + false_negatives > 200
    assert 2 * true_positives / (2 * true_positives + false_positives + false_negatives) >= MIN_IDF1
