"""The spherical mixture as a scikit-learn estimator."""

# ruff: noqa: N803  (scikit-learn names the data `X`)

import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from calotte.errors import InputError
from calotte.mixture.ascending import AscendingSearch
from calotte.mixture.backfitting import Backfitting, initialize_with_kmeans
from calotte.mixture.density import sample_component
from calotte.mixture.e_step import Float64Array, compute_sparse_responsibilities
from calotte.mixture.gauss_newton import GaussNewton, compute_standard_errors
from calotte.mixture.initialization import (
    INITIAL_OUTLIER_WEIGHT,
    SphereEstimate,
    build_initial_mixture,
    initialize_from_centers,
)
from calotte.mixture.m_step import RadiusConstraint
from calotte.mixture.masking import insert_masked_rows, select_unmasked_points
from calotte.mixture.model import EMResult, Mixture, OutlierBox
from calotte.mixture.search import SphereSearch
from calotte.mixture.validity import MIN_POINT_COUNT, MINIMAL_SAMPLE_SIZE, compute_cap_fraction, find_rejection_reasons

MAX_INITIALIZATION_POINTS = 100_000
MAX_REFINEMENT_ITERATIONS = 4
MAX_BACKFIT_ITERATIONS = 5000
ASCENDING_MIN_RELATIVE_GAIN = 0.01  # the published beta
ASCENDING_LOOKAHEAD = 2
ASCENDING_KMEANS_RESTART_COUNT = 3
ASCENDING_EM_ITERATIONS = 10
MIN_RELATIVE_SCALE = 1e-13  # scale / largest coordinate of the centroid. A smaller scale is rounding error.

# In normalized coordinates, where the root mean square distance from the centroid is 1.
MIN_NORMALIZED_RADIUS = 1e-9
MAX_NORMALIZED_RADIUS = 1e4
NORMALIZED_BACKFIT_TOLERANCE = 1e-6

_POSITIVE = Interval(Real, 0, None, closed="neither")


