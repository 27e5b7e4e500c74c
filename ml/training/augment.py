"""Random views of a patch: any turn and a range of sizes, and the looks of other units."""

import cv2
import numpy as np

from ml.arrays import Floats, Integers
from ml.images.prepare import wide_blur
from ml.training.examples import Example


def random_view(example: Example, x: float, y: float, side: int, rng: np.random.Generator) -> tuple[Floats, Integers]:
    """A turned, stretched and perhaps mirrored patch about a point, and its labels."""
    angle = rng.uniform(0, 2 * np.pi)
    stretch = np.exp(rng.uniform(-0.42, 0.25) + rng.uniform(-0.08, 0.08, 2)) * (rng.choice([-1, 1]), 1)
    linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * stretch
    matrix = np.c_[linear, np.array([x, y]) - 0.5 - linear @ np.full(2, side / 2 - 0.5)]
    image = cv2.warpAffine(
        example.image.astype(np.float32), matrix, (side, side), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    )
    return image, cv2.warpAffine(example.labels, matrix, (side, side), flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)


def random_look(image: Floats, rng: np.random.Generator) -> Floats:
    inside = (image != 0).astype(np.float32)
    digital = rng.random() < 0.45  # Digital units flatten broad shading, and lift fine and bright detail.
    if digital:
        sigma = rng.uniform(8, 32)
        image = image - rng.uniform(0.2, 0.8) * wide_blur(image, sigma) / (wide_blur(inside, sigma) + 1e-3)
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
