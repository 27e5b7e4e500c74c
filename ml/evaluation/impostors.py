"""Pictures that are no whole mammogram, from installed packages and from generators."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from pydicom import dcmread
from pydicom.data import DATA_ROOT
from skimage import data
from skimage.transform import radon
from sklearn.datasets import load_sample_images

from ml.arrays import Floats, Integers
from ml.datasets.folder import LabelledImage
from ml.images.geometry import cut, fit_within, resize
from ml.images.mammogram import Look, Mammogram
from ml.images.read import read_image

PHOTOGRAPHS = (
    *("camera", "astronaut", "brick", "cat", "cell", "clock", "coffee", "coins", "grass", "gravel"),
    *("hubble_deep_field", "immunohistochemistry", "microaneurysms", "moon", "retina", "rocket"),
)
SCANS = ("CT_small.dcm", "MR_small.dcm", "693_J2KI.dcm", "J2K_pixelrep_mismatch.dcm", "examples_overlay.dcm")
FILM_SIZE = (1600, 2000)
CROP_MARGINS = (1.5, 3)
"""A crop's side, over that of its lesion."""


def photographs() -> Iterator[Mammogram]:
    for name in PHOTOGRAPHS:
        yield from _guises(name, getattr(data, name)())
    for number, picture in enumerate(load_sample_images().images):
        yield from _guises(f"sample {number}", picture)


def other_scans() -> Iterator[Mammogram]:
    """CT and MR slices without their headers, a head phantom and its X-ray projections, and a drawn chest."""
    for name in SCANS:
        yield from _guises(name, dcmread(Path(DATA_ROOT) / "test_files" / name).pixel_array)
    head = data.shepp_logan_phantom()
    yield from _guises("head phantom", head)
    yield from _guises("projections", radon(resize(head, (200, 200))))
    yield from _guises("chest", chest())


def chest() -> Integers:
    body = cv2.ellipse(np.zeros((900, 900), np.uint8), (450, 600), (400, 560), 0, 0, 360, (190,), -1)
    for x in (290, 610):
        cv2.ellipse(body, (x, 450), (120, 260), 0, 0, 360, (60,), -1)
    return cv2.GaussianBlur(body, (0, 0), 9) + np.random.default_rng(0).integers(0, 8, body.shape, np.uint8)


def texts() -> Iterator[Mammogram]:
    letter = np.full((1100, 850), 255, np.uint8)
    for line in range(24):
        cv2.putText(letter, f"Line {line} of a scanned referral letter", (60, 90 + 40 * line), 0, 1, (0,), 2)
    for name, picture in (("page", data.page()), ("text", data.text()), ("letter", letter), ("screen", ~letter)):
        yield from _guises(name, picture)


def noises() -> Iterator[Mammogram]:
    rng = np.random.default_rng(0)
    for grain in (1, 2, 4, 8, 16, 32, 64):
        yield from _guises(f"grain {grain}", cv2.GaussianBlur(rng.random((900, 700), np.float32), (0, 0), grain / 2))


def lesion_crops(images: Sequence[LabelledImage]) -> Iterator[Mammogram]:
    """A close and a wide square about each image's first lesion, enlarged so that size alone gives nothing away."""
    for image in images:
        for lesion in image.lesions[:1]:
            values = read_image(image.path).values
            for margin in CROP_MARGINS:
                side = min(round(margin * lesion.box.longest_side), min(values.shape) // 2)
                yield _plain(f"{image.name} x {margin}", resize(cut(values, *lesion.box.centre, side), (600, 600)))


def _guises(name: str, picture: Floats) -> Iterator[Mammogram]:
    """In grey, since colour is refused by itself: in its own shape, stretched to a film's, and a tall half."""
    grey = (picture.mean(axis=2) if picture.ndim == 3 else picture).astype(np.float32)
    yield _plain(name, resize(grey, fit_within(grey.shape[::-1], 1024)))
    yield _plain(f"{name}, film size", resize(grey, FILM_SIZE))
    yield _plain(f"{name}, right half", resize(grey[:, grey.shape[1] // 2 :], (600, 1000)))


def _plain(name: str, values: Floats) -> Mammogram:
    levels = (values - values.min()) / max(float(np.ptp(values)), 1e-6) * 255
    return Mammogram(name, levels.round().astype(np.uint8), (Look.linear(255),))
