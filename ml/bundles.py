"""A bundle is a folder with everything that one trained model needs. Nothing in it is a pickle."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ml.errors import BadBundle, InputError
from ml.model.card import FORMAT, Card
from ml.model.files import INT8, WEIGHTS
from ml.similar.atlas import ARRAYS, FACTS, Atlas, load_atlas
from ml.similar.pseudonyms import read_key, renamed

SHIPPED = Path(__file__).parent / "bundle"
CARD = "card.json"
FILES = WEIGHTS, *INT8, ARRAYS, FACTS
FIGURES = "figures"
"""A subfolder for the output of `evaluate --json`. It is no part of the bundle's identity."""


@dataclass(frozen=True)
class Bundle:
    folder: Path
    card: Card
    id: str
    """A hash of the card, which in turn holds the hash of every other file."""

    @cached_property
    def atlas(self) -> Atlas:
        return renamed(load_atlas(self.folder), self.key)

    @cached_property
    def key(self) -> dict[str, str]:
        return read_key(self.folder)

    @cached_property
    def patients(self) -> set[str]:
        """Those that it was trained on, by their own identifiers where this machine knows them."""
        return {self.key.get(name, name) for name in self.card.training.patients}

    @property
    def kin(self) -> list[str]:
        """The bundles whose findings have a place in this one's atlas."""
        return [self.id, *self.card.recalibrated_from]

    def trained_on(self, patient: str, digest: str) -> bool:
        """Whether training saw this patient's identifier, or this very file."""
        return patient in self.patients or bool(self.atlas.patients_in([], [digest]))


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def load_bundle(folder: Path | None = None) -> Bundle:
    folder = folder or SHIPPED
    try:
        stored = json.loads((folder / CARD).read_bytes())
        if stored["format"] > FORMAT:
            raise BadBundle(f"The model in {folder} has format {stored['format']}. Upgrade MammoLens to load it.")
        card = Card.model_validate(stored)
        for name in FILES:
            if file_digest(folder / name) != card.files[name]:
                raise BadBundle(f"{folder / name} is damaged: it does not match {CARD}. Copy the model again.")
    except OSError as error:
        raise BadBundle(f"{folder} is not a whole model bundle: {error.filename}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError) as error:
        raise BadBundle(f"{folder / CARD} is damaged. Copy the model again.") from error
    stored.pop("recalibrated_from", None)
    return Bundle(folder, card, hashlib.sha256(json.dumps(stored, sort_keys=True).encode()).hexdigest()[:12])


def check_unused(folder: Path) -> None:
    if (folder / CARD).exists():
        raise InputError(f"{folder} already holds a model. Choose another --out.")


def seal_bundle(folder: Path, card: Card) -> Bundle:
    """Write the card, with the hashes of the files already in the folder."""
    card = card.model_copy(update={"files": {name: file_digest(folder / name) for name in FILES}})
    (folder / CARD).write_text(card.model_dump_json(indent=1) + "\n", encoding="utf-8")
    return load_bundle(folder)
