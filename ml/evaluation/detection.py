"""How well scores tell malignant images from the rest."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.metrics import roc_curve

from ml.arrays import Floats
from ml.evaluation.records import Record
from ml.metrics.intervals import Estimate, auc, estimate, logistic_fit, mean_of
from ml.model.card import BANDS, band
from ml.results import breast_score


def image_auc(records: Sequence[Record]) -> Estimate:
    return estimate(auc, *_columns(records))


def detection(
    records: Sequence[Record], threshold: float, band_edges: Sequence[float], prevalence: float
) -> dict[str, Any]:
    patients, truth, scores = _columns(records)
    called = [(record.image.patient, record.image.malignant, record.score >= threshold) for record in records]
    sensitivity = mean_of([(patient, call) for patient, malignant, call in called if malignant])
    specificity = mean_of([(patient, not call) for patient, malignant, call in called if not malignant])
    # On one class alone, accuracy only repeats sensitivity or specificity, and every band has the same share.
    mixed = len(set(truth)) == 2
    return {
        "image_auc": image_auc(records),
        "image_auc_without_calcification_only": image_auc(
            [record for record in records if not record.image.only_calcifications]
        ),
        "breast_auc": breast_auc(records),
        "threshold": threshold,
        "accuracy": mean_of([(patient, malignant == call) for patient, malignant, call in called if mixed]),
        "sensitivity": sensitivity,
        "specificity": specificity,
        "confusion": [
            [sum((m, c) == (malignant, call) for _, m, c in called) for call in (False, True)]
            for malignant in (False, True)
        ],
        "calibration_slope": estimate(_calibration_slope, patients, truth, scores),
        "prevalence": prevalence,
        "ppv": ppv(sensitivity, specificity, prevalence),
        "band_edges": list(band_edges),
        "bands": {
            name: mean_of(
                [
                    (record.image.patient, record.image.malignant)
                    for record in records
                    if mixed and band(record.score, band_edges) == name
                ]
            )
            for name in BANDS
        },
        "curves": _curves(np.array(truth, bool), np.array(scores), prevalence),
    }


def ppv(sensitivity: Estimate, specificity: Estimate, prevalence: float) -> Estimate:
    """Its interval runs from both lower ends to both upper ends, so a few lucky negatives can't make it look sure."""

    def at(found: float | None, cleared: float | None) -> float | None:
        if found is None or cleared is None or (found, cleared) == (0, 1):
            return None
        return round(prevalence * found / (prevalence * found + (1 - prevalence) * (1 - cleared)), 4)

    return Estimate(
        value=at(sensitivity["value"], specificity["value"]),
        low=at(sensitivity["low"], specificity["low"]),
        high=at(sensitivity["high"], specificity["high"]),
        count=sensitivity["count"] + specificity["count"],
    )


def _columns(records: Sequence[Record]) -> tuple[list[str], list[bool], list[float]]:
    return [r.image.patient for r in records], [r.image.malignant for r in records], [r.score for r in records]


def breast_auc(records: Sequence[Record]) -> Estimate:
    breasts = defaultdict(list)
    for record in records:
        breasts[record.image.breast].append(record)
    truth = [any(record.image.malignant for record in views) for views in breasts.values()]
    scores = [breast_score([record.score for record in views]) for views in breasts.values()]
    return estimate(auc, [patient for patient, _, _ in breasts], truth, scores)


def _calibration_slope(truth: Floats, scores: Floats) -> float:
    return logistic_fit(truth, logit(scores.clip(1e-4, 1 - 1e-4)))[0] if 0 < truth.sum() < len(truth) else float("nan")


def _curves(truth: Floats, scores: Floats, prevalence: float) -> dict[str, list[list[float]]]:
    if truth.all() or not truth.any():
        return {}
    false, found, _ = roc_curve(truth, scores)
    curves = {
        "roc": np.c_[false, found],
        # Images under a threshold go unread: the share of all work saved, against the share of cancers missed.
        "triage": np.c_[1 - prevalence * found - (1 - prevalence) * false, 1 - found],
        "calibration": np.array(
            [
                (scores[part].mean(), truth[part].mean())
                for part in np.array_split(scores.argsort(), min(6, len(scores)))
            ]
        ),
    }
    return {name: points.round(3).tolist() for name, points in curves.items()}
