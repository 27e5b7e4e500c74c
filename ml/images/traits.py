"""Measures the shape and texture of the region that was taken for a breast."""

import cv2
import numpy as np

from ml.arrays import Floats
from ml.images.breast import solidity
from ml.images.prepare import Prepared

OCTAVES = 4


def traits(prepared: Prepared) -> Floats:
    return np.array([min(prepared.air, 1), *_shape(prepared), *np.log(_texture(prepared) + 1e-3)])


def _shape(prepared: Prepared) -> list[float]:
    """A breast has one straight side, the chest wall, and narrows away from it."""
    breast = prepared.breast[::2, ::2].astype(np.uint8)
    left, top, width, height = cv2.boundingRect(breast)
    tight = breast[top : top + height, left : left + width].astype(np.float32)
    wall = np.mean(tight.argmax(axis=1) < 0.12 * width)
    taper = tight[:, int(0.92 * width) :].mean() / tight[:, : max(1, width // 4)].mean()
    return [float(tight.mean()), np.log(height / width), solidity(breast), float(wall), float(taper)]


def _texture(prepared: Prepared) -> Floats:
    """Faint, typical and strong detail in each octave. Photographs and bones have flat areas and hard edges."""
    image = prepared.image
    core = cv2.erode(prepared.breast.astype(np.uint8), np.ones((29, 29), np.uint8)).astype(bool)
    octaves = []
    for _ in range(OCTAVES):
        smaller = cv2.pyrDown(image)
        detail = np.abs(image - cv2.pyrUp(smaller, dstsize=image.shape[::-1]))[core]
        octaves.append(np.percentile(detail, [20, 50, 98]) if detail.size else np.zeros(3))
        image, core = smaller, core[::2, ::2]
    return np.concatenate(octaves)
