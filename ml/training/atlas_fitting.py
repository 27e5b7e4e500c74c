"""Fits the small classifiers whose Fisher metrics the atlas is built on."""

from collections.abc import Sequence

import numpy as np
import torch
from sklearn.decomposition import PCA
from torch.nn import functional as F

from ml.arrays import Floats, Integers
from ml.datasets.lexicon import DESCRIPTORS, UNKNOWN, term_numbers
from ml.metrics.intervals import auc
from ml.model.classes import BACKGROUND, Classes
from ml.similar.atlas import NEIGHBOURS, Atlas, Entry, Neighbour
from ml.similar.fisher import Metric
from ml.similar.space import build_space
from ml.training.patches import Patches

HIDDEN = 30
VARIANCE = 0.99
DECAYS = (0.003, 0.01, 0.03, 0.1)


def build_atlas(train: Patches, val: Patches, classes: Classes) -> Atlas:
    heads = [len(classes.names), *map(len, DESCRIPTORS.values())]
    spaces = {}
    for name, sizes in (("diagnosis", heads[:1]), ("appearance", heads)):
        # The network has memorised the training lesions, so the decay that keeps the MLP honest is chosen on val.
        fits = [fit_metric(train.features, targets(train.entries, classes), sizes, decay) for decay in DECAYS]
        metric = min(fits, key=lambda fit: _surprise(fit, val.features, targets(val.entries, classes)))
        spaces[name] = build_space(metric, metric.embed(train.features))
    return Atlas(train.entries, spaces)


def choose_defaults(atlas: Atlas, val: Patches) -> tuple[str, dict[str, float]]:
    """The default metric, and for each metric the distance that 99 in 100 val lesions have a neighbour within.

    Appearance is preferred, unless its neighbours' vote is clearly the worse guide to the diagnosis.
    """
    votes, far = {}, {}
    for name in atlas.spaces:
        found = lesion_neighbours(atlas, val, name)
        votes[name] = vote_auc([(entry, [near.entry for near in nearest]) for entry, nearest in found])
        far[name] = round(float(np.quantile([nearest[0].distance for _, nearest in found if nearest] or [0], 0.99)), 4)
    return "diagnosis" if votes["appearance"] < votes["diagnosis"] - 0.01 else "appearance", far


def lesion_neighbours(atlas: Atlas, patches: Patches, metric: str) -> list[tuple[Entry, list[Neighbour]]]:
    points = atlas.spaces[metric].metric.embed(patches.features)
    return [
        (entry, atlas.ranked(metric, point, {entry.patient})[:NEIGHBOURS])
        for entry, point in zip(patches.entries, points, strict=True)
        if entry.label != BACKGROUND
    ]


def vote(neighbours: Sequence[Entry]) -> float:
    return sum(entry.pathology == "malignant" for entry in neighbours) / max(1, len(neighbours))


def vote_auc(found: Sequence[tuple[Entry, Sequence[Entry]]]) -> float:
    return auc(
        np.array([entry.pathology == "malignant" for entry, _ in found]), np.array([vote(near) for _, near in found])
    )


def targets(entries: Sequence[Entry], classes: Classes) -> Integers:
    return np.array(
        [[classes.names.index(entry.label), *term_numbers(entry.shape, entry.margins)] for entry in entries]
    )


def fit_metric(features: Floats, labels: Integers, heads: Sequence[int], decay: float) -> Metric:
    pca = PCA(VARIANCE, svd_solver="full").fit(features)
    projection = pca.components_.T / np.sqrt(pca.explained_variance_[0]) * 3
    inputs, wanted = torch.from_numpy((features - pca.mean_) @ projection).float(), torch.from_numpy(labels)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        first, second = torch.nn.Linear(inputs.shape[1], HIDDEN), torch.nn.Linear(HIDDEN, sum(heads))
    optimizer = torch.optim.LBFGS(
        [*first.parameters(), *second.parameters()], max_iter=150, line_search_fn="strong_wolfe"
    )

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        total: torch.Tensor = decay / 2 * (first.weight.square().sum() + second.weight.square().sum())
        for number, logits in enumerate(second(first(inputs).tanh()).split(list(heads), dim=1)):
            total = total + F.cross_entropy(logits, wanted[:, number], ignore_index=UNKNOWN, reduction="none").mean()
        total.backward()
        return total

    optimizer.step(loss)
    weights, bias, outer, outer_bias = (
        part.detach().numpy() for part in (first.weight, first.bias, second.weight, second.bias)
    )
    folded = (projection @ weights.T).astype(np.float32)
    return Metric(folded, (bias - pca.mean_ @ folded).astype(np.float32), outer.T, outer_bias, np.array(heads))


def _surprise(metric: Metric, features: Floats, labels: Integers) -> float:
    """The log loss over every head."""
    chances = np.split(metric.probabilities(metric.embed(features)), np.cumsum(metric.heads)[:-1], axis=1)
    known = [(part, labels[:, number]) for number, part in enumerate(chances)]
    return float(
        sum(-np.log(part[column != UNKNOWN, column[column != UNKNOWN]] + 1e-9).sum() for part, column in known)
    )
