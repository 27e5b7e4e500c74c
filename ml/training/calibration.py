"""Fixes a bundle's score, thresholds and bands on the val split."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

from ml.analysis import Analyzer
from ml.bundles import FILES, Bundle, check_unused, file_digest, seal_bundle
from ml.datasets.folder import LabelledImage, read_split
from ml.errors import BadDataset
from ml.evaluation import localisation
from ml.evaluation.predictions import our_predictor
from ml.evaluation.records import THRESHOLDS, Record, measure
from ml.explain.overlays import METHODS
from ml.metrics.intervals import logistic_fit
from ml.model.card import FORMAT, Card

HALF_SIZE_SHARE = 0.25
"""On val, a larger share lost accuracy on films and found no more of the large digital cancers."""
FALSE_FINDINGS_PER_IMAGE = 0.7
FINDINGS_PER_NORMAL_IMAGE = 0.5
BAND_SHARE = 0.1
"""The lower band holds this share of the cancers, and the higher band this share of the rest."""


def recalibrate(bundle: Bundle, folders: Sequence[Path], out: Path) -> Bundle:
    """A copy of a bundle with the same weights and atlas, calibrated on the first folder's val split."""
    check_unused(out)
    images, *others = (read_split(folder, "val") for folder in folders)
    if not any(lesion.malignant for image in images for lesion in image.lesions):
        raise BadDataset(f"Calibration needs lesions.csv in {folders[0]}, with a malignant lesion in the val split.")
    check_unseen(bundle, images)
    out.mkdir(parents=True, exist_ok=True)
    card = calibrate(Analyzer(bundle), images, [image for other in others for image in other])
    for name in FILES:
        shutil.copyfile(bundle.folder / name, out / name)
    return seal_bundle(out, card.model_copy(update={"recalibrated_from": bundle.kin}))


def check_unseen(bundle: Bundle, images: Sequence[LabelledImage]) -> None:
    for image in images:
        if bundle.trained_on(image.patient, file_digest(image.path)):
            raise BadDataset(
                f"The model was trained on {image.name}, or on a patient called {image.patient}, so that image can't "
                "be in the val split. If this is another person, give them another identifier."
            )


def calibrate(analyzer: Analyzer, images: Sequence[LabelledImage], outside: Sequence[LabelledImage]) -> Card:
    """`images` are like the training data. `outside` are from elsewhere, and only their normal images count."""
    uncalibrated = {"format": FORMAT, "half_size_share": HALF_SIZE_SHARE, "slope": 1, "intercept": 0}
    analyzer.card = analyzer.card.model_copy(update=uncalibrated)
    normal = [image for image in outside if not image.malignant and not image.lesions]
    records, _ = measure([*images, *normal], our_predictor(analyzer, overlays=False))
    own = [record for record in records if record.image.path not in {image.path for image in normal}]
    truth = np.array([record.image.malignant for record in own])
    if truth.all() or not truth.any():
        raise BadDataset("The val split needs both malignant and other images that the model can score.")
    raw = logit(np.clip([record.score for record in own], 1e-4, 1 - 1e-4))
    slope, intercept = logistic_fit(truth, raw)
    slope = max(slope, 0.05)  # A model that has learnt nothing must not have its order turned round.
    scores = expit(slope * raw + intercept)
    levels = np.linspace(0.01, 0.99, 99)
    # Soft calls smooth the accuracy, whose bare maximum on a small split is noise.
    accuracy = [np.mean(expit((scores - level) / 0.05 * np.where(truth, 1, -1))) for level in levels]
    edges = np.quantile(scores[truth], BAND_SHARE), np.quantile(scores[~truth], 1 - BAND_SHARE)
    described = localisation.naming(own, analyzer.card)["descriptors"]
    threshold = _finding_threshold(own, records)
    analyzer.card = analyzer.card.model_copy(
        update={
            "slope": round(slope, 4),
            "intercept": round(intercept, 4),
            "finding_threshold": threshold,
            "unproven": [kind for kind in analyzer.card.kinds if not _marks_most(own, threshold, kind)],
            "decision_threshold": round(float(levels[np.argmax(accuracy)]), 2),
            "band_edges": tuple(sorted(round(float(edge), 2) for edge in edges)),
            "descriptors": [
                name for name, found in described.items() if found["accuracy"]["value"] > found["majority"]
            ],
        }
    )
    explained, _ = measure([record.image for record in own if record.outlined], our_predictor(analyzer, overlays=True))
    dices = {
        method: np.mean([m.dice for _, m in pairs], axis=0)
        for method, pairs in localisation.map_records(explained).items()
    }
    thresholds = {method: float(THRESHOLDS[dices[method].argmax()]) if method in dices else 0.5 for method in METHODS}
    return analyzer.card.model_copy(
        update={"overlay_thresholds": {**thresholds, "consensus": min(thresholds.values())}}
    )


def _marks_most(records: Sequence[Record], threshold: float, kind: str) -> bool:
    marked = localisation.marking(records, threshold, kind)[0]
    return sum(hit for _, hit in marked) > len(marked) / 2


def _finding_threshold(own: Sequence[Record], everything: Sequence[Record]) -> float:
    """The lowest that keeps false findings within both limits."""
    for threshold in np.arange(-8, 8, 0.05):
        false, normal = localisation.marking(own, threshold)[1], localisation.marking(everything, threshold)[2]
        limits = ((false, FALSE_FINDINGS_PER_IMAGE), (normal, FINDINGS_PER_NORMAL_IMAGE))
        if all(sum(count for _, count in pairs) <= limit * len(pairs) for pairs, limit in limits):
            break
    return round(float(threshold), 2)
