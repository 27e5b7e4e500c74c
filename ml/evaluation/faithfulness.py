"""Whether the pixels that a map ranks highest are the ones that move the model."""

import cv2
import numpy as np
from scipy.special import expit

from ml.arrays import Floats
from ml.explain.crop import log_odds
from ml.model.card import Card
from ml.model.runtime import Runtime

STEPS = 8
BLUR_SIGMA = 12


def faithfulness(runtime: Runtime, card: Card, crop: Floats, values: Floats) -> float:
    """Insertion area minus deletion area (Petsiuk and others, 2018), as the mean over a blurred and a flat fill."""
    rank = np.argsort(np.argsort(-values, axis=None, kind="stable")).reshape(crop.shape)
    # Both curves have the same two ends, which cancel.
    first = rank < crop.size * np.arange(1, STEPS)[:, None, None] / STEPS
    areas = []
    for fill in (cv2.GaussianBlur(crop, (0, 0), BLUR_SIGMA), np.full_like(crop, crop.mean())):
        inserted, deleted = (expit(log_odds(card, runtime(np.where(kept, crop, fill)))) for kept in (first, ~first))
        areas.append((inserted - deleted).sum() / STEPS)
    return float(np.mean(areas))


def baseline_maps(side: int, rng: np.random.Generator) -> dict[str, Floats]:
    """What knows nothing of the model: a disc that grows from the centre, and smooth noise."""
    rows, columns = np.indices((side, side)) - (side - 1) / 2
    return {"centred disc": -np.hypot(rows, columns), "random": cv2.resize(rng.random((6, 6)), (side, side))}


def correlation(first: Floats, second: Floats) -> float:
    """Pearson's; 0 if either map is flat."""
    return float(np.corrcoef(first.ravel(), second.ravel())[0, 1]) if np.ptp(first) and np.ptp(second) else 0.0
