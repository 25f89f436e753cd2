"""Search for the setting that a few frames contradict: first by their planes, then by their heads."""

from collections.abc import Iterable, Sequence
from copy import replace
from functools import cached_property

import numpy as np

from calotte.calibration import mismatches, mount_checks
from calotte.calibration.depth_checks import find_common_depth_scale
from calotte.calibration.depth_grid import DepthGrid, GridPlane
from calotte.calibration.encoding import Interpretation, compare_disparity_interpretation, compare_radial_interpretation
from calotte.calibration.hypotheses import HeadStatistics, Hypothesis, invert_depth
from calotte.calibration.mismatches import Mismatch
from calotte.config.site import Site
from calotte.geometry.depth_image import DepthImage
from calotte.geometry.frame import Frame
from calotte.geometry.mount import Mount

# The `flatness_gain` of an `Interpretation`.
MIN_CONCLUSIVE_FLATNESS = 0.25
MIN_SUPPORTING_FLATNESS = 0.035  # It needs the floor or the heads to agree.
MIN_UNDECIDED_FLATNESS = -0.05  # A plane that faces the sensor is flat as disparity too.

# Hypotheses.
NEAR_FOCAL_FACTORS = (0.7, 1.4)
FOCAL_FACTORS = (0.35, 0.5, 0.7, 1.4, 2.0, 2.8)
DEPTH_FACTORS = (0.1, 0.2, 0.25, 1 / 3, 0.4, 0.5, 2.0, 2.5, 3.0, 4.0, 5.0, 10.0)
DISPARITY_MEDIAN_DEPTHS_M = (2.3, 3.0, 3.9)
MIN_HYPOTHESIS_DEPTH_M = 1.0  # of the median
MAX_HYPOTHESIS_DEPTH_M = 7.0
MIN_STATIC_FACTOR = 1.8
MIN_UNIT_FACTOR = 3.5  # Nobody mistakes a height by this factor.

# Heads that confirm the settings, and heads that reject them. A gain is the ratio of two scores.
FIRST_IMAGE_COUNT = 3
COMPARED_IMAGE_COUNT = 2
MIN_CONFIRMING_SCORE = 8.0
MIN_CONFIDENT_COUNT = 3
MIN_REJECTING_SCORE = 18.0
MIN_SUSPECT_SCORE = 6.0
MIN_GAIN = 1.8
GAIN_MARGIN = 12.0  # added to the score that MIN_GAIN gives, since the scores of a few heads vary widely
MIN_STATIC_GAIN = 6.0  # for fewer than MIN_CONFIDENT_COUNT distinct heads
MIN_SUPPORTED_GAIN = 1.1  # for a hypothesis that the planes support
MIN_FLOOR_GAIN = 1.3
MIN_VETO_GAIN = 1.5  # of the configured mount over a plane that contradicts it


