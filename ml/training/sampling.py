"""Draws batches of patches: lesions, the network's own false findings, and bright tissue."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ml.arrays import Floats, Integers
from ml.datasets.lexicon import UNKNOWN, term_numbers
from ml.training.augment import random_look, random_view
from ml.training.examples import Example, Spot, bright_point

Mistake = tuple[int, float, float]
"""An example's number, and a point in it that the network took for a lesion."""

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


class Sampler:
    def __init__(self, examples: Sequence[Example]) -> None:
        self.examples = list(examples)
        self.lesions = [(example, spot) for example in examples for spot in example.spots]
        self.mistakes: list[Mistake] = []

    def batch(self, count: int, side: int, rng: np.random.Generator) -> Batch:
        # A large patch brings its own background, so more of them can hold a lesion.
        lesions = round(count * (0.5 if side <= 128 else 0.7))
        drawn = [self.lesions[i] for i in rng.integers(len(self.lesions), size=lesions)]
        reach = side / 2 - 48
        views = [
            random_view(e, s.x + rng.uniform(-reach, reach), s.y + rng.uniform(-reach, reach), side, rng)
            for e, s in drawn
        ]
        views += [self._background(side, rng) for _ in range(count - lesions)]
        spots: list[Spot | None] = [spot for _, spot in drawn]
        spots += [None] * (count - lesions)
        return Batch(
            images=np.stack([random_look(self._overlaid(image, rng), rng) for image, _ in views])[:, None],
            labels=np.stack([labels for _, labels in views]),
            lesion=np.array([spot.label if spot else 0 for spot in spots]),
            descriptors=np.array(
                [term_numbers(s.lesion.shape, s.lesion.margins) if s else term_numbers("", "") for s in spots]
            ),
            suspicion=np.array(
                [SUSPICION.get(s.lesion.assessment, UNKNOWN) if s else UNKNOWN for s in spots], np.float32
            ),
        )

    def _background(self, side: int, rng: np.random.Generator) -> tuple[Floats, Integers]:
        if self.mistakes and rng.random() < 0.6:
            number, x, y = self.mistakes[rng.integers(len(self.mistakes))]
            return random_view(self.examples[number], x + rng.normal(0, 10), y + rng.normal(0, 10), side, rng)
        example = self.examples[rng.integers(len(self.examples))]
        return random_view(example, *bright_point(example, rng), side, rng)

    def _overlaid(self, image: Floats, rng: np.random.Generator) -> Floats:
        """X-ray shadows add up, so other tissue laid over a patch gives a new and plausible one."""
        if rng.random() > 0.2:
            return image
        example = self.examples[rng.integers(len(self.examples))]
        tissue, labels = random_view(example, *bright_point(example, rng), len(image), rng)
        return image if labels.any() else image + rng.uniform(0.15, 0.5) * tissue * (image != 0)
