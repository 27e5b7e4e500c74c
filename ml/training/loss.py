"""What the network is asked to get right: where lesions are, and what each one is."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ml.datasets.lexicon import DESCRIPTORS, UNKNOWN
from ml.training.examples import IGNORED
from ml.training.sampling import Batch

GRID = 4
"""Outlines are compared every 4 pixels, on logits enlarged just as the scan enlarges them."""
TILE = 96


def batch_loss(outputs: Tensor, batch: Batch, classes: int) -> Tensor:
    labels, lesion, descriptors, suspicion = (
        torch.from_numpy(array).to(outputs.device)
        for array in (batch.labels[:, None], batch.lesion, batch.descriptors, batch.suspicion)
    )
    target = F.avg_pool2d(((labels > 0) & (labels != IGNORED)).float(), GRID)
    known = 1 - F.avg_pool2d((labels == IGNORED).float(), GRID)
    outputs = F.interpolate(outputs, size=target.shape[2:], mode="bilinear")
    presence = outputs[:, 1:classes].logsumexp(1, keepdim=True) - outputs[:, :1]
    # Classes alternate: background, benign, malignant, benign, and so on.
    others = torch.cat([outputs[:, :1], outputs[:, 1:classes:2]], dim=1)
    malignancy = outputs[:, 2:classes:2].logsumexp(1, keepdim=True) - others.logsumexp(1, keepdim=True)
    cancers = F.max_pool2d(((labels > 0) & (labels % 2 == 0)).float(), GRID) > 0
    loss = _outline_loss(presence, target, known) + 0.4 * _false_peak_loss(presence, (target > 0) | (known < 1))
    # An image's score is its highest malignancy, wherever that lies.
    loss = loss + 0.3 * _false_peak_loss(malignancy, cancers | (known < 1))

    own = F.avg_pool2d((labels == lesion[:, None, None, None]).float(), GRID)
    chosen = (lesion > 0) & (own.sum((1, 2, 3)) > 0)
    if not chosen.any():
        return loss
    # Averaging over each lesion makes a small one count as much as a large one.
    weights = own[chosen] / own[chosen].sum((2, 3), keepdim=True)
    loss = loss + 0.5 * F.softplus(-(presence[chosen] * weights).sum((1, 2, 3))).mean()
    missed = F.softplus(-(malignancy[chosen] * weights).sum((1, 2, 3)))
    loss = loss + 0.6 * (missed * (lesion[chosen] % 2 == 0)).mean()
    # Every cell in and around a lesion must name it. Asked only for their mean, the cells would form a ring.
    near = weights + 0.3 * F.avg_pool2d(weights, 13, 1, 6)
    losses = _naming_losses(outputs[chosen], lesion[chosen], descriptors[chosen], suspicion[chosen], classes)
    return loss + (losses * near[:, 0] / near.sum((2, 3), keepdim=True)[:, 0]).sum((1, 2)).mean()


def _outline_loss(presence: Tensor, target: Tensor, known: Tensor) -> Tensor:
    entropy = F.binary_cross_entropy_with_logits(presence, target, known, reduction="sum") / (target.sum() + 500)
    marked = presence.sigmoid() * known
    dice = (2 * (marked * target).sum((1, 2, 3)) + 1) / ((marked + target).sum((1, 2, 3)) + 1)
    present = target.sum((1, 2, 3)) > 20
    return 0.5 * entropy + 0.5 * ((1 - dice) * present).sum() / present.sum().clamp(min=1)


def _false_peak_loss(odds: Tensor, allowed: Tensor) -> Tensor:
    """Findings are peaks, so the highest point of each tile is pressed down, away from where one is allowed."""
    near = F.max_pool2d(allowed.float(), 11, 1, 5) > 0
    tiles = max(1, odds.shape[-1] * GRID // TILE)
    return F.softplus(F.adaptive_max_pool2d(odds.masked_fill(near, -20), tiles)).mean() * tiles


def _naming_losses(outputs: Tensor, lesion: Tensor, descriptors: Tensor, suspicion: Tensor, classes: int) -> Tensor:
    """For every cell of every patch."""

    def everywhere(targets: Tensor) -> Tensor:
        return targets[:, None, None].expand(-1, *outputs.shape[2:])

    def entropy(logits: Tensor, targets: Tensor) -> Tensor:
        return F.cross_entropy(logits, everywhere(targets), ignore_index=UNKNOWN, label_smoothing=0.1, reduction="none")

    _, kinds, *described, assessed = outputs.split([1, classes - 1, *map(len, DESCRIPTORS.values()), 1], dim=1)
    losses = 1.5 * entropy(kinds, lesion - 1)
    for logits, targets in zip(described, descriptors.T, strict=True):
        losses = losses + 0.35 * entropy(logits, targets)
    wanted, graded = everywhere(suspicion.clamp(min=0)), everywhere((suspicion != UNKNOWN).float())
    return losses + 0.5 * F.binary_cross_entropy_with_logits(assessed[:, 0], wanted, graded, reduction="none")
