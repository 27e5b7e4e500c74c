"""What the network is asked to get right: where lesions are, and what each one is."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ml.datasets.lexicon import DESCRIPTORS, UNKNOWN
from ml.training.examples import IGNORED
from ml.training.sampling import Batch

GRID = 4
"""Outlines are compared every 4 pixels, on logits enlarged just as the scan enlarges them."""


def batch_loss(outputs: Tensor, batch: Batch, classes: int) -> Tensor:
    labels, lesion, descriptors, suspicion = (
        torch.from_numpy(array).to(outputs.device)
        for array in (batch.labels[:, None], batch.lesion, batch.descriptors, batch.suspicion)
    )
    target = F.avg_pool2d(((labels > 0) & (labels != IGNORED)).float(), GRID)
    known = 1 - F.avg_pool2d((labels == IGNORED).float(), GRID)
    outputs = F.interpolate(outputs, size=target.shape[2:], mode="bilinear")
    presence = outputs[:, 1:classes].logsumexp(1, keepdim=True) - outputs[:, :1]
    loss = _outline_loss(presence, target, known) + 0.5 * _false_finding_loss(presence, (target > 0) | (known < 1))

    own = F.avg_pool2d((labels == lesion[:, None, None, None]).float(), GRID)
    chosen = (lesion > 0) & (own.sum((1, 2, 3)) > 0)
    if not chosen.any():
        return loss
    # Averaging over each lesion makes a small one count as much as a large one.
    weights = own[chosen] / own[chosen].sum((2, 3), keepdim=True)
    loss = loss + 0.5 * F.softplus(-(presence[chosen] * weights).sum((1, 2, 3))).mean()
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


def _false_finding_loss(presence: Tensor, lesions: Tensor) -> Tensor:
    """Findings are peaks, so the highest point of each clear tile is pressed down."""
    near = F.max_pool2d(lesions.float(), 11, 1, 5) > 0
    return F.softplus(F.max_pool2d(presence.masked_fill(near, -20), 32)).mean()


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
