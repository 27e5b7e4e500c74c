"""Random views of a patch: any turn and a range of sizes, and the looks of other units."""

from dataclasses import dataclass

import cv2
import numpy as np

from ml.arrays import Floats, Integers
from ml.images.prepare import wide_blur
from ml.training.examples import Example

USUAL_ZOOM = (0.78, 1.5)
CLOSE_ZOOM = (1.5, 2.4)
"""Cancers found in a clinic are often twice the size of those in screening films."""


@dataclass(frozen=True, slots=True)
class View:
    image: Floats
    labels: Integers
    matrix: Floats
    """From the patch's pixels to the example's."""


def random_view(
    example: Example, x: float, y: float, side: int, rng: np.random.Generator, zoom: tuple[float, float] = USUAL_ZOOM
) -> View:
    """A turned, stretched and perhaps mirrored patch, with a point of the example somewhere about its middle."""
    angle = rng.uniform(0, 2 * np.pi)
    stretch = np.exp(-rng.uniform(*np.log(zoom)) + rng.uniform(-0.08, 0.08, 2)) * (rng.choice([-1, 1]), 1)
    linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * stretch
    reach = max(0, side / 2 - 48 * max(1, zoom[0]))
    matrix = np.c_[linear, np.array([x, y]) - 0.5 - linear @ (side / 2 - 0.5 + rng.uniform(-reach, reach, 2))]
    image, labels = (
        cv2.warpAffine(values, matrix, (side, side), flags=blend | cv2.WARP_INVERSE_MAP)
        for values, blend in ((example.image.astype(np.float32), cv2.INTER_LINEAR), (example.labels, cv2.INTER_NEAREST))
    )
    return View(image, labels, matrix)


def random_look(image: Floats, rng: np.random.Generator) -> Floats:
    inside = (image != 0).astype(np.float32)
    digital = rng.random() < 0.45  # Digital units flatten broad shading, and lift fine and bright detail.
    if digital:
        sigma = rng.uniform(8, 32)
        image = image - rng.uniform(0.25, 0.95) * wide_blur(image, sigma) / (wide_blur(inside, sigma) + 1e-3)
        image = image * rng.uniform(1.1, 1.7)
    if rng.random() < (0.8 if digital else 0.2):
        image = image + rng.uniform(0, 1.5) * (image - cv2.GaussianBlur(image, (0, 0), rng.uniform(1, 4)))
    elif rng.random() < 0.3:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.1))
    bend = (
        rng.uniform(0, 0.5) if digital else rng.uniform(-0.15, 0.2)
    )  # A tone curve that favours bright or dark tissue.
    image = image + bend * (np.sqrt(image**2 + 1) - 1)
    image = image * np.exp(rng.uniform(-0.3, 0.3)) + rng.normal(0, 0.2)
    if rng.random() < 0.4:
        image = image + rng.uniform(0, 0.2) * rng.standard_normal(image.shape, np.float32)
    return (image.clip(-4, 4) * inside).astype(np.float32)
