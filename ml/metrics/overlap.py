"""How well a map or an outline agrees with another outline."""

from dataclasses import dataclass

import cv2
import numpy as np

from ml.arrays import Floats, Mask


@dataclass(frozen=True, slots=True)
class Overlap:
    dice: float
    iou: float
    hausdorff: float | None
    """In the units of the grid's step; None when nothing is marked."""
    pointing: bool


def dice(marked: Mask, truth: Mask) -> float:
    """Overlap of two masks, from 0 (none) to 1 (identical)."""
    both, first, second = (int(np.count_nonzero(mask)) for mask in (marked & truth, marked, truth))
    return 2 * both / max(1, first + second)


def hausdorff(first: Mask, second: Mask) -> float | None:
    """The furthest, in pixels, that a point of either mask lies from the other mask."""
    if not (first.any() and second.any()):
        return None
    left, top, width, height = cv2.boundingRect((first | second).astype(np.uint8))
    first, second = (mask[top : top + height, left : left + width] for mask in (first, second))

    def furthest(source: Mask, target: Mask) -> float:
        return float(
            cv2.distanceTransform((~target).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[source].max()
        )

    return max(furthest(first, second), furthest(second, first))


def marked(values: Floats, threshold: float) -> Mask:
    """Where a map speaks for malignancy with at least `threshold` of its peak."""
    return (values > 0) & (values >= threshold * values.max())


def peak(values: Floats) -> tuple[int, int] | None:
    """Row and column of a map's highest point; on a plateau, the point nearest its middle."""
    if values.max() <= 0:
        return None
    top = np.argwhere(values == values.max())
    row, column = top[np.linalg.norm(top - top.mean(axis=0), axis=1).argmin()]
    return int(row), int(column)


def best_dice(values: Floats, truth: Mask) -> float:
    """Dice at whichever threshold fits the truth best."""
    positive = values > 0
    if not positive.any():
        return 0.0
    order = np.argsort(-values[positive])
    curve = 2 * np.cumsum(truth[positive][order]) / (np.arange(1, len(order) + 1) + np.count_nonzero(truth))
    # A threshold can't part equal values.
    return float(curve[np.diff(values[positive][order], append=0) != 0].max())


def overlap(values: Floats, threshold: float, truth: Mask, step: float = 1) -> Overlap:
    region, top = marked(values, threshold), peak(values)
    score, distance = dice(region, truth), hausdorff(region, truth)
    return Overlap(score, score / (2 - score), None if distance is None else distance * step, bool(top and truth[top]))
