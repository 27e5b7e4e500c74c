"""What the refusal rule learns to turn away: spoilt copies of training films, and random scenes."""

from collections.abc import Iterator

import cv2
import numpy as np

from ml.arrays import Integers
from ml.datasets.folder import LabelledImage
from ml.images.geometry import cut, resize

SIDE = 600


def decoys(image: LabelledImage, film: Integers, rng: np.random.Generator) -> Iterator[Integers]:
    """A crop about the film's first lesion, the film on its side or as a negative, and a scene."""
    for lesion in image.lesions[:1]:
        side = round(rng.uniform(0.12, 0.55) * min(film.shape))
        x, y = np.array(lesion.box.centre) + rng.normal(0, 0.1 * side, 2)
        crop = resize(cut(film, x, y, side), (SIDE, round(SIDE * rng.uniform(0.8, 1.3))))
        yield crop.round().astype(film.dtype)
    if rng.random() < 0.3:
        yield np.ascontiguousarray(np.rot90(film, rng.choice([1, 3]))) if rng.random() < 0.6 else film.max() - film
    yield scene(rng)


def scene(rng: np.random.Generator) -> Integers:
    """Overlapping shapes of every size, which share the statistics of photographs (the dead leaves model)."""
    size = np.array([SIDE, round(SIDE * rng.uniform(0.6, 1.6))])
    canvas = np.full(size[::-1], rng.choice([0, rng.random()]), np.float32)
    for radius in sorted(SIDE * 0.6 * rng.random(int(10 ** rng.uniform(0.3, 2.7))) ** 4 + 2, reverse=True):
        turn = np.sort(rng.uniform(0, 2 * np.pi, rng.choice([4, 40])))
        corners = np.c_[np.cos(turn), np.sin(turn)] * radius * rng.uniform(0.3, 1.5, 2) + rng.random(2) * size
        cv2.fillPoly(canvas, [corners.astype(np.int32)], (rng.random(),))
    for cell in (1, 4, 16, 64, 256):
        cloud = rng.standard_normal(size[::-1] // cell + 1, np.float32)
        canvas *= 1 + 0.2 * rng.random() ** 3 * resize(cloud, (int(size[0]), int(size[1])))
    return (cv2.GaussianBlur(canvas, (0, 0), rng.uniform(0.4, 3)).clip(0, 1) * 255).astype(np.uint8)
