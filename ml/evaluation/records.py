"""Compares a system's prediction for each image with the truth, and keeps only the measurements."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ml.arrays import Floats, Mask
from ml.datasets.folder import LabelledImage
from ml.errors import BadDataset, InputError
from ml.evaluation.predictions import Mark, Prediction, Predictor
from ml.images.decoder import Decoder
from ml.images.geometry import resize
from ml.images.mammogram import Mammogram
from ml.metrics import overlap
from ml.progress import progress

THRESHOLDS = np.arange(1, 20) / 20
HAUSDORFF_SIDE = 224


@dataclass(frozen=True, slots=True)
class MapRecord:
    best_dice: float
    dice: list[float]
    """At each of THRESHOLDS."""
    hausdorff: list[float | None]
    pointing: bool


@dataclass(frozen=True, slots=True)
class Record:
    image: LabelledImage
    score: float
    marks: list[tuple[Mark, set[int]]] | None
    """Each mark, and the numbers of the lesions that it lies in."""
    maps: dict[str, MapRecord]
    lesion_outputs: list[Floats]
    lesion_share: float
    """The side of its largest lesion, over the square root of the breast's area."""
    chance: float
    """How much of the breast a malignant lesion takes: what a random point would score."""

    @property
    def outlined(self) -> bool:
        return any(lesion.malignant for lesion in self.image.lesions)


def measure(
    images: Sequence[LabelledImage], predict: Predictor, *, by_mask: bool = False
) -> tuple[list[Record], list[str]]:
    """The records, and a message for each image that was refused. A hit is inside the box, or the mask if `by_mask`."""
    records, refused = [], []
    with Decoder() as decoder:
        for image in progress(images, "Analysing images"):
            try:
                mammogram = decoder.read(image.path, image.name)
                records.append(_record(image, mammogram, predict(image, mammogram), by_mask))
            except BadDataset:
                raise
            except InputError as error:
                refused.append(str(error))
    return records, refused


def _record(image: LabelledImage, mammogram: Mammogram, prediction: Prediction, by_mask: bool) -> Record:
    size, grid = mammogram.values.shape[::-1], prediction.breast.shape[::-1]
    masks = [lesion.mask(size) for lesion in image.lesions]
    targets = [mask.copy() for mask in masks]
    for lesion, target in zip(image.lesions, [] if by_mask else targets, strict=False):
        target[lesion.box.slices] = True

    def cancer(regions: list[Mask]) -> Mask:
        union = np.zeros(size[::-1], bool)
        for lesion, region in zip(image.lesions, regions, strict=True):
            union |= region & lesion.malignant
        return _shrunk(union, grid)

    def hits(mark: Mark) -> set[int]:
        x, y = np.clip((mark.x, mark.y), 0, np.subtract(size, 1)).astype(int)
        return {number for number, target in enumerate(targets) if target[y, x]}

    truth, target = cancer(masks), cancer(targets)
    area = max(1, int(prediction.breast.sum()))
    header = mammogram.header
    return Record(
        image=replace(image, age=image.age or header.age, manufacturer=image.manufacturer or header.manufacturer),
        score=prediction.score,
        marks=None if prediction.marks is None else [(mark, hits(mark)) for mark in prediction.marks],
        maps={name: _map_record(values, truth, target) for name, values in prediction.maps.items()}
        if truth.any()
        else {},
        lesion_outputs=prediction.lesion_outputs,
        lesion_share=max((lesion.box.longest_side for lesion in image.lesions), default=0)
        * grid[0]
        / size[0]
        / area**0.5,
        chance=int((target & prediction.breast).sum()) / area,
    )


def _map_record(values: Floats, truth: Mask, target: Mask) -> MapRecord:
    square = (HAUSDORFF_SIDE, HAUSDORFF_SIDE)
    regions, small, top = (
        [overlap.marked(values, level) for level in THRESHOLDS],
        _shrunk(truth, square),
        overlap.peak(values),
    )
    return MapRecord(
        best_dice=overlap.best_dice(values, truth),
        dice=[overlap.dice(region, truth) for region in regions],
        hausdorff=[overlap.hausdorff(_shrunk(region, square), small) for region in regions],
        pointing=bool(top and target[top]),
    )


def _shrunk(mask: Mask, size: tuple[int, int]) -> Mask:
    cover = resize(mask.astype(np.uint8) * 255, size)
    return np.asarray(cover >= np.clip(cover.max(), 1, 128))
