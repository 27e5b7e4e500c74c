"""Another system's published marks, as predictions that are measured just as ours are."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from ml.datasets.folder import EDGES, LabelledImage, relative_path
from ml.datasets.table import read_table
from ml.errors import BadDataset
from ml.evaluation.predictions import Mark, Prediction, Predictor, unit_score
from ml.images.mammogram import Mammogram


def peer_predictor(table: Path, images: list[LabelledImage]) -> Predictor:
    """`table` has a row for each mark: `image`, `score` and a box. An image scores as its highest mark, or 0."""
    marks = defaultdict(list)
    for row in read_table(table, ("image", "score", *EDGES)):
        left, top, right, bottom = (row.number(edge) for edge in EDGES)
        marks[relative_path(row, "image")].append(Mark((left + right) / 2, (top + bottom) / 2, unit_score(row), True))
    if not any(image.name in marks for image in images):
        raise BadDataset(f"{table} has no mark on any of these images. Name them as images.csv does.")

    def predict(image: LabelledImage, mammogram: Mammogram) -> Prediction:
        own = sorted(marks.get(image.name, []), key=lambda mark: -mark.salience)
        return Prediction(own[0].salience if own else 0, np.ones((1, 1), bool), own)

    return Predictor.of_images(predict)
