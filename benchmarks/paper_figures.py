"""Reproduce Figures 1 and 2 of Brazey and Portier, and attribute their method's false negatives to its steps."""

import os

os.environ["OMP_NUM_THREADS"] = "1"

import argparse
import math
from collections import Counter, defaultdict
from copy import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from calotte import Frame, HeadDetector, Mount
from calotte.config.settings import PaperSettings
from calotte.detection.results import Explanation
from calotte.evaluation.heads import HeadScores, MatchCounts, to_simulated_match_inputs
from calotte.mixture.density import sample_component
from calotte.plots.overlays import FrameView, draw_heads
from calotte.plots.scores import draw_rates
from calotte.plots.spheres import draw_cloud, get_explanation_spheres
from calotte.simulation.people import Person
from calotte.simulation.rng import RandomGenerator
from calotte.simulation.sensors import Sensor
from calotte.simulation.stage import Stage

MOUNT = Mount(3.0, 90)
GROUP_SIZES = range(1, 7)
SMALL_GROUP_SIZES = range(1, 4)
MIN_SEPARATION_M = 0.5
RESTART_PROBABILITY = 0.02  # after a rejected position, in case the people placed so far leave no free one
MATCH_RADIUS_M = 0.15
MIN_PLOTTED_HEIGHT_M = 1.0
SETTINGS_BY_VARIANT = {
    "paper": PaperSettings(),
    "paper, no lookahead and no voxels": PaperSettings(lookahead=0, voxel_size=0),
    "paper, K always 30": PaperSettings(min_components=30, max_components=30),
}


def make_group_stage(group_size: int, rng: RandomGenerator) -> Stage:
    """Place walking adults under the sensor, at least MIN_SEPARATION_M apart, by rejection sampling."""
    stage = Stage(Sensor.random(rng, "time of flight", (320, 240), 80), MOUNT).add_floor()
    while len(stage.people) < group_size:
        position = (rng.uniform(-0.8, 0.8), rng.uniform(-0.55, 0.55))
        person = Person(len(stage.people), rng.getrandbits(32), rng.uniform(1.55, 1.9), "walking")
        if all(math.dist(position, other.head_center[:2]) > MIN_SEPARATION_M for other in stage.people):
            stage.add_person(person, position, rng.uniform(-math.pi, math.pi))
        elif rng.random() < RESTART_PROBABILITY:
            stage = Stage(stage.sensor, MOUNT).add_floor()
    return stage


def describe_outcome(true_center: np.ndarray, explanation: Explanation) -> str:
    """Return "detected", or the step that lost the head at `true_center`."""

    def compute_distance(component):
        return np.linalg.norm(component.center - true_center)

    matches = [component for component in explanation.components if compute_distance(component) < MATCH_RADIUS_M]
    if not matches:
        return f"no sphere within {100 * MATCH_RADIUS_M:g} cm of the head"
    if any(component.rejected is None for component in matches):
        return "detected"
    rule, _, _ = min(matches, key=compute_distance).rejected.partition(" of ")  # The measured value follows " of ".
    return f"rejected: {rule}"


def score_variants(scenes_per_group_size: int) -> tuple[dict[str, HeadScores], Counter[str]]:
    """Return the scores of each variant and of the fast method, and the outcome counts of the published method."""
    scores_by_variant: dict[str, HeadScores] = defaultdict(HeadScores)
    outcome_counts: Counter[str] = Counter()
    for scene_index, group_size in enumerate(list(GROUP_SIZES) * scenes_per_group_size):
        rng = RandomGenerator(f"figure 2 {scene_index}")
        stage = make_group_stage(group_size, rng)
        frame = stage.render_frame(rng)
        site = stage.make_site()
        fast_heads = HeadDetector(site).detect(frame.depth)
        _, labels, is_required = to_simulated_match_inputs([], frame, site.camera)
        for variant, settings in SETTINGS_BY_VARIANT.items():
            explanation = HeadDetector(replace(site, paper=settings), "paper").explain(frame.depth)
            centers = MOUNT.to_sensor(np.reshape([head.center for head in explanation.heads], (-1, 3)))
            scores_by_variant[variant].add_frame(centers, labels, is_required)
            if variant == "paper":
                true_centers = [head.center for head in frame.heads if head.required]
                outcome_counts.update(describe_outcome(center, explanation) for center in true_centers)
        scores_by_variant["fast"].add_frame(*to_simulated_match_inputs(fast_heads, frame, site.camera))
    return scores_by_variant, outcome_counts


