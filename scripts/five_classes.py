"""Fine-tunes a five-class bundle from the shipped one, and prints its confusion matrix on the test lesions.

python -m scripts.five_classes CBIS_DDSM

It takes every film with calcifications and one in ten of the others, so that the few calcifications are seen often.
"""

import csv
import json
import tempfile
from pathlib import Path

import typer

from ml.analysis import Analyzer
from ml.bundles import SHIPPED
from ml.datasets.folder import read_dataset, read_split
from ml.datasets.table import read_table
from ml.evaluation.localisation import naming
from ml.evaluation.predictions import our_predictor
from ml.evaluation.records import measure
from ml.training.loop import Recipe
from ml.training.run import train


def write_subset(source: Path, folder: Path) -> None:
    chosen = {
        image.name
        for number, image in enumerate(read_dataset(source))
        if number % 10 == 0 or any(lesion.kind == "calcification" for lesion in image.lesions)
    }
    for entry in source.resolve().iterdir():
        if entry.suffix != ".csv":
            (folder / entry.name).symlink_to(entry)
            continue
        rows = [row.cells for row in read_table(entry, ["image"])]
        with (folder / entry.name).open("w", newline="", encoding="utf-8") as file:
            table = csv.DictWriter(file, rows[0])
            table.writeheader()
            table.writerows(row for row in rows if row["image"] in chosen)


def main(cbis: Path, steps: int = 120) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_subset(cbis, folder)
        bundle = train([folder], folder / "model", Recipe(steps), kinds=["mass", "calcification"], start=SHIPPED)
        records, _ = measure(read_split(folder, "test"), our_predictor(Analyzer(bundle), overlays=False))
    named = naming(records, bundle.card)
    print(json.dumps({"classes": named["classes"], "true class by predicted": named["confusion"]}))


if __name__ == "__main__":
    typer.run(main)