class SphericalMixture(DensityMixin, BaseEstimator):
    """A mixture of spheres or spherical caps, with a uniform outlier class, for 3D point clouds.

    All lengths are in the unit of the points. A masked point is not fitted or scored, and has the label -1.

    Parameters
    ----------
    n_components : int, "auto" or "ascending"
        The number of spheres. "auto" estimates it, and may find none. "ascending" is the published search: it fits
        1, 2, 3 and more spheres while the log-likelihood improves by 1 %.
    radius : float, optional
        The radius of every sphere, if it is known.
    radius_range : (float, float), optional
        The minimum and maximum radius.
    sigma : float, optional
        The standard deviation of the radial noise. By default it is estimated per sphere.
    outliers : bool
        Whether the mixture has a uniform outlier class.
    centers_init : array of shape (n_components, 3), optional
    radii_init : array of shape (n_components,), optional
        Initial values, which replace the search. The fitted spheres are in their order, and otherwise sorted by weight.
    init : {"search", "kmeans"}
        The published k-means initialization requires a cloud without clutter, and `n_components` other than "auto".
    m_step : {"gauss-newton", "backfitting"}
        On a cap, the published backfitting needs hundreds of iterations, and Gauss-Newton a few.
    min_cap_angle : float
        The minimum half-angle of a cap, in degrees. A smaller cap is rejected as a plane.
    max_components : int
        The maximum number of spheres for `n_components="auto"` or "ascending".
    max_iter : int
    tol : float
        EM stops when the mean log-likelihood increases by less than `tol`. Zero runs `max_iter` iterations.
    random_state : int, RandomState or None

    Attributes
    ----------
    n_components_ : int
    centers_, center_errors_ : ndarray of shape (n_components_, 3)
        The centers, and their standard errors.
    radii_, radius_errors_, sigmas_, weights_ : ndarray of shape (n_components_,)
    outlier_weight_ : float
        Equal to `1 - weights_.sum()`.
    converged_ : bool
    n_iter_ : int
    lower_bounds_ : ndarray of shape (n_iter_,)
        The objective after each iteration of the final EM run, in which each sphere's visible area is fixed.

    Examples
    --------
    >>> directions = np.random.default_rng(0).normal(size=(500, 3))
    >>> points = 5 + 2 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    >>> SphericalMixture().fit(points).radii_.round(3)
    array([2.])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_components": [Interval(Integral, 1, None, closed="left"), StrOptions({"auto", "ascending"})],
        "radius": [_POSITIVE, None],
        "sigma": [_POSITIVE, None],
        "radius_range": ["array-like", None],
        "outliers": ["boolean"],
        "init": [StrOptions({"search", "kmeans"})],
        "m_step": [StrOptions({"gauss-newton", "backfitting"})],
        "min_cap_angle": [Interval(Real, 1, 180, closed="both")],
        "max_components": [Interval(Integral, 1, None, closed="left")],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left")],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_components: int | Literal["auto", "ascending"] = "auto",
        *,
        radius: float | None = None,
        radius_range: tuple[float, float] | None = None,
        sigma: float | None = None,
        outliers: bool = True,
        centers_init: ArrayLike | None = None,
        radii_init: ArrayLike | None = None,
        init: Literal["search", "kmeans"] = "search",
        m_step: Literal["gauss-newton", "backfitting"] = "gauss-newton",
        min_cap_angle: float = 25.0,
        max_components: int = 200,
        max_iter: int = 1000,
        tol: float = 1e-7,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_components = n_components
        self.radius = radius
        self.radius_range = radius_range
        self.sigma = sigma
        self.outliers = outliers
        self.centers_init = centers_init
        self.radii_init = radii_init
        self.init = init
        self.m_step = m_step
        self.min_cap_angle = min_cap_angle
        self.max_components = max_components
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Fit the mixture to points `X` of shape (n_points, 3)."""
        try:
            self._validate_params()
        except ValueError as error:
            raise InputError(str(error)) from error
        points = self._validate_points(X, reset=True)
        n_components = self._resolve_component_count()
        self._check_point_count(len(points), n_components)
        points = self._fit_normalization(points)
        self._outlier_box = OutlierBox.from_points(points)

        mixture = self._initialize_mixture(points, n_components)
        if len(mixture) > 1:  # The E step skips a component that is far from a whole block, so group the points.
            labels, _, _ = mixture.classify_points(points)
            points = points.take(np.argsort(labels.astype(np.int16), kind="stable"), axis=0)
        self._set_fitted_attributes(self._run_em(points, mixture, self.max_iter))
        if not self.converged_:
            warnings.warn(
                f"EM did not converge in {self.max_iter} iterations. Increase max_iter or tol, or pass centers_init.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def fit_predict(self, X: ArrayLike, y: object = None) -> NDArray[np.int64]:
        return self.fit(X).predict(X)

    def predict(self, X: ArrayLike) -> NDArray[np.int64]:
        """Return the index of each point's most likely sphere, or -1 for an outlier."""
        points = self._normalize_points(X)
        labels, _, _ = self._mixture.classify_points(points)
        return insert_masked_rows(labels, X, -1)

    def predict_proba(self, X: ArrayLike) -> Float64Array:
        """Return the responsibilities (n_points, n_components_ + 1). The last column, -1, is the outlier class."""
        points = self._normalize_points(X)
        offsets, point_indices, values = compute_sparse_responsibilities(points, *self._mixture.kernel_arguments, 0.0)
        component_indices = np.repeat(np.arange(self.n_components_), np.diff(offsets))
        responsibilities = np.zeros((len(points), self.n_components_ + 1))
        responsibilities[point_indices, component_indices] = values
        if self.outlier_weight_ > 0:
            responsibilities[:, -1] = np.maximum(1 - responsibilities.sum(axis=1), 0)
        return insert_masked_rows(responsibilities, X, [0] * self.n_components_ + [1])

    def score_samples(self, X: ArrayLike) -> Float64Array:
        """Return the log density at each point, under the published model of whole spheres. It is NaN if masked."""
        return insert_masked_rows(self._compute_log_densities(X), X, np.nan)

    def score(self, X: ArrayLike, y: object = None) -> float:
        """Return the mean log density of the points."""
        return float(self._compute_log_densities(X).mean())

    def bic(self, X: ArrayLike) -> float:
        """Return the Bayesian information criterion: lower is better."""
        log_densities = self._compute_log_densities(X)
        return float(-2 * log_densities.sum() + self._count_parameters() * np.log(len(log_densities)))

    def aic(self, X: ArrayLike) -> float:
        """Return the Akaike information criterion: lower is better."""
        return float(-2 * self._compute_log_densities(X).sum() + 2 * self._count_parameters())

    def sample(self, n_samples: int = 1) -> tuple[Float64Array, NDArray[np.int64]]:
        """Draw points (n_samples, 3) from the whole spheres and the outlier class. Return them and their labels."""
        check_is_fitted(self)
        if n_samples < 1:
            raise InputError(f"n_samples must be at least 1, got {n_samples}.")
        rng = self._create_rng()
        *counts, outlier_count = rng.multinomial(n_samples, [*self.weights_, self.outlier_weight_])
        samples = [
            center + sample_component(radius, sigma, count, rng)
            for center, radius, sigma, count in zip(self.centers_, self.radii_, self.sigmas_, counts, strict=True)
        ]
        samples.append(self._origin + self._scale * self._outlier_box.sample_points(outlier_count, rng))
        labels = np.repeat([*range(len(counts)), -1], [*counts, outlier_count])
        return np.vstack(samples), labels

    def doubts(self, X: ArrayLike) -> list[str | None]:
        """Return the rejection reason of each sphere, or None for one that passes all validity tests on `X`.

        `n_components="auto"` keeps only valid spheres. Any other `n_components` may force invalid ones.
        """
        points = self._normalize_points(X)
        return find_rejection_reasons(points, self._mixture, compute_cap_fraction(self.min_cap_angle))

    def _compute_log_densities(self, X: ArrayLike) -> Float64Array:
        points = self._normalize_points(X)
        _, _, log_densities = self._mixture.normalize_over_spheres().classify_points(points)
        return log_densities - 3 * np.log(self._scale)

    def _validate_points(self, X: ArrayLike, *, reset: bool) -> Float64Array:
        unmasked = select_unmasked_points(X)
        points = validate_data(self, unmasked, reset=reset, dtype=np.float64, order="C", ensure_all_finite=False)
        if not np.isfinite(points).all():
            raise InputError("X has NaN or infinite values. Select the finite points: X[np.isfinite(X).all(axis=1)].")
        return points

    def _fit_normalization(self, points: Float64Array) -> Float64Array:
        """Set `_origin` and `_scale`, and return the normalized points, so that the fit is invariant to both."""
        self._origin = np.einsum("ij->j", points) / len(points)
        points = points - self._origin
        self._scale = float(np.sqrt(np.vdot(points, points) / len(points)))
        if not self._scale > MIN_RELATIVE_SCALE * np.abs(self._origin).max():
            raise InputError(
                f"all points are identical. A sphere needs at least {MINIMAL_SAMPLE_SIZE} distinct points."
            )
        points /= self._scale
        return points

    def _normalize_points(self, X: ArrayLike) -> Float64Array:
        check_is_fitted(self)
        return (self._validate_points(X, reset=False) - self._origin) / self._scale

    def _resolve_component_count(self) -> int | None:
        """Return the count that `n_components` or `centers_init` sets, or None if it must be estimated."""
        n_components = None if isinstance(self.n_components, str) else int(self.n_components)
        if self.centers_init is not None:
            centers = np.asarray(self.centers_init, float)
            if n_components is None:
                n_components = len(centers) if centers.ndim else 1
            if centers.shape != (n_components, 3) or not centers.size or not np.isfinite(centers).all():
                raise InputError(
                    f"centers_init has shape {centers.shape}. Pass finite centers of shape ({n_components}, 3)."
                )
        if self.radii_init is not None:
            radii = np.asarray(self.radii_init, float)
            has_valid_radii = radii.shape == (n_components,) and np.all((radii > 0) & np.isfinite(radii))
            if self.centers_init is None or not has_valid_radii:
                raise InputError("radii_init requires centers_init, and one positive, finite radius per center.")
        if n_components is None and self.n_components == "auto" and self.init == "kmeans":
            raise InputError(
                'init="kmeans" cannot estimate the number of spheres. Pass n_components as a number, or "ascending".'
            )
        return n_components

    @staticmethod
    def _check_point_count(n_points: int, n_components: int | None) -> None:
        min_point_count = MINIMAL_SAMPLE_SIZE * n_components if n_components else MIN_POINT_COUNT
        if n_points < min_point_count:
            raise InputError(
                f"{n_points} points are too few. Each sphere needs at least {MINIMAL_SAMPLE_SIZE} points, "
                f"and estimating the number of spheres needs at least {MIN_POINT_COUNT}."
            )

    def _resolve_radius_bounds(self) -> tuple[float, float]:
        """Return the minimum and maximum radius, in the unit of the points."""
        bounds = np.asarray((0, np.inf) if self.radius_range is None else self.radius_range, float)
        if bounds.shape != (2,) or not (0 <= bounds[0] <= bounds[1] and bounds[1] > 0 and bounds[0] < np.inf):
            raise InputError(
                f"radius_range = {self.radius_range} is invalid. Pass the minimum radius, then the maximum."
            )
        min_radius, max_radius = bounds.tolist()
        if self.radius is None:
            return min_radius, max_radius
        if not min_radius <= self.radius <= max_radius:
            raise InputError(
                f"radius = {self.radius} is outside radius_range = {self.radius_range}. Pass only one of them."
            )
        return float(self.radius), float(self.radius)

    def _create_rng(self) -> np.random.Generator:
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31))

    def _create_radius_constraint(self) -> RadiusConstraint:
        min_radius, max_radius = (bound / self._scale for bound in self._resolve_radius_bounds())
        return RadiusConstraint(
            min_radius=max(min_radius, MIN_NORMALIZED_RADIUS),
            max_radius=min(max_radius, max(min_radius, MAX_NORMALIZED_RADIUS)),
        )

    def _create_gauss_newton(self) -> GaussNewton:
        constraint = self._create_radius_constraint()
        if self.sigma is None:
            return GaussNewton(constraint)
        sigma = self.sigma / self._scale
        return GaussNewton(constraint, min_sigma=sigma, max_sigma=sigma)

    def _create_backfitting(self) -> Backfitting:
        sigma = None if self.sigma is None else self.sigma / self._scale
        constraint = self._create_radius_constraint()
        return Backfitting(NORMALIZED_BACKFIT_TOLERANCE, MAX_BACKFIT_ITERATIONS, sigma, constraint)

    def _run_em(self, points: Float64Array, mixture: Mixture, max_iterations: int) -> EMResult:
        solver = self._create_backfitting() if self.m_step == "backfitting" else self._create_gauss_newton()
        return solver.fit_mixture(points, mixture, max_iterations, self.tol or -np.inf)

    def _initialize_mixture(self, points: Float64Array, n_components: int | None) -> Mixture:
        """Return the mixture from which the final EM run starts."""
        rng = self._create_rng()
        if len(points) > MAX_INITIALIZATION_POINTS:
            points = points[rng.choice(len(points), MAX_INITIALIZATION_POINTS, replace=False)]
        if n_components is None and self.n_components == "ascending":
            return self._search_ascending(points, rng)
        return self._build_mixture(points, n_components, rng)

    def _search_ascending(self, points: Float64Array, rng: np.random.Generator) -> Mixture:
        """Run the published search for K. The normalized unit stands for the metre, so K is invariant to scale."""

        def fit_mixture(n_components: int, _restart_index: int) -> tuple[Mixture, float]:
            mixture = self._build_mixture(points, n_components, rng)
            result = self._run_em(points, mixture, min(self.max_iter, ASCENDING_EM_ITERATIONS))
            return result.mixture, result.objectives[-1] * len(points)

        restart_count = ASCENDING_KMEANS_RESTART_COUNT if self.init == "kmeans" else 1
        search = AscendingSearch(ASCENDING_MIN_RELATIVE_GAIN, ASCENDING_LOOKAHEAD, restart_count)
        max_components = min(self.max_components, len(points) // MIN_POINT_COUNT)
        mixture, _ = search.select_mixture(fit_mixture, range(1, max_components + 1), len(points))
        return mixture

    def _build_mixture(self, points: Float64Array, n_components: int | None, rng: np.random.Generator) -> Mixture:
        estimates = self._estimate_spheres(points, n_components, rng)
        if not estimates:
            return build_initial_mixture([], outlier_weight=1.0, outlier_volume=self._outlier_box.volume)
        outlier_weight = INITIAL_OUTLIER_WEIGHT if self.outliers else 0.0
        mixture = build_initial_mixture(estimates, outlier_weight, self._outlier_box.volume)
        if self.m_step == "backfitting":
            return mixture
        max_iterations = min(self.max_iter, MAX_REFINEMENT_ITERATIONS)
        return self._create_gauss_newton().refine_mixture(points, mixture, max_iterations).mixture

    def _estimate_spheres(
        self, points: Float64Array, n_components: int | None, rng: np.random.Generator
    ) -> list[SphereEstimate]:
        solver = GaussNewton(self._create_radius_constraint())  # The search estimates sigma even if it is known.
        search = SphereSearch(solver, compute_cap_fraction(self.min_cap_angle), rng)
        if n_components is None:
            return search.find_spheres(points, self.max_components)
        if self.centers_init is not None:
            centers = (np.asarray(self.centers_init) - self._origin) / self._scale
            radii = self.radii_init if self.radius is None else [self.radius] * n_components
            return initialize_from_centers(points, centers, None if radii is None else np.asarray(radii) / self._scale)
        if self.init == "kmeans":
            mixture = initialize_with_kmeans(points, n_components, self._create_backfitting(), int(rng.integers(2**31)))
            estimates = [SphereEstimate.from_component(mixture, k) for k in range(len(mixture))]
        else:
            estimates = search.find_spheres(points, n_components)
        return search.fill_components(points, estimates, n_components)

    def _set_fitted_attributes(self, result: EMResult) -> None:
        """Order the components, and convert `result` from normalized coordinates to those of the points."""
        min_radius, max_radius = self._resolve_radius_bounds()
        if self.centers_init is None:
            order = np.argsort(-result.mixture.weights.round(9), kind="stable")  # Rounding errors must not break ties.
        else:
            order = np.arange(len(result.mixture))
        mixture = result.mixture.reorder_components(order)
        standard_errors = compute_standard_errors(
            result, is_radius_fixed=min_radius == max_radius, is_sigma_fixed=self.sigma is not None
        )
        standard_errors = standard_errors[order] * self._scale

        self._mixture = mixture
        self.n_components_ = len(mixture)
        self.centers_ = mixture.spheres[:, :3] * self._scale + self._origin
        self.radii_ = np.clip(mixture.spheres[:, 3] * self._scale, min_radius, max_radius)
        self.sigmas_ = np.full(len(mixture), self.sigma) if self.sigma else mixture.sigmas * self._scale
        self.weights_ = mixture.weights
        self.outlier_weight_ = float(mixture.outlier_weight)
        self.center_errors_ = standard_errors[:, :3]
        self.radius_errors_ = standard_errors[:, 3]
        self.lower_bounds_ = np.array(result.objectives[1:]) - 3 * np.log(self._scale)
        self.lower_bound_ = self.lower_bounds_[-1]
        self.n_iter_ = len(self.lower_bounds_)
        self.converged_ = result.has_converged

    def _count_parameters(self) -> int:
        min_radius, max_radius = self._resolve_radius_bounds()
        # Three center coordinates and a weight, plus the radius and sigma unless they are fixed.
        parameters_per_component = 4 + (min_radius < max_radius) + (self.sigma is None)
        parameter_count = self.n_components_ * parameters_per_component
        if not self.outliers:
            parameter_count -= 1  # The weights sum to 1.
        return max(parameter_count, 0)
