"""From dataset folders to a bundle."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from ml.bundles import Bundle, check_unused, load_bundle
from ml.datasets.folder import KINDS, read_dataset
from ml.errors import BadDataset, InputError
from ml.model.card import Card, Training
from ml.model.classes import Classes
from ml.training.calibration import check_unseen
from ml.training.examples import common_kinds, load_examples
from ml.training.export import export
from ml.training.loop import Recipe, fit
from ml.training.start import starting_network

CHECKPOINT = "checkpoint.pt"


def train(
    folders: Sequence[Path], out: Path, recipe: Recipe, *, kinds: Sequence[str] = (), start: Path | None = None
) -> Bundle:
    """Only `train` splits are learnt from. A folder without one lends its `val` images to calibration."""
    check_unused(out)
    if unknown := set(kinds) - set(KINDS):
        raise InputError(f"{unknown.pop()!r} is no kind of lesion. Choose from {', '.join(KINDS)}.")
    datasets = {folder: read_dataset(folder) for folder in folders}
    learnt = {folder: images for folder, images in datasets.items() if any(image.split == "train" for image in images)}
    training, val = (
        [image for images in learnt.values() for image in images if image.split == split] for split in ("train", "val")
    )
    outside = [
        [image for image in images if image.split == "val"]
        for folder, images in datasets.items()
        if folder not in learnt
    ]
    if len({image.malignant for image in val}) < 2 or not training:
        raise BadDataset("Training needs a train split, and a val split with both malignant and other images.")
    classes = Classes(tuple(kind for kind in KINDS if kind in kinds) or common_kinds(training))

    earlier = load_bundle(start) if start and start.is_dir() else None
    if earlier:
        check_unseen(earlier, val)

    torch.manual_seed(recipe.seed)
    network, origin = starting_network(classes, start)
    examples, held_out = load_examples(training, classes), load_examples(val, classes)
    for split, group in (("train", examples), ("val", held_out)):
        if not any(example.spots for example in group):
            raise BadDataset(f"The {split} split has no usable lesion of these kinds: {', '.join(classes.kinds)}.")
    out.mkdir(parents=True, exist_ok=True)
    network = fit(network, examples, classes, replace(recipe, settling=0) if earlier else recipe, out / CHECKPOINT)

    about = Training(
        datasets=sorted(
            {*(folder.resolve().name for folder in learnt), *(earlier.card.training.datasets if earlier else [])}
        ),
        images=len(examples),
        lesions=sum(len(example.spots) for example in examples),
        steps=recipe.steps,
        start=origin,
        patients=sorted({*(example.source.patient for example in examples), *(earlier.patients if earlier else [])}),
    )
    bundle = export(network, Card(kinds=classes.kinds, training=about), examples, held_out, outside, out)
    (out / CHECKPOINT).unlink()
    return bundle
