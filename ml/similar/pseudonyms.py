"""A trained bundle names no patient and no file. The key to its pseudonyms lies beside its folder, not in it."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from ml.similar.atlas import Atlas

NAMING = ("id", "patient", "image")
"""The fields of an atlas entry that a dataset's own words fill."""


def key_path(folder: Path) -> Path:
    folder = folder.resolve()
    return folder.with_name(f"{folder.name}.private-key.json")


def read_key(folder: Path) -> dict[str, str]:
    """Each pseudonym's real name. Empty for a bundle that has been shared, or that has no pseudonyms."""
    return json.loads(key_path(folder).read_bytes()) if key_path(folder).exists() else {}


def write_key(folder: Path, key: Mapping[str, str]) -> None:
    key_path(folder).touch(0o600)
    key_path(folder).write_text(json.dumps(key, indent=1), encoding="utf-8")


def pseudonyms(atlas: Atlas, patients: Iterable[str], prefix: str) -> dict[str, str]:
    """One for each name. They are numbered in an order that tells nothing, so no guess at a name can be checked."""
    names = {*patients, *(getattr(entry, field) for entry in atlas.entries for field in NAMING)}
    shuffled = sorted(names, key=lambda name: hashlib.sha256(name.encode()).digest())
    return {name: f"{prefix}-{number}" for number, name in enumerate(shuffled, 1)}


def renamed(atlas: Atlas, names: Mapping[str, str]) -> Atlas:
    entries = [
        entry.model_copy(update={field: names.get(name := getattr(entry, field), name) for field in NAMING})
        for entry in atlas.entries
    ]
    return replace(atlas, entries=entries)
