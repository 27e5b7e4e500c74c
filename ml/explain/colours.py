"""Overlays in colour: amber for malignancy and blue against it, which every kind of colour vision tells apart."""

import cv2
import numpy as np

from ml.arrays import Floats, Integers
from ml.metrics.overlap import marked

_LEVELS = np.linspace(-1, 1, 255)
_STOPS = {
    -1.0: (150, 220, 255, 230),
    -0.4: (40, 130, 235, 170),
    -1e-6: (20, 70, 170, 15),
    1e-6: (190, 60, 10, 15),
    0.4: (240, 120, 20, 190),
    1.0: (255, 235, 110, 255),
}
_TABLE = np.stack(
    [np.interp(_LEVELS, list(_STOPS), channel) for channel in zip(*_STOPS.values(), strict=True)], 1
).astype(np.uint8)
_TABLE[127] = 0


def coloured(values: Floats, threshold: float, *, contour: bool = False) -> Integers:
    """RGBA. The threshold sets what is marked, and the map's own strength how brightly."""
    against = values <= -threshold * np.abs(values).max()
    regions = [marked(values, threshold), against & (values < 0)]
    if contour:
        regions = [
            region & ~cv2.erode(region.astype(np.uint8), np.ones((3, 3), np.uint8)).astype(bool) for region in regions
        ]
        values = np.sign(values) * np.abs(values).max() ** 0.5
    levels = np.where(regions[0] | regions[1], values, 0).clip(-1, 1)
    return np.asarray(_TABLE.take((levels * 127).round().astype(np.intp) + 127, axis=0))


def blended(grey: Integers, overlay: Integers, opacity: float = 0.6) -> Integers:
    """RGB: an overlay on a picture of the same size."""
    picture, painted = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), np.nonzero(overlay[..., 3])
    alpha = overlay[painted][:, 3:] * np.float32(opacity / 255)
    picture[painted] = picture[painted] * (1 - alpha) + overlay[painted][:, :3] * alpha
    return picture
