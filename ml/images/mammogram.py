"""One decoded image and what its file says about it."""

from dataclasses import dataclass, field

import numpy as np

from ml.arrays import Integers
from ml.images.geometry import resize


@dataclass(frozen=True, slots=True)
class Header:
    """Facts from the file. An empty string or None means that the file does not say."""

    side: str = ""
    view: str = ""
    spacing_mm: tuple[float, float] | None = None
    """Width and height of a pixel."""
    patient_id: str = ""
    patient_name: str = ""
    issuer: str = ""
    age: int | None = None
    study_uid: str = ""
    study_date: str = ""
    instance_uid: str = ""
    manufacturer: str = ""
    raw: bool = False
    """FOR PROCESSING: detector data that no one has prepared for display."""
    refusal: str = ""
    """Why the header alone rules out a score."""
    cautions: tuple[str, ...] = ()
    """Ways in which the image lies outside the training data."""


@dataclass(frozen=True, slots=True)
class Look:
    """One way to display stored values: a table from each of them to a 16-bit brightness."""

    name: str
    table: Integers

    @classmethod
    def linear(cls, white: int) -> Look:
        return cls("As stored", np.linspace(0, 65535, max(white, 1) + 1).round().astype(np.uint16))


@dataclass(frozen=True, slots=True)
class Mammogram:
    name: str
    values: Integers
    """Stored values, unsigned, at full depth."""
    looks: tuple[Look, ...]
    """The file's own VOI LUTs and windows. The first is its default."""
    header: Header = field(default_factory=Header)

    @property
    def is_mask(self) -> bool:
        return len(np.unique(self.values[::4, ::4])) <= 2

    def preview(self, size: tuple[int, int]) -> Integers:
        """8-bit brightness under the default look: air dark, dense tissue bright."""
        return (self.looks[0].table[resize(self.values, size)] >> 8).astype(np.uint8)
