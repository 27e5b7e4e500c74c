import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import directed_hausdorff
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, jaccard_score, roc_auc_score

from ml.evaluation.detection import ppv
from ml.metrics.intervals import auc, logistic_fit, mean_of
from ml.metrics.overlap import best_dice, overlap

seeds = st.integers(0, 1000).map(np.random.default_rng)


@given(seeds)
def test_overlap_matches_scipy_and_scikit_learn(rng):
    values, truth = rng.random((12, 15)), rng.random((12, 15)) > 0.8
    region, found = values >= 0.9 * values.max(), overlap(values, 0.9, truth, step=0.5)
    points = np.argwhere(region), np.argwhere(truth)
    assert found.dice == pytest.approx(f1_score(truth.ravel(), region.ravel()))
    assert found.iou == pytest.approx(jaccard_score(truth.ravel(), region.ravel()))
    assert found.hausdorff == pytest.approx(
        max(directed_hausdorff(*points)[0], directed_hausdorff(*points[::-1])[0]) / 2, abs=1e-4
    )
    assert found.pointing == truth.flat[values.argmax()]


@given(seeds)
def test_best_dice_is_the_best_of_every_threshold(rng):
    values, truth = rng.integers(-2, 6, (9, 9)), rng.random((9, 9)) > 0.7
    assert best_dice(values, truth) == pytest.approx(
        max(f1_score(truth.ravel(), values.ravel() >= level) for level in range(1, 6))
    )


def test_an_empty_map_is_a_miss():
    found = overlap(np.zeros((4, 4)), 0.5, np.ones((4, 4), bool))
    assert (found.dice, found.hausdorff, found.pointing) == (0, None, False)


@given(seeds)
def test_auc_and_calibration_match_scikit_learn(rng):
    scores = rng.normal(size=200).round(1)
    truth = rng.random(200) < 1 / (1 + np.exp(-scores))
    reference = LogisticRegression(C=1e6).fit(scores[:, None], truth)
    assert auc(truth, scores) == pytest.approx(roc_auc_score(truth, scores))
    assert logistic_fit(truth, scores) == pytest.approx((reference.coef_[0, 0], reference.intercept_[0]), abs=0.01)


def test_more_images_of_the_same_patients_do_not_narrow_an_interval():
    pairs = [(str(number), number % 2) for number in range(100)]
    once, often = mean_of(pairs), mean_of(pairs * 4)
    assert (
        (once["low"], once["high"])
        == (often["low"], often["high"])
        == pytest.approx((0.5 - 0.098, 0.5 + 0.098), abs=0.015)
    )


def test_a_perfect_result_on_a_few_patients_is_not_called_certain():
    everyone, no_one = (mean_of([(str(number), hit) for number in range(5)]) for hit in (True, False))
    assert (everyone["low"], everyone["high"]) == pytest.approx(tuple(binomtest(5, 5).proportion_ci()), abs=1e-4)
    assert (no_one["low"], no_one["high"]) == pytest.approx(tuple(binomtest(0, 5).proportion_ci()), abs=1e-4)
    found = ppv(everyone, everyone, 0.005)
    assert found["value"] == 1 and found["low"] < 0.01
