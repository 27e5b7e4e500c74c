"""Fits the refusal rule on the first folder's train split, and sets its threshold on every folder's val split.

python -m research.refusal_rule CBIS_DDSM INBREAST MIAS CDD_CESM
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import typer
from sklearn.linear_model import LogisticRegression

from ml.arrays import Floats, Integers
from ml.datasets.folder import LabelledImage, read_split
from ml.errors import NotAssessable
from ml.images.mammogram import Look
from ml.images.plausibility import RULE_FILE, Rule
from ml.images.prepare import prepare
from ml.images.read import read_image
from ml.images.traits import traits
from ml.progress import progress
from research.refusal_decoys import decoys


def measured(pictures: Iterable[Integers]) -> Floats:
    """The traits of 8-bit pictures. One in which no breast is found never reaches the rule."""
    rows = []
    for picture in pictures:
        with suppress(NotAssessable):
            rows.append(traits(prepare(picture, Look.linear(255).table)))
    return np.array(rows)


def films(images: Sequence[LabelledImage], task: str) -> Iterator[tuple[LabelledImage, Integers]]:
    for image in progress(images, task):
        mammogram = read_image(image.path)
        yield image, mammogram.preview(mammogram.values.shape[::-1])


def fit_rule(breasts: Floats, others: Floats, val: Floats) -> Rule:
    both = np.concatenate([breasts, others])
    rule = Rule(centres=both.mean(axis=0).round(4).tolist(), spreads=(both.std(axis=0) + 1e-3).round(4).tolist())
    fit = LogisticRegression(max_iter=1000).fit(rule.terms(both), np.arange(len(both)) < len(breasts))
    rule.weights = fit.coef_[0].round(4).tolist()
    # The strictest threshold, to a tenth, that accepts every val mammogram.
    rule.threshold = float(np.floor(10 * rule.likeness(val).min()) / 10)
    return rule


def main(folders: list[Path]) -> None:
    rng = np.random.default_rng(0)
    train = read_split(folders[0], "train")[::2]  # A breast's second view adds little.
    val = [image for folder in folders for image in read_split(folder, "val")]
    rule = fit_rule(
        measured(film for _, film in films(train, "Measuring films")),
        measured(decoy for image, film in films(train, "Measuring decoys") for decoy in decoys(image, film, rng)),
        measured(film for _, film in films(val, "Measuring the val splits")),
    )
    RULE_FILE.write_text(rule.model_dump_json() + "\n", encoding="utf-8")


if __name__ == "__main__":
    typer.run(main)
