"""Figures with 95% bootstrap intervals. Patients are resampled, since a patient's images are alike."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypedDict

import numpy as np
from scipy.stats import DegenerateDataWarning, binomtest, bootstrap, mannwhitneyu
from sklearn.linear_model import LogisticRegression

from ml.arrays import Floats, Integers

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
    people = np.arange(owners.max() + 1)

    def of_patients(drawn: Integers) -> float:
        rows = np.repeat(np.arange(len(owners)), np.bincount(drawn, minlength=len(people))[owners])
        return float(statistic(*(array[rows] for array in arrays)))

    low = high = value
    if len(people) > 1:
        with warnings.catch_warnings(action="ignore", category=DegenerateDataWarning):
            found = bootstrap((people,), of_patients, n_resamples=RESAMPLES, method="percentile", rng=0)
        # A resample with one class has no AUC, which would make SciPy's own interval NaN.
        low, high = np.nanpercentile(found.bootstrap_distribution, [2.5, 97.5])
    return Estimate(
        value=round(float(value), 4), low=round(float(low), 4), high=round(float(high), 4), count=len(patients)
    )


def mean_of(pairs: Sequence[tuple[str, float]], statistic: Callable[[Floats], Any] = np.mean) -> Estimate:
    """The mean, or another statistic, of (patient, value) pairs."""
    patients, values = [patient for patient, _ in pairs], [value for _, value in pairs]
    found = estimate(statistic, patients, values)
    if statistic is np.mean and set(values) in ({0}, {1}):
        # Every resample of none or all is the same, which would claim certainty. This is Clopper and Pearson's bound.
        people = len(set(patients))
        bounds = binomtest(people if values[0] else 0, people).proportion_ci()
        found["low"], found["high"] = round(float(bounds.low), 4), round(float(bounds.high), 4)
    return found


def auc(truth: Floats, scores: Floats) -> float:
    """By the Mann-Whitney statistic. NaN unless both classes are present."""
    positive, negative = scores[truth > 0], scores[truth == 0]
    if not (len(positive) and len(negative)):
        return float("nan")
    return float(mannwhitneyu(positive, negative, method="asymptotic").statistic / (len(positive) * len(negative)))


def logistic_fit(truth: Floats, log_odds: Floats) -> tuple[float, float]:
    """Slope and intercept. A faint ridge keeps separable data finite."""
    fit = LogisticRegression(alpha=0.01, solver="newton-cholesky").fit(log_odds[:, None], truth)
    return float(fit.coef_[0, 0]), float(fit.intercept_[0])