class MismatchSearch:
    """Test `site` against `frames`. Without a mount in `site`, each plane that may be the floor gives one."""

    def __init__(
        self, frames: Sequence[Frame], images: list[DepthImage], site: Site, *, is_mount_estimated: bool
    ) -> None:
        self._frames = frames
        self._site = site
        self._images = images
        self._grid = DepthGrid.from_images(self._images)
        self._planes = self._grid.find_planes()
        self._statistics: dict[Hypothesis, HeadStatistics] = {}
        mount = site.mount
        self.is_floor_confirmed = mount is not None and mount_checks.is_mount_confirmed(self._planes, mount)
        self._is_mount_unconfirmed = mount is not None and not (self.is_floor_confirmed or is_mount_estimated)
        # The planes that may be the floor instead of the configured one.
        self._floors = [
            plane
            for plane in mount_checks.list_floor_candidates(self._planes)
            if mount is None
            or (self._is_mount_unconfirmed and not mount_checks.is_staircase(plane, self._planes, self._grid, mount))
        ]
        # Where no plane competes with the configured floor, a head at an unusual height is no evidence against it.
        self._unrivaled_hypothesis = Hypothesis(mount) if mount and not (self._floors or is_mount_estimated) else None

    @property
    def has_confirming_heads(self) -> bool:
        return self._baseline_score >= MIN_CONFIRMING_SCORE

    def find_encoding_mismatch(self) -> Mismatch | None:
        """Return a mismatch if the planes show that the values are disparity, or that `radial_range` is wrong."""
        if self._frames[0].is_cloud:
            return None
        radial = compare_radial_interpretation(self._grid, self._planes, self._site.camera.radial_range)
        # Disparity gives no heads, and stairs above a floor can resemble one inverted plane.
        is_inverted = self._disparity.flatness_gain >= max(radial.flatness_gain, MIN_CONCLUSIVE_FLATNESS)
        if is_inverted and not self.is_floor_confirmed and self._baseline_score < MIN_CONFIRMING_SCORE:
            return mismatches.make_disparity_mismatch()
        if radial.flatness_gain >= MIN_SUPPORTING_FLATNESS and self._is_radial_mismatch(radial):
            return mismatches.make_radial_mismatch(self._site)
        if self._disparity.flatness_gain >= MIN_SUPPORTING_FLATNESS:
            return self._find_disparity_mismatch_by_heads()
        return None

    def find_geometry_mismatch(self) -> Mismatch | None:
        """Return a mismatch of the depth scale, the intrinsics or the mount, or disparity that only heads show."""
        if not np.isfinite(self._grid.depth).any():
            return None
        floor = self._find_contradicting_floor()
        if floor is None and self._is_confirmed_by_heads():
            return None
        mismatch = self._find_focal_mismatch_by_floor(floor) or self._find_mismatch_by_heads(floor)
        if mismatch and mismatch.is_certain:
            return mismatch
        return self._find_disparity_mismatch_by_heads() or (self._explain_floor(floor) if floor else mismatch)

    @cached_property
    def _disparity(self) -> Interpretation:
        return compare_disparity_interpretation(self._grid, self._planes)

    @cached_property
    def _median_depth(self) -> float:
        return float(np.nanmedian(self._grid.depth))

    @cached_property
    def _mounts(self) -> list[Mount]:
        """The configured mount, and those of the planes that may be the floor instead."""
        return [mount for mount in (self._site.mount, *(floor.mount for floor in self._floors)) if mount]

    @cached_property
    def _baseline_score(self) -> float:
        """The best score with the configured camera."""
        return max((self._evaluate_hypothesis(Hypothesis(mount)).score for mount in self._mounts), default=0.0)

    def _evaluate_hypothesis(self, hypothesis: Hypothesis) -> HeadStatistics:
        if hypothesis not in self._statistics:
            is_any_height = hypothesis == self._unrivaled_hypothesis
            self._statistics[hypothesis] = hypothesis.evaluate_heads(self._images, is_any_height=is_any_height)
        return self._statistics[hypothesis]

    def _select_best(self, hypotheses: Iterable[Hypothesis]) -> Hypothesis | None:
        return max(hypotheses, key=lambda hypothesis: self._evaluate_hypothesis(hypothesis).score, default=None)

    def _is_rejected_by(self, statistics: HeadStatistics, *, is_supported: bool = False) -> bool:
        """Return whether `statistics`, for other settings, rejects the configured camera."""
        baseline_score = self._baseline_score
        min_score = MIN_SUPPORTED_GAIN * baseline_score if is_supported else MIN_GAIN * baseline_score + GAIN_MARGIN
        return statistics.confident_count >= MIN_CONFIDENT_COUNT and statistics.score >= max(
            MIN_REJECTING_SCORE, min_score
        )

    def _is_suspect(self, statistics: HeadStatistics) -> bool:
        """Return whether `statistics` has a confident head where the configured camera gives next to none."""
        return statistics.score >= max(MIN_SUSPECT_SCORE, MIN_STATIC_GAIN * self._baseline_score)

    def _is_rejected_by_static_head(self, statistics: HeadStatistics) -> bool:
        return self._is_suspect(statistics) and statistics.observation_count >= MIN_CONFIDENT_COUNT

    def _is_radial_mismatch(self, radial: Interpretation) -> bool:
        mount = self._site.mount
        if radial.flatness_gain >= MIN_CONCLUSIVE_FLATNESS:
            return True
        if mount and not self.is_floor_confirmed and mount_checks.is_mount_confirmed(radial.planes, mount):
            return True
        camera = replace(self._site.camera, radial_range=not self._site.camera.radial_range)
        images = [DepthImage.from_frame(frame, camera) for frame in self._frames]
        return any(
            self._is_rejected_by(Hypothesis(floor.mount).evaluate_heads(images), is_supported=True)
            for floor in mount_checks.list_floor_candidates(radial.planes)
        )

    def _find_disparity_mismatch_by_heads(self) -> Mismatch | None:
        if self._frames[0].is_cloud or self._disparity.flatness_gain < MIN_UNDECIDED_FLATNESS:
            return None
        floors = mount_checks.list_floor_candidates(self._disparity.planes)
        if not floors or self._baseline_score >= MIN_REJECTING_SCORE:
            return None
        numerator = self._median_depth * DISPARITY_MEDIAN_DEPTHS_M[0]
        images = [invert_depth(image, numerator) for image in self._images]
        for floor in floors:
            mount = floor._replace(distance=floor.distance * numerator).mount
            for median_depth in DISPARITY_MEDIAN_DEPTHS_M:
                hypothesis = Hypothesis.from_floor(mount, depth_factor=median_depth / DISPARITY_MEDIAN_DEPTHS_M[0])
                statistics = hypothesis.evaluate_heads(images)
                if self._is_rejected_by(statistics) or self._is_rejected_by_static_head(statistics):
                    return mismatches.make_disparity_mismatch()
        return None

    def _find_contradicting_floor(self) -> GridPlane | None:
        """Return the plane that its geometry or the people on it show to be the floor, against the configured one."""
        mount = self._site.mount
        if mount is None or not self._floors:
            return None
        mount_score = self._evaluate_hypothesis(Hypothesis(mount)).score
        scores = [self._evaluate_hypothesis(Hypothesis(floor.mount)).score for floor in self._floors]
        if max(scores) >= MIN_FLOOR_GAIN * mount_score + MIN_CONFIRMING_SCORE:
            return self._floors[int(np.argmax(scores))]
        contradicting_floors = [
            floor
            for floor, score in zip(self._floors, scores, strict=True)
            if mount_checks.is_mount_contradicted(floor, mount)
            and mount_score < max(MIN_CONFIRMING_SCORE, MIN_VETO_GAIN * score)
        ]
        return min(contradicting_floors, key=lambda floor: floor.compute_angle(mount.up), default=None)

    def _is_confirmed_by_heads(self) -> bool:
        """Return whether there are heads, which a slightly longer or shorter focal length does not improve."""
        mount = self._site.mount
        if mount is None:
            return self._baseline_score >= MIN_CONFIRMING_SCORE
        images = self._images[:FIRST_IMAGE_COUNT]
        statistics = Hypothesis(mount).evaluate_heads(images)
        if statistics.score < MIN_CONFIRMING_SCORE:
            images = self._images
            statistics = self._evaluate_hypothesis(Hypothesis(mount))
        if statistics.score < MIN_CONFIRMING_SCORE:
            return False
        images = [images[index] for index in statistics.image_indices[:COMPARED_IMAGE_COUNT]]
        score = Hypothesis(mount).evaluate_heads(images).score
        return self._frames[0].is_cloud or all(
            Hypothesis.from_floor(mount, focal_factor=factor).evaluate_heads(images).score <= score
            for factor in NEAR_FOCAL_FACTORS
        )

    def _find_focal_mismatch_by_floor(self, floor: GridPlane | None) -> Mismatch | None:
        mount = self._site.mount
        if floor is None or mount is None or self._frames[0].is_cloud:
            return None
        focal_factor = mount_checks.fit_focal_factor(floor, mount)
        if focal_factor is None:
            return None
        statistics = self._evaluate_hypothesis(Hypothesis(mount, focal_factor=focal_factor))
        if self._baseline_score >= max(MIN_CONFIRMING_SCORE, MIN_GAIN * statistics.score):
            return None
        return mismatches.make_focal_mismatch(self._site, focal_factor, is_from_heads=self._is_rejected_by(statistics))

    def _find_mismatch_by_heads(self, floor: GridPlane | None) -> Mismatch | None:
        best = self._select_best(self._list_scale_hypotheses(floor))
        # Without a mount, a wrong focal length is left to the test with the estimated one.
        if self._site.mount or (best and self._evaluate_hypothesis(best).score >= MIN_SUSPECT_SCORE):
            rivals = [*self._list_focal_hypotheses(), *self._list_upside_down_hypotheses(floor)]
            best = self._select_best([best, *rivals] if best else rivals)
        if best is None:
            return None
        statistics = self._evaluate_hypothesis(best)
        is_certain = self._is_rejected_by(statistics)
        if not is_certain:
            # One head may be a child's, or wear a hat, so it tells nothing about a small factor.
            factor = best.depth_factor * best.focal_factor
            if max(factor, 1 / factor) < MIN_STATIC_FACTOR or not self._is_suspect(statistics):
                return None
            is_certain = self._is_rejected_by_static_head(statistics)
        if best.depth_factor != 1:
            mismatch = self._make_scale_mismatch(best)
        elif best.focal_factor != 1:
            mismatch = mismatches.make_focal_mismatch(self._site, best.focal_factor, is_from_heads=True)
        else:
            mismatch = mismatches.make_upside_down_mismatch(best.mount)
        return mismatch._replace(is_certain=is_certain)

    def _make_scale_mismatch(self, best: Hypothesis) -> Mismatch:
        """Heads give the scale within about a quarter, so it is corrected only if one common unit fits them."""
        common_factors = {
            hypothesis.depth_factor
            for hypothesis, statistics in self._statistics.items()
            if hypothesis.depth_factor != 1
            and self._is_common_depth_factor(hypothesis.depth_factor)
            and MIN_VETO_GAIN * statistics.score >= self._evaluate_hypothesis(best).score
        }
        is_unique = len(common_factors) == 1
        factor = common_factors.pop() if is_unique else best.depth_factor
        is_correctable = is_unique and self._site.mount in (None, best.mount)
        return mismatches.make_scale_mismatch(
            self._site, self._frames[0], factor, "heads are", is_correctable=is_correctable
        )

    def _list_scale_hypotheses(self, floor: GridPlane | None) -> list[Hypothesis]:
        mount = self._site.mount
        factors = [factor for factor in DEPTH_FACTORS if self._is_plausible_depth_factor(factor)]
        if mount and floor and mount_checks.is_level(floor, mount):
            return [Hypothesis(mount, mount.height / floor.distance)]
        if mount and self._is_mount_unconfirmed:
            return [Hypothesis(mount, factor) for factor in factors]
        return [Hypothesis.from_floor(mount, depth_factor=factor) for mount in self._mounts for factor in factors]

    def _list_focal_hypotheses(self) -> list[Hypothesis]:
        mount = self._site.mount
        if self._frames[0].is_cloud:
            return []
        if mount and self._is_mount_unconfirmed:
            return [Hypothesis(mount, focal_factor=factor) for factor in FOCAL_FACTORS]
        return [Hypothesis.from_floor(mount, focal_factor=factor) for mount in self._mounts for factor in FOCAL_FACTORS]

    def _list_upside_down_hypotheses(self, floor: GridPlane | None) -> list[Hypothesis]:
        mount = self._site.mount
        if mount is None or floor or not self._is_mount_unconfirmed:
            return []
        return [Hypothesis(replace(mount, roll=mount.roll % 360 - 180))]

    def _is_common_depth_factor(self, factor: float) -> bool:
        depth_scale = self._frames[0].get_depth_scale(self._site.camera.depth_scale)
        return find_common_depth_scale(factor * depth_scale) is not None

    def _is_plausible_depth_factor(self, factor: float) -> bool:
        return MIN_HYPOTHESIS_DEPTH_M <= factor * self._median_depth <= MAX_HYPOTHESIS_DEPTH_M

    def _explain_floor(self, floor: GridPlane) -> Mismatch:
        """Return the one setting that puts `floor` away from the configured floor: by default, the mount."""
        mount = self._site.mount
        assert mount is not None
        frame = self._frames[0]
        depth_factor = mount.height / floor.distance
        if (
            self._baseline_score < MIN_REJECTING_SCORE
            and mount_checks.is_level(floor, mount)
            and max(depth_factor, 1 / depth_factor) >= MIN_UNIT_FACTOR
            and self._is_plausible_depth_factor(depth_factor)
            and self._is_common_depth_factor(depth_factor)
        ):
            return mismatches.make_scale_mismatch(self._site, frame, depth_factor, "the floor is", is_correctable=True)
        return mismatches.make_mount_mismatch(self._site, floor.mount, is_floor_clear=mount_checks.is_clear(floor))
