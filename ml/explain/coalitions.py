"""One set of masked copies of a crop, evaluated once, that LIME and SHAP are both fitted to."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np

from ml.arrays import Floats, Integers, Mask

BUDGET = 144
"""Masked copies for one finding."""


@dataclass(frozen=True, slots=True)
class Game:
    kept: Mask
    """A row for each masked copy and a column for each segment. Row 0 keeps all, and row 1 none."""
    weights: Floats
    """Each row's share of the Shapley kernel."""
    values: Floats


def play(value: Callable[[Mask], Floats], players: int, *, seed: int = 0, budget: int = BUDGET) -> Game:
    kept, weights = design(players, budget, np.random.default_rng(seed))
    return Game(kept, weights, value(kept))


def design(players: int, budget: int, rng: np.random.Generator) -> tuple[Mask, Floats]:
    """Coalitions beside their complements, which cancels every pairwise interaction.

    Sizes are listed in full, smallest first, while the budget allows, so a small game is solved exactly.
    The rest is shared out by the Shapley kernel's mass (Covert and Lee, 2021).
    """
    mass = {size: (1 if 2 * size < players else 0.5) / (size * (players - size)) for size in range(1, players // 2 + 1)}
    rows, weights = [np.ones(players, bool)], [0.0]
    for size in list(mass):
        members = [chosen for chosen in _first(players, size, budget) if 2 * size < players or 0 in chosen]
        spare = budget // 2 - len(rows)
        if size > 1 and 2**players > budget and (comb(players, size) > spare * mass[size] / sum(mass.values())):
            break
        rows += [np.isin(np.arange(players), chosen) for chosen in members]
        weights += [mass.pop(size) / len(members)] * len(members)
    if mass:
        count = max(players, budget // 2 - len(rows))
        shares = np.cumsum(list(mass.values())) / sum(mass.values())
        sizes = np.array(list(mass))[np.searchsorted(shares, (np.arange(count) + 0.5) / count)]
        rows += list(_balanced(players, sizes, rng))
        weights += [sum(mass.values()) / count] * count
    half = np.array(rows)
    return np.stack([half, ~half], axis=1).reshape(-1, players), np.repeat(weights, 2)


def _first(players: int, size: int, limit: int) -> list[tuple[int, ...]]:
    return [chosen for chosen, _ in zip(combinations(range(players), size), range(max(limit, players)), strict=False)]


def _balanced(players: int, sizes: Integers, rng: np.random.Generator) -> Mask:
    """Random coalitions, each the best of many draws at keeping all pairs of players evenly together."""
    together = np.zeros((players, players))
    rows = []
    for size in sizes:
        draws = rng.random((64, players)).argsort(axis=1) < size
        centred = draws - size / players
        best = ((centred @ together) * centred).sum(axis=1).argmin()
        together += np.outer(centred[best], centred[best])
        rows.append(draws[best])
    return np.array(rows)
