"""Draws batches of patches: lesions, the network's own false findings, and bright tissue."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ml.arrays import Floats, Integers
from ml.datasets.lexicon import UNKNOWN, term_numbers
from ml.images.geometry import resize
from ml.images.prepare import wide_blur
from ml.training.augment import CLOSE_ZOOM, USUAL_ZOOM, View, random_look, random_view
from ml.training.examples import Example, Spot, bright_point

type Place = tuple[int, float, float]
"""An example's number, and a point in it."""
MISTAKE_FROM = -1.5
"""Log-odds of a lesion, a little under those from which a finding is shown."""
MISTAKES_KEPT = 1500
MISTAKES_NEEDED = 200
"""Any fewer would be shown so often that the network learnt them by heart."""
SMALL_SIDE = 128

SUSPICION = {"1": 0.0, "2": 0.0, "3": 0.15, "4": 0.5, "4A": 0.3, "4B": 0.5, "4C": 0.75, "5": 1.0, "6": 1.0}
"""The radiologist's BI-RADS assessment as a target: unlike pathology, it was judged from the image."""


@dataclass(frozen=True, slots=True)
class Batch:
    images: Floats
    labels: Integers
    lesion: Integers
    """The class of the lesion that each patch was drawn for; 0 for background patches."""
    descriptors: Integers
    suspicion: Floats
    sources: list[tuple[int, Floats]]
    """Each patch's example, and the matrix from its pixels to the example's."""


class Sampler:
    def __init__(self, examples: Sequence[Example]) -> None:
        self.examples = list(examples)
        self.lesions = [(number, spot) for number, example in enumerate(examples) for spot in example.spots]
        self.mistakes: list[Place] = []

    def batch(self, count: int, side: int, rng: np.random.Generator) -> Batch:
        # A large patch brings its own background, so more of them can hold a lesion.
        lesions = round(count * (0.5 if side <= SMALL_SIDE else 0.62))
        drawn = [self.lesions[i] for i in rng.integers(len(self.lesions), size=lesions)]
        places = [(number, spot.x, spot.y) for number, spot in drawn]
        places += [self._background(rng) for _ in range(count - lesions)]
        views = [self._view(*place, side, rng) for place in places]
        spots: list[Spot | None] = [spot for _, spot in drawn]
        spots += [None] * (count - lesions)
        return Batch(
            images=np.stack([random_look(view.image, rng) for view in views])[:, None],
            labels=np.stack([view.labels for view in views]),
            lesion=np.array([spot.label if spot else 0 for spot in spots]),
            descriptors=np.array(
                [term_numbers(s.lesion.shape, s.lesion.margins) if s else term_numbers("", "") for s in spots]
            ),
            suspicion=np.array(
                [SUSPICION.get(s.lesion.assessment, UNKNOWN) if s else UNKNOWN for s in spots], np.float32
            ),
            sources=[(place[0], view.matrix) for place, view in zip(places, views, strict=True)],
        )

    def note_mistakes(self, batch: Batch, presence: Floats) -> None:
        """Keep each patch's worst false finding, to show again. `presence` is log-odds on any grid over the patches."""
        for cells, labels, (number, matrix) in zip(presence, batch.labels, batch.sources, strict=True):
            near = cv2.dilate(resize((labels > 0).astype(np.float32), cells.shape[::-1]), np.ones((5, 5), np.uint8))
            clear = np.where(near > 0, -np.inf, cells)
            if clear.max() > MISTAKE_FROM:
                row, column = (np.array(np.unravel_index(clear.argmax(), clear.shape)) + 0.5) * len(labels) / len(cells)
                x, y = matrix @ (column, row, 1)
                self.mistakes.append((number, float(x), float(y)))
        del self.mistakes[:-MISTAKES_KEPT]

    def _background(self, rng: np.random.Generator) -> Place:
        if len(self.mistakes) >= MISTAKES_NEEDED and rng.random() < 0.6:
            return self.mistakes[rng.integers(len(self.mistakes))]
        return self._tissue(rng)

    def _tissue(self, rng: np.random.Generator) -> Place:
        number = int(rng.integers(len(self.examples)))
        return number, *bright_point(self.examples[number], rng)

    def _view(self, number: int, x: float, y: float, side: int, rng: np.random.Generator) -> View:
        """X-ray shadows add up, so other tissue laid over a patch gives a new and plausible one."""
        close = side > SMALL_SIDE and rng.random() < 0.2
        view = random_view(self.examples[number], x, y, side, rng, CLOSE_ZOOM if close else USUAL_ZOOM)
        # A close view always gets it, since it has no fine detail of its own.
        if not close and rng.random() > 0.2:
            return view
        other, x, y = self._tissue(rng)
        tissue = random_view(self.examples[other], x, y, side, rng)
        # A wide margin keeps the other film's lesion, and its spicules, out of the patch.
        clear = 1 - wide_blur(cv2.dilate(np.sign(tissue.labels), np.ones((41, 41), np.uint8)).astype(np.float32), 8)
        detail = tissue.image - wide_blur(tissue.image, 8) if close else tissue.image
        weight = rng.uniform(0.4, 0.9) if close else rng.uniform(0.15, 0.5)
        return replace(view, image=view.image + weight * detail * clear * (view.image != 0))
