"""The region that an ROI's points describe."""

import numpy as np

from app.store.tables import Roi
from ml.arrays import Floats, Mask
from ml.images.geometry import ellipse, fill_polygon


def polygon(shape: str, points: list[list[float]]) -> Floats:
    """A box and an ellipse are given by two opposite corners, and the rest by their vertices."""
    corners = np.array(points, float)
    (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
    if shape == "box":
        return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
    return ellipse(left, top, right, bottom) if shape == "ellipse" else corners


def roi_polygon(roi: Roi) -> Floats:
    return polygon(roi.shape, roi.points)


def roi_mask(roi: Roi, size: tuple[int, int]) -> Mask:
    """Its cells in a grid of `size` over the whole image."""
    return fill_polygon(roi_polygon(roi) * size / roi.image.size, size)
