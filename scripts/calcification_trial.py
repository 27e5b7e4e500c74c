"""Tries two detectors of microcalcification clusters on real lesions, and prints JSON. Neither is part of the product.

python -m scripts.calcification_trial CBIS_DDSM MIAS [--test]

Each gives a map of specks at the image's own resolution, and one rule groups specks into clusters. The threshold
allows one false cluster for each val image without calcifications, in both datasets.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import typer
from scipy.spatial import KDTree
from torch import nn

from ml.arrays import Floats, Mask
from ml.datasets.folder import LabelledImage, read_split
from ml.images.prepare import prepare
from ml.images.read import read_image
from ml.metrics.intervals import mean_of
from ml.progress import progress

RADIUS = 20
"""Of a cluster, in pixels: about 5 mm on these films."""
PATCH, STEPS, BATCH = 48, 1000, 32
type Cluster = tuple[float, float, float]
"""Its x, y and strength."""


@dataclass(frozen=True, slots=True)
class Film:
    source: LabelledImage
    pixels: Floats
    inner: Mask
    """The breast without its skin and the film's edges, which both imitate specks."""

    @property
    def calcifications(self) -> list[Any]:
        return [lesion for lesion in self.source.lesions if lesion.kind == "calcification"]


def load(images: Sequence[LabelledImage]) -> list[Film]:
    films = []
    for image in progress(images, "Reading films"):
        mammogram = read_image(image.path)
        prepared, size = prepare(mammogram.values, mammogram.looks[0].table), mammogram.values.shape[::-1]
        breast = (prepared.frame.map_to_stored(prepared.breast, size) > 0.5).astype(np.uint8)
        inner = cv2.erode(breast, np.ones((13, 13), np.uint8), borderValue=(0,)) > 0
        films.append(Film(image, mammogram.preview(size).astype(np.float32), inner))
    return films


def equalised(pixels: Floats) -> Floats:
    """Fine detail, in units of the noise about it."""
    detail = pixels - cv2.GaussianBlur(pixels, (0, 0), 3)
    return (detail / (cv2.blur(np.abs(detail), (25, 25)) + 0.2)).clip(-12, 12)


def blobs(pixels: Floats) -> Floats:
    """The lesser curvature at three scales. A vessel curves one way only, and a speck both ways."""
    maps = []
    for sigma in (0.7, 1.1, 1.7):
        smooth = cv2.GaussianBlur(pixels, (0, 0), sigma)
        xx, yy, xy = (cv2.Sobel(smooth, cv2.CV_32F, *order) for order in ((2, 0), (0, 2), (1, 1)))
        noise = cv2.blur(np.abs(xx + yy), (41, 41)) / 2 + 0.1 / sigma**2
        maps.append((-(xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)) / noise)
    return np.max(maps, axis=0) - 2


