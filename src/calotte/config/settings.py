"""The settings of the detection methods and of counting. Lengths are in metres."""

from calotte.errors import InputError
from calotte.geometry.validation import ValidatedStruct


class FastSettings(ValidatedStruct, frozen=True):
    """The `[fast]` table."""

    threshold: float = 0.5  # the minimum probability of a reported head

    def __post_init__(self) -> None:
        self.check_range("threshold", 0, 1, "a probability")


class PaperSettings(ValidatedStruct, frozen=True):
    """The `[paper]` table: the parameters that Brazey and Portier publish, then those they leave unspecified."""

    sigma: float = 0.005
    min_components: int = 2
    max_components: int = 15
    beta: float = 0.01
    em_iterations: int = 10
    backfit_tolerance: float = 0.0005
    backfit_rounds: int = 50
    min_responsibility: float = 0.5
    min_radius: float = 0.08
    max_radius: float = 0.12
    min_height: float = 1.0
    max_mean_square: float = 300e-6  # square metres

    depth_threshold: float | None = None  # default: where the optical axis is 1.2 m above the floor, up to 4 m
    above_reach: float = 0.3
    below_reach: float = 0.35
    max_points: int = 1500
    restarts: int = 3  # of k-means and EM, per component count; the highest likelihood is selected
    voxel_size: float = 0.03  # EM fits the centroids of the occupied voxels; 0 fits the points themselves
    lookahead: int = 2  # the number of further component counts to fit after one that gains less than `beta`

    def __post_init__(self) -> None:
        for key in ("sigma", "backfit_tolerance", "min_radius", "max_radius", "above_reach", "below_reach"):
            self.check_range(key, 1e-6, 3, "a length in metres")
        for key in ("min_components", "max_components", "em_iterations", "backfit_rounds", "restarts"):
            self.check_range(key, 1, 10_000, "a count")
        for key in ("beta", "min_responsibility"):
            self.check_range(key, 0, 1, "a fraction")
        self.check_range("min_height", 0, 3, "a height in metres")
        self.check_range("max_mean_square", 0, 1, "an area in square metres")
        self.check_range("depth_threshold", 0.1, 65, "a depth in metres")
        self.check_range("voxel_size", 0, 0.1, "a length in metres")
        self.check_range("lookahead", 0, 10_000, "a count")
        self.check_range("max_points", 100, 1e7, "a count")
        for min_key, max_key in (("min_components", "max_components"), ("min_radius", "max_radius")):
            if getattr(self, min_key) > getattr(self, max_key):
                raise InputError(f"{min_key} is above {max_key}: swap them")


class CountSettings(ValidatedStruct, frozen=True):
    """The `[count]` table."""

    child_height: float = 1.4  # metres; anyone shorter is a child
    start_score: float = 0.25  # the minimum score that starts a track
    continue_score: float = 0.05  # the minimum score that continues a track

    def __post_init__(self) -> None:
        self.check_range("child_height", 0, 2.5, "a height in metres")
        self.check_range("start_score", 0, 1, "a probability")
        self.check_range("continue_score", 0, self.start_score, "a probability no higher than start_score")
