"""Kernel SHAP (Lundberg and Lee, 2017)."""

import numpy as np

from ml.arrays import Floats
from ml.explain.coalitions import Game


def shap_values(game: Game) -> Floats:
    """Each segment's share of the change from the fully masked crop to the whole one. They add up to it."""
    players = game.kept.shape[1]
    total = game.values[0] - game.values[1]
    # An equal split meets the constraint, so what is left to fit are departures that sum to zero.
    share = game.kept.mean(axis=1)
    root = np.sqrt(game.weights)
    unexplained = game.values - game.values[1] - share * total
    departures = np.linalg.lstsq((game.kept - share[:, None]) * root[:, None], unexplained * root, rcond=1e-9)[0]
    return np.asarray(total / players + departures)
