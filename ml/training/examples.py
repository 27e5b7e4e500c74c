"""A dataset's images in the model's frame, each with a class for every pixel."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ml.arrays import Floats, Integers
from ml.datasets.folder import KINDS, LabelledImage, Lesion
from ml.errors import BadDataset, InputError
from ml.images.geometry import Frame
from ml.images.prepare import prepare
from ml.images.read import read_image
from ml.model.classes import Classes
from ml.progress import console, progress

IGNORED = 255
"""The label of lesions that the network has no class for. They are neither lesion nor background."""
COMMON_SHARE = 0.1


@dataclass(frozen=True, slots=True)
class Spot:
    """A lesion in the model's frame."""

    lesion: Lesion
    label: int
    x: float
    y: float
    side: float


@dataclass(frozen=True, slots=True)
class Example:
    source: LabelledImage
    image: Floats
    labels: Integers
    frame: Frame
    spots: tuple[Spot, ...]


def common_kinds(images: Sequence[LabelledImage]) -> tuple[str, ...]:
    """The kinds that make up enough of the lesions to learn."""
    counts = Counter(lesion.kind for image in images for lesion in image.lesions)
    if not counts:
        raise BadDataset("Training needs lesions.csv with at least one lesion in the train split.")
    return tuple(kind for kind in KINDS if counts[kind] >= COMMON_SHARE * counts.total())


def load_examples(images: Sequence[LabelledImage], classes: Classes) -> list[Example]:
    examples = []
    for image in progress(images, "Preparing images"):
        try:
            examples.append(_example(image, classes))
        except InputError as error:
            console.print(f"Skipped {image.name}: {error}")
    return examples


def _example(source: LabelledImage, classes: Classes) -> Example:
    if source.malignant and not any(lesion.malignant for lesion in source.lesions):
        raise BadDataset("it is malignant, but lesions.csv does not say where")
    mammogram = read_image(source.path)
    prepared = prepare(mammogram.values, mammogram.looks[0].table)
    frame = prepared.frame
    labels = np.zeros(prepared.image.shape, np.uint8)
    spots = []
    # Lesions with a class are drawn last, so that a mass keeps the calcifications inside it.
    for lesion in sorted(source.lesions, key=lambda lesion: lesion.kind in classes.kinds):
        inside = frame.image_to_model(lesion.mask(frame.stored_size)) > 0.5
        known = lesion.kind in classes.kinds and (inside & prepared.breast).any()
        label = classes.index(lesion.kind, malignant=lesion.malignant) if known else IGNORED
        labels[inside] = label
        if known:
            x, y = frame.to_model(np.array(lesion.box.centre))
            spots.append(Spot(lesion, label, x, y, lesion.box.longest_side * frame.scale))
    return Example(source, prepared.image.astype(np.float16), labels, frame, tuple(spots))


def bright_point(example: Example, rng: np.random.Generator) -> tuple[float, float]:
    """A random point of the breast outside any lesion, more often a bright one."""
    rows, columns = (rng.integers(extent, size=48) for extent in example.image.shape)
    values = example.image[rows, columns].astype(np.float32)
    usable = (values != 0) & (example.labels[rows, columns] == 0)
    best = np.where(usable, 0.7 * values + rng.gumbel(size=48), -np.inf).argmax()
    return float(columns[best]), float(rows[best])
