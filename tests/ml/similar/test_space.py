import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import shortest_path
from sklearn.manifold import ClassicalMDS

from ml.similar.fisher import Metric
from ml.similar.space import build_space
from research.neighbours import integrated_length


def random_metric(seed, heads):
    rng = np.random.default_rng(seed)
    shapes = ((8, 30), (30,), (30, sum(heads)), (sum(heads),))
    return Metric(*(rng.normal(0, 0.25, shape).astype(np.float32) for shape in shapes), np.array(heads)), rng.normal(
        size=(40, 8)
    )


@given(st.integers(0, 1000), st.sampled_from([[3], [5], [3, 3, 5]]))
def test_line_length_agrees_with_integrating_the_fisher_matrix(seed, heads):
    metric, (start, end, *_) = random_metric(seed, heads)
    (length,) = metric.line_lengths(metric.embed(start), metric.embed(end)[None])
    assert length == pytest.approx(integrated_length(metric, start, end, 100), rel=0.01)


@given(st.integers(0, 1000))
def test_geodesic_lies_between_the_bhattacharyya_bound_and_the_straight_line(seed):
    metric, features = random_metric(seed, [3])
    new, *points = metric.embed(features)
    space = build_space(metric, np.array(points))
    geodesics = space.distances(new, space.points, space.geodesics)
    bound = 2 * np.arccos(
        np.sqrt(metric.probabilities(new[None]) * metric.probabilities(space.points)).sum(axis=1).clip(0, 1)
    )
    assert (bound <= geodesics + 5e-3).all() and (geodesics <= metric.line_lengths(new, space.points)).all()


def test_geodesics_and_map_match_scipy_and_scikit_learn():
    metric, features = random_metric(0, [3, 4])
    points = metric.embed(features)
    space = build_space(metric, points)
    paths = shortest_path(np.array([metric.line_lengths(point, points) for point in points]), directed=False)
    assert np.allclose(space.geodesics, paths, atol=1e-4)
    assert np.allclose(
        np.abs(space.position(space.geodesics)),
        np.abs(ClassicalMDS(metric="precomputed").fit_transform(paths)),
        atol=1e-3,
    )


@pytest.mark.parametrize("name", ["diagnosis", "appearance"])
def test_projecting_a_training_point_lands_on_itself(analyzer, name):
    space = analyzer.bundle.atlas.spaces[name]
    for number in range(0, len(space.points), 97):
        point = space.points[number]
        assert space.position(space.to_landmarks(point)) == pytest.approx(
            space.position(space.geodesics[number]), abs=1e-4
        )
        assert space.distances(point, space.points, space.geodesics)[number] == pytest.approx(0, abs=1e-4)
