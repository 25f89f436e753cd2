import doctest
import pickle
import tracemalloc

import numpy as np
import pytest
from clouds import compute_center_error_bound, sample_cap, sample_hemispheres, sample_non_spherical_cloud
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from calotte import InputError, SphericalMixture
from calotte.mixture import estimator

HEMISPHERE_POINTS = sample_cap(np.random.default_rng(0))


@pytest.fixture(scope="module")
def three_hemispheres():
    """Points with 20 % clutter, and the true spheres."""
    return sample_hemispheres(np.random.default_rng(0), 3)


def assert_spheres_match(model, expected_spheres, tolerance=0.03):
    assert model.n_components_ == len(expected_spheres)
    fitted_spheres = np.column_stack([model.centers_, model.radii_])
    pairwise_errors = np.abs(fitted_spheres[:, None] - expected_spheres).max(axis=2)
    assert pairwise_errors.min(axis=0).max() < tolerance


def test_docstring_examples_pass():
    results = doctest.testmod(estimator)
    assert results.attempted > 0
    assert results.failed == 0


@pytest.mark.parametrize("sphere_count", range(1, 11))
def test_auto_finds_hemispheres_in_clutter(sphere_count):
    points, spheres = sample_hemispheres(np.random.default_rng(sphere_count), sphere_count)
    assert_spheres_match(SphericalMixture().fit(points), spheres, tolerance=0.04)


@pytest.mark.parametrize("kind", ["clutter", "plane", "pipe", "corner", "blob"])
def test_auto_finds_no_component_in_non_spherical_clouds(kind):
    for seed in range(4):
        points = sample_non_spherical_cloud(np.random.default_rng(seed), kind)
        model = SphericalMixture().fit(points)
        assert model.centers_.shape == (0, 3)
        assert model.outlier_weight_ == 1
        assert set(model.predict(points)) == {-1}
        assert np.isfinite(model.score(points))


def test_duplicate_points_create_no_spurious_spheres():
    points = np.repeat(sample_cap(np.random.default_rng(0), point_count=60), 20, axis=0)
    assert_spheres_match(SphericalMixture().fit(points), np.array([[0, 0, 0, 1]]))


def test_auto_finds_small_targets_among_large_planes():
    rng = np.random.default_rng(0)
    spheres = np.array([[0.3, 0.2, -0.96, 0.04], [-0.5, 0.5, -0.5, 0.04]])
    targets = [sample_cap(rng, sphere[:3], sphere[3], 0.001, 150) for sphere in spheres]
    walls = rng.uniform(-1, 1, (60_000, 3))
    walls[np.arange(len(walls)), rng.integers(3, size=len(walls))] = rng.normal(-1, 0.001, len(walls))
    assert_spheres_match(SphericalMixture().fit(np.vstack([walls, *targets])), spheres, tolerance=0.002)


@pytest.mark.parametrize("half_angle_deg", [90, 50])
def test_center_error_is_near_the_cramer_rao_bound_and_intervals_have_nominal_coverage(half_angle_deg):
    rng = np.random.default_rng(0)
    models = [SphericalMixture().fit(sample_cap(rng, (0, 0, 0), 100, 5, 1000, half_angle_deg)) for _ in range(150)]
    centers = np.vstack([model.centers_ for model in models])
    standard_errors = np.vstack([model.center_errors_ for model in models])
    assert len(centers) == 150
    assert all(model.converged_ for model in models)  # Without outliers, the outlier weight decays slowly.
    assert np.sqrt(np.mean(np.sum(centers**2, axis=1))) < 1.25 * compute_center_error_bound(5, 1000, half_angle_deg)
    assert 0.92 <= np.mean(np.abs(centers) < 1.96 * standard_errors) <= 0.98


@pytest.mark.parametrize(("scale", "offset"), [(1000, 0), (1e-3, 0), (1, (500_000, 5_400_000, 100))])
def test_fit_is_equivariant_to_scale_and_translation(three_hemispheres, scale, offset):
    points, _ = three_hemispheres
    transformed_points = points * scale + offset
    original = SphericalMixture().fit(points)
    transformed = SphericalMixture().fit(transformed_points)
    assert_allclose((transformed.centers_ - offset) / scale, original.centers_, rtol=0, atol=1e-6)
    assert_allclose(transformed.radii_ / scale, original.radii_, rtol=0, atol=1e-6)
    assert transformed.score(transformed_points) == pytest.approx(original.score(points) - 3 * np.log(scale), abs=1e-5)


@pytest.mark.parametrize("scan_id", range(101, 107))
def test_laser_scan_gives_the_reference_radius(shared, scan_id):
    model = SphericalMixture().fit(np.loadtxt(shared / "spheres" / f"SPH{scan_id}.xyz"))
    assert_allclose(model.radii_, [0.05], rtol=0, atol=0.0003)
    assert model.n_components_ == 1


def test_fit_applies_constructor_parameters(three_hemispheres):
    points, spheres = three_hemispheres
    centers = spheres[:, :3]
    assert set(SphericalMixture(3, radius=1.0).fit(points).radii_) == {1.0}
    assert set(SphericalMixture(3, sigma=0.04).fit(points).sigmas_) == {0.04}
    bounded_radii = SphericalMixture(3, radius_range=(0.98, 1.0)).fit(points).radii_
    assert np.all((bounded_radii >= 0.98) & (bounded_radii <= 1.0))
    assert_allclose(SphericalMixture(centers_init=centers + 0.1).fit(points).centers_, centers, atol=0.03)
    assert_spheres_match(SphericalMixture(3, m_step="backfitting").fit(points), spheres)


