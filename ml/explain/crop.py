"""The crop that a finding is explained on: its segments, its masked copies, and what is read from them."""

from dataclasses import replace

import cv2
import numpy as np
from skimage.segmentation import slic

from ml.arrays import Floats
from ml.explain.coalitions import play
from ml.explain.lime import lime_weights
from ml.explain.shap import shap_values
from ml.images.geometry import resize
from ml.model.card import Card
from ml.model.runtime import CELL, EARLY_CELL, Answers, Runtime
from ml.model.scan import reading_weights

SAMPLED = ("lime", "shap")
GRID = 64
SEGMENTS = 36
CENTRAL = 8
FEATHER = 2.5


def crop_side(outline: Floats) -> int:
    """Room for the lesion and its margins."""
    return int(np.clip(np.ceil(1.4 * np.ptp(outline, axis=0).max() / 32) * 32, 128, 224))


def log_odds(card: Card, answers: Answers) -> Floats:
    """What is explained: the log-odds of malignancy at each crop's centre."""
    logits = card.logits(answers.outputs)
    side = logits.shape[1] * CELL
    weights = reading_weights(logits.shape[1:], side / 2, side / 2, side / 10)
    return card.classes.malignancy(np.tensordot(weights, logits, axes=((0, 1), (1, 2))))


def segment(crop: Floats) -> Floats:
    """A stack of soft masks that add up to 1: small segments about the centre, and four large ones for the rim.

    They follow the crop's own edges. They are feathered, because the model takes a hard edge for a benign margin.
    """
    small = cv2.GaussianBlur(resize(crop, (GRID, GRID)), (0, 0), 2)
    labels = slic(small, SEGMENTS, compactness=0.5, channel_axis=None, start_label=0)
    y, x = (
        np.bincount(labels.ravel(), axis.ravel()) / np.bincount(labels.ravel())
        for axis in np.indices(labels.shape) - (GRID - 1) / 2
    )
    nearness = np.argsort(np.argsort(np.hypot(x, y)))
    merged = np.where(nearness < CENTRAL, nearness, CENTRAL + (x > 0) + 2 * (y > 0))[labels]
    masks = [cv2.GaussianBlur((merged == number).astype(np.float32), (0, 0), FEATHER) for number in np.unique(merged)]
    return np.stack([resize(mask, crop.shape) for mask in masks])


def attributions(runtime: Runtime, card: Card, crop: Floats, *, seed: int = 0) -> dict[str, Floats]:
    """LIME's and SHAP's maps of a crop: each segment's value spread over its pixels, positive for malignancy."""
    segments = segment(crop)
    cells = len(crop) // EARLY_CELL
    coarse = np.stack([resize(mask, (cells, cells)) for mask in segments])
    game = play(
        lambda kept: log_odds(card, runtime.masked(crop, np.tensordot(kept, coarse, 1))), len(coarse), seed=seed
    )
    # A linear surrogate fits log-odds best. Shapley values share out the probability, as the shap library's do.
    values = {"lime": lime_weights(game), "shap": shap_values(replace(game, values=1 / (1 + np.exp(-game.values))))}
    return {name: _spread(value, segments) for name, value in values.items()}


def _spread(values: Floats, segments: Floats) -> Floats:
    """What is hidden are cells of the early maps, and each of them draws on the pixels about it."""
    even = np.tensordot(values / segments.sum(axis=(1, 2)), segments, 1).astype(np.float32)
    return cv2.GaussianBlur(even, (0, 0), EARLY_CELL, borderType=cv2.BORDER_REFLECT)
