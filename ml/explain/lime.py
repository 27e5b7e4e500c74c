"""LIME's surrogate (Ribeiro and others, 2016), with the kernel and ridge of `lime_image`."""

import numpy as np

from ml.arrays import Floats
from ml.explain.coalitions import Game

KERNEL_WIDTH = 0.25
RIDGE = 1.0


def lime_weights(game: Game) -> Floats:
    """Each segment's slope in a linear model that is weighted towards the unmasked crop."""
    cosine_distance = 1 - np.sqrt(game.kept.mean(axis=1))
    weights = np.exp(-(cosine_distance**2) / (2 * KERNEL_WIDTH**2))
    kept = game.kept - np.average(game.kept, axis=0, weights=weights)
    weighted = kept.T * weights
    return np.linalg.solve(weighted @ kept + RIDGE * np.eye(kept.shape[1]), weighted @ game.values)