def test_kmeans_and_backfitting_fit_a_cloud_without_clutter():
    rng = np.random.default_rng(0)
    spheres = np.array([[0, 0, 0, 1], [4, 0, 0, 1.2]])
    points = np.vstack([sample_cap(rng, sphere[:3], sphere[3]) for sphere in spheres])
    model = SphericalMixture(2, init="kmeans", m_step="backfitting", outliers=False).fit(points)
    assert_spheres_match(model, spheres)
    assert model.predict(points).min() == 0
    assert model.outlier_weight_ == 0


def test_surplus_component_is_returned_with_a_rejection_reason(three_hemispheres):
    points, _ = three_hemispheres
    with np.errstate(all="raise"):
        model = SphericalMixture(4).fit(points)
    assert model.n_components_ == 4
    assert model.doubts(points).count(None) == 3


@pytest.mark.parametrize("point_count", [4, 6, 12])
def test_small_noise_free_sample_gives_the_exact_sphere(point_count):
    points = sample_cap(np.random.default_rng(0), (1, 2, 3), 2, 0, point_count)
    assert_spheres_match(SphericalMixture(1).fit(points), np.array([[1, 2, 3, 2]]), tolerance=1e-5)


def test_predict_before_fit_raises_not_fitted_error():
    with pytest.raises(NotFittedError):
        SphericalMixture().predict(HEMISPHERE_POINTS)


def test_estimator_supports_clone_pickle_and_pipeline(three_hemispheres):
    points, _ = three_hemispheres
    model = SphericalMixture(3).fit(points)
    assert_allclose(clone(model).fit(points).centers_, model.centers_)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(points), model.predict(points))
    pipeline = make_pipeline(FunctionTransformer(np.negative), clone(model))
    assert pipeline.fit(points).score(points) == pytest.approx(model.score(points))


def test_grid_search_and_bic_prefer_the_true_component_count(three_hemispheres):
    points, _ = three_hemispheres
    grid_search = GridSearchCV(SphericalMixture(), {"n_components": [1, 2, 3]}, cv=3).fit(points)
    assert grid_search.best_params_ == {"n_components": 3}
    model = SphericalMixture(3).fit(points)
    assert model.aic(points) < model.bic(points) < SphericalMixture(2).fit(points).bic(points)


def test_fit_warns_when_max_iter_is_reached(three_hemispheres):
    points, _ = three_hemispheres
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        SphericalMixture(3, max_iter=3, tol=0).fit(points)


def test_responsibilities_sum_to_one_and_match_labels(three_hemispheres):
    points, _ = three_hemispheres
    model = SphericalMixture().fit(points)
    responsibilities = model.predict_proba(points)
    assert_allclose(responsibilities.sum(axis=1), 1)
    assert np.array_equal(responsibilities.argmax(axis=1), model.predict(points) % 4)  # Label -1 is column 3.


def test_samples_follow_the_fitted_model(three_hemispheres):
    points, spheres = three_hemispheres
    samples, labels = SphericalMixture().fit(points).sample(5000)
    assert np.mean(labels == -1) == pytest.approx(0.2, abs=0.04)
    assert_spheres_match(SphericalMixture().fit(samples), spheres)


def test_fit_allocates_no_dense_responsibility_matrix():
    rng = np.random.default_rng(0)
    centers = np.column_stack([3.0 * np.arange(60), np.zeros((60, 2))])
    points = np.vstack([sample_cap(rng, center, point_count=1000) for center in centers])
    SphericalMixture(centers_init=centers[:2]).fit(points[:2000])  # Excludes compilation from the measurement.

    tracemalloc.start()
    SphericalMixture(centers_init=centers).fit(points)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    dense_matrix_bytes = len(points) * len(centers) * 8
    assert peak_bytes < dense_matrix_bytes / 3


@pytest.mark.parametrize(
    ("points", "parameters", "message"),
    [
        (HEMISPHERE_POINTS[:3], {"n_components": 1}, "at least 4"),
        (HEMISPHERE_POINTS[:8], {}, "at least 10"),
        (np.full((50, 3), 0.1), {}, "identical"),
        (np.vstack([HEMISPHERE_POINTS, [np.nan, 0, 0]]), {}, "NaN or infinite"),
        (HEMISPHERE_POINTS.T, {}, r"shape \(n_points, 3\)"),
        (HEMISPHERE_POINTS[0], {}, r"shape \(n_points, 3\)"),
        (HEMISPHERE_POINTS, {"n_components": 0}, "n_components"),
        (HEMISPHERE_POINTS, {"radius_range": (2, 1)}, "minimum radius, then the maximum"),
        (HEMISPHERE_POINTS, {"n_components": 2, "centers_init": [[0, 0, 0]]}, r"shape \(2, 3\)"),
        (HEMISPHERE_POINTS, {"init": "kmeans"}, "as a number"),
    ],
)
def test_invalid_input_raises_an_error_that_states_the_requirement(points, parameters, message):
    with pytest.raises(InputError, match=message):
        SphericalMixture(**parameters).fit(points)
