"""The network's features at each known lesion of a dataset, and at some background."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ml.arrays import Floats
from ml.bundles import file_digest
from ml.datasets.folder import Lesion
from ml.model.classes import BACKGROUND, Classes
from ml.model.runtime import Runtime
from ml.model.scan import read_at, scan
from ml.progress import progress
from ml.similar.atlas import Entry
from ml.similar.pictures import picture_square
from ml.training.examples import Example, bright_point


@dataclass(frozen=True, slots=True)
class Patches:
    entries: list[Entry]
    features: Floats
    outputs: Floats


def read_patches(runtime: Runtime, examples: Sequence[Example], classes: Classes) -> Patches:
    """Read from a whole-breast scan, just as a finding is. Every other image also gives one background patch."""
    rng, entries, readings = np.random.default_rng(0), [], []
    for number, example in enumerate(progress(examples, "Reading features")):
        source, result = example.source, scan(runtime, example.image.astype(np.float32))
        places: list[tuple[float, float, str, Lesion | None]] = [
            (s.x, s.y, classes.names[s.label], s.lesion) for s in example.spots
        ]
        if number % 2 == 0:
            places.append((*bright_point(example, rng), BACKGROUND, None))
        digest = file_digest(source.path)[:16]
        for x, y, label, lesion in places:
            facts = {
                name: getattr(lesion, name) for name in ("id", "assessment", "subtlety", "shape", "margins") if lesion
            }
            square = picture_square(example.frame, *example.frame.to_stored(np.array([x, y])))
            known = {"patient": source.patient, "density": source.density, "image": source.name, "digest": digest}
            extent = round(lesion.box.longest_side / square[2], 2) if lesion else 0
            entries.append(
                Entry(
                    **{"id": f"{source.name}#background", **known, **facts}, label=label, square=square, extent=extent
                )
            )
            readings.append(read_at(result, x, y))
    return Patches(entries, np.array([at.features for at in readings]), np.array([at.outputs for at in readings]))