def get_recall_by_head_count(scores: HeadScores) -> dict[int, float]:
    return {head_count: scores.by_head_count[head_count].recall for head_count in GROUP_SIZES}


def print_results(scores_by_variant: dict[str, HeadScores], outcome_counts: Counter[str]) -> None:
    print("| Recall, by heads in the frame | 1 | 2 | 3 | 4 | 5 | 6 | All | Precision |\n|---|" + "--:|" * 8)
    for variant, scores in scores_by_variant.items():
        rates = [*get_recall_by_head_count(scores).values(), scores.total.recall, scores.total.precision]
        print(f"| {variant} | " + " | ".join(f"{rate:.1%}" for rate in rates) + " |")
    for variant, scores in scores_by_variant.items():
        counts = sum((scores.by_head_count[size] for size in SMALL_GROUP_SIZES), MatchCounts())
        print(
            f"{variant}, 1 to {SMALL_GROUP_SIZES[-1]} heads: recall {counts.recall:.1%}, "
            f"{counts.true_positives} found, {counts.false_negatives} missed, {counts.false_positives} false"
        )
    for outcome, count in outcome_counts.most_common():
        print(f"{count / outcome_counts.total():6.1%} {outcome}")


def plot_figure_1() -> Figure:
    figure = Figure(figsize=(5, 5), layout="constrained")
    axes = figure.add_subplot(projection="3d")
    axes.scatter(*sample_component(50, 1, 1000, np.random.default_rng(0)).T, s=4)
    axes.set(aspect="equal", title="1,000 samples: centre 0, radius 50, sigma 1")
    return figure


def plot_figure_2(scores_by_variant: dict[str, HeadScores]) -> Figure:
    rng = RandomGenerator("figure 2")
    stage = make_group_stage(3, rng)
    depth = stage.render_frame(rng).depth
    view = FrameView.from_frame(Frame(depth), stage.sensor.make_camera(), stage.mount)

    figure = Figure(figsize=(16, 7), layout="constrained")
    for method, axes_row in zip(("paper", "fast"), figure.subplots(2, 4), strict=True):
        depth_axes, cloud_axes, heads_axes, recall_axes = axes_row
        detector = HeadDetector(stage.make_site(), method)
        for axes, heads in ((depth_axes, []), (heads_axes, detector.detect(depth))):
            axes.imshow(draw_heads(view, heads))
            axes.set_axis_off()

        explanation = detector.explain(depth)
        is_plotted = explanation.points[:, 2] > MIN_PLOTTED_HEIGHT_M
        points = explanation.points[is_plotted]
        labels = explanation.labels[is_plotted]
        draw_cloud(cloud_axes, points, labels, *get_explanation_spheres(explanation), [0, 2])
        draw_rates(recall_axes, {"heads found": get_recall_by_head_count(scores_by_variant[method])})
        for axes, title in zip(axes_row, ("depth", "cloud and spheres", "heads", "detection rate"), strict=True):
            axes.set_title(f"{method}: {title}")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=30, help="the number of scenes per group size")
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / "docs" / "pictures")
    arguments = parser.parse_args()
    arguments.output.mkdir(exist_ok=True)
    plot_figure_1().savefig(arguments.output / "figure-1.png", dpi=80)
    scores_by_variant, outcome_counts = score_variants(arguments.scenes)
    print_results(scores_by_variant, outcome_counts)
    plot_figure_2(scores_by_variant).savefig(arguments.output / "figure-2.png", dpi=80)


if __name__ == "__main__":
    main()