def simulated(film: Film, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Real tissue, half the time with specks, compressed as the films were; and where the specks are."""
    while not film.inner[(y := rng.integers(film.inner.shape[0])), (x := rng.integers(film.inner.shape[1]))]:
        pass
    tissue = cv2.getRectSubPix(film.pixels, (PATCH, PATCH), (float(x), float(y)))
    noise = np.abs(tissue - cv2.GaussianBlur(tissue, (0, 0), 3)).mean() + 0.2
    rows, columns = np.indices(tissue.shape)
    specks, spread = np.zeros_like(tissue), rng.uniform(3, 10)
    for across, down in rng.normal(PATCH / 2, spread, (rng.integers(3, 16) * (rng.random() < 0.5), 2)):
        wide, tall = rng.uniform(0.5, 1.3, 2)
        shape = np.exp(-(((columns - across) / wide) ** 2 + ((rows - down) / tall) ** 2) / 2)
        tissue, specks = tissue + noise * rng.uniform(2, 8) * shape, np.maximum(specks, shape > 0.5)
    _, jpeg = cv2.imencode(".jpg", tissue.round().clip(0, 255).astype(np.uint8), (cv2.IMWRITE_JPEG_QUALITY, 95))
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE), np.float32), specks


def trained(films: Sequence[Film]) -> Callable[[Floats], Floats]:
    """Simulated specks are labelled one by one. A real lesion only says that its patch holds a few."""
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    layers = [
        layer
        for inputs, gap in ((1, 1), (16, 1), (16, 2), (16, 4))
        for layer in (nn.Conv2d(inputs, 16, 3, padding=gap, dilation=gap), nn.BatchNorm2d(16), nn.ReLU())
    ]
    network = nn.Sequential(*layers, nn.Conv2d(16, 1, 1))
    optimizer = torch.optim.AdamW(network.parameters(), 3e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    clear = [film for film in films if not film.calcifications]
    real = [(film, lesion.box) for film in films for lesion in film.calcifications]
    for _ in progress(range(STEPS), "Training"):
        patches, specks = zip(*(simulated(clear[n], rng) for n in rng.integers(len(clear), size=BATCH)), strict=True)
        lesions = [
            np.rot90(cv2.getRectSubPix(film.pixels, (PATCH, PATCH), tuple(box.centre + rng.normal(0, 5, 2))), turn)
            for turn, (film, box) in enumerate(real[n] for n in rng.integers(len(real), size=4))
        ]
        stack = np.stack([equalised(np.ascontiguousarray(patch)) for patch in (*patches, *lesions)])
        logits = network(torch.from_numpy(stack)[:, None])[:, 0]
        wanted = torch.from_numpy(np.stack(specks))
        loss = nn.functional.binary_cross_entropy_with_logits(logits[:BATCH], wanted, pos_weight=torch.tensor(5.0))
        loss = loss + 0.005 * nn.functional.softplus(-logits[BATCH:].flatten(1).topk(8).values).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    network.eval().requires_grad_(False)
    return lambda pixels: network(torch.from_numpy(equalised(pixels))[None, None])[0, 0].numpy() + 2


def clusters(film: Film, specks: Floats) -> list[Cluster]:
    """As strong as its third to fifth specks together, so that dust or a coarse calcification is no cluster."""
    peaks = film.inner & (specks > 0) & (specks == cv2.dilate(specks, np.ones((5, 5), np.uint8)))
    points, heights = np.argwhere(peaks)[:, ::-1], np.sqrt(specks[peaks])
    groups = [group for group in KDTree(points).query_ball_point(points, RADIUS) if len(group) >= 3]
    best = [sorted(group, key=lambda n: -heights[n])[2:5] for group in groups]
    found: list[Cluster] = []
    for group in sorted(best, key=lambda group: -heights[group].sum()):
        x, y = points[group].mean(axis=0)
        if all(np.hypot(x - other[0], y - other[1]) > 2 * RADIUS for other in found):
            found.append((x, y, heights[group].sum()))
            if len(found) == 20:
                break
    return found


def figures(results: Sequence[tuple[Film, list[Cluster]]], threshold: float) -> dict[str, Any]:
    """A lesion is marked if a cluster's centre is within a cluster's radius of its centre, or in its box."""
    marked = [
        (
            film.source.patient,
            any(
                strength > threshold
                and (lesion.box.contains(x, y) or np.hypot(*np.subtract(lesion.box.centre, (x, y))) < RADIUS)
                for x, y, strength in found
            ),
        )
        for film, found in results
        for lesion in film.calcifications
        if lesion.malignant
    ]
    false = [
        (film.source.patient, sum(strength > threshold for *_, strength in found))
        for film, found in results
        if not film.source.lesions and not film.source.malignant
    ]
    return {"malignant_marked": mean_of(marked), "false_per_normal_image": mean_of(false)}


def one_false_each(results: Sequence[tuple[Film, list[Cluster]]]) -> float:
    clear = [found for film, found in results if not film.calcifications]
    return sorted((strength for found in clear for *_, strength in found), reverse=True)[len(clear)]


def main(cbis: Path, mias: Path, test: bool = False) -> None:
    train, vals = load(read_split(cbis, "train")), [load(read_split(folder, "val")) for folder in (cbis, mias)]
    # Each network is judged on the patients that the other one learnt from.
    patients = sorted({film.source.patient for film in train if film.calcifications})
    halves = [[film for film in train if film.source.patient in patients[half::2]] for half in (0, 1)]
    clear = [film for film in train if film.source.patient not in patients]
    first, second = (trained(clear + half) for half in halves)
    tests = load([image for folder in (cbis, mias) for image in read_split(folder, "test")]) if test else []
    found: dict[str, Any] = {}
    for name, ways in {"blobs": (blobs, blobs), "network": (first, second)}.items():

        def run(films: Sequence[Film], way: Callable[[Floats], Floats]) -> list[tuple[Film, list[Cluster]]]:
            return [(film, clusters(film, way(film.pixels))) for film in progress(films, "Looking for clusters")]

        on_cbis, on_mias = (run(films, ways[0]) for films in vals)
        threshold = max(one_false_each(on_cbis), one_false_each(on_mias))
        held_aside = run(halves[1], ways[0]) + run(halves[0], ways[1]) + on_mias
        found[name] = {"held_aside": figures(held_aside, threshold)}
        if test:
            wanted = [film for film in tests if film.calcifications or not film.source.lesions]
            found[name]["test"] = figures(run(wanted, ways[0]), threshold)
    print(json.dumps(found, indent=1))


if __name__ == "__main__":
    typer.run(main)
