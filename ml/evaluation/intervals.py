"""Figures with 95% bootstrap intervals. Patients are resampled, since a patient's images are alike."""

from collections.abc import Callable, Sequence
from typing import Any, TypedDict

import numpy as np
from scipy.stats import rankdata

from ml.arrays import Floats

RESAMPLES = 1000


class Estimate(TypedDict):
    value: float | None
    low: float | None
    high: float | None
    count: int


def estimate(statistic: Callable[..., Any], patients: Sequence[str], *columns: Sequence[Any]) -> Estimate:
    """`statistic` takes one array for each column, and may answer NaN where it is undefined."""
    arrays = [np.array(column, float) for column in columns]
    if not patients or np.isnan(value := statistic(*arrays)):
        return Estimate(value=None, low=None, high=None, count=len(patients))
    _, owners = np.unique(patients, return_inverse=True)
    people, rng, drawn = owners.max() + 1, np.random.default_rng(0), []
    for _ in range(RESAMPLES):
        rows = np.repeat(
            np.arange(len(owners)), np.bincount(rng.integers(people, size=people), minlength=people)[owners]
        )
        drawn.append(statistic(*(array[rows] for array in arrays)))
    low, high = np.nanpercentile(drawn, [2.5, 97.5])
    return Estimate(
        value=round(float(value), 4), low=round(float(low), 4), high=round(float(high), 4), count=len(patients)
    )


def mean_of(pairs: Sequence[tuple[str, float]], statistic: Callable[[Floats], Any] = np.mean) -> Estimate:
    """The mean, or another statistic, of (patient, value) pairs."""
    patients, values = [patient for patient, _ in pairs], [value for _, value in pairs]
    found = estimate(statistic, patients, values)
    if statistic is np.mean and set(values) in ({0}, {1}):
        # Every resample of none or all is the same, which would claim certainty. This is Clopper and Pearson's bound.
        bound = round(0.025 ** (1 / len(set(patients))), 4)
        found["low"], found["high"] = (bound, 1.0) if values[0] else (0.0, round(1 - bound, 4))
    return found


def auc(truth: Floats, scores: Floats) -> float:
    """By the Mann-Whitney statistic. NaN unless both classes are present."""
    positives = truth.sum()
    if positives in (0, len(truth)):
        return float("nan")
    return float(
        (rankdata(scores)[truth > 0].sum() - positives * (positives + 1) / 2) / (positives * (len(truth) - positives))
    )


def logistic_fit(truth: Floats, log_odds: Floats) -> tuple[float, float]:
    """Slope and intercept, by Newton's method. A faint ridge keeps separable data finite."""
    design, weights = np.c_[log_odds, np.ones(len(truth))], np.zeros(2)
    for _ in range(15):
        chance = 1 / (1 + np.exp(-(design @ weights).clip(-30, 30)))
        curvature = (design.T * chance * (1 - chance)) @ design + 0.01 * np.eye(2)
        weights += np.linalg.solve(curvature, design.T @ (truth - chance) - 0.01 * weights)
    return float(weights[0]), float(weights[1])
