"""The classes that a network tells apart, and the log-odds that everything else is built on."""

from dataclasses import dataclass

import numpy as np

from ml.arrays import Floats, Mask

BACKGROUND = "background"


def class_name(kind: str, *, malignant: bool) -> str:
    return f"{'malignant' if malignant else 'benign'} {kind}"


@dataclass(frozen=True, slots=True)
class Classes:
    """Background first, then a benign and a malignant class for each kind of lesion."""

    kinds: tuple[str, ...]

    @property
    def names(self) -> tuple[str, ...]:
        return BACKGROUND, *(class_name(kind, malignant=flag) for kind in self.kinds for flag in (False, True))

    @property
    def malignant(self) -> Mask:
        return np.array([name.startswith("malignant") for name in self.names])

    def index(self, kind: str, *, malignant: bool) -> int:
        return self.names.index(class_name(kind, malignant=malignant))

    # Logits carry their classes on the last axis.

    def malignancy(self, logits: Floats) -> Floats:
        """Log-odds of a malignant lesion against everything else."""
        return _pooled(logits[..., self.malignant]) - _pooled(logits[..., ~self.malignant])

    def presence(self, logits: Floats) -> Floats:
        """Log-odds of any lesion against background."""
        return _pooled(logits[..., 1:]) - logits[..., 0]

    def grade(self, logits: Floats) -> Floats:
        """Log-odds of malignant against benign, given a lesion."""
        return _pooled(logits[..., 2::2]) - _pooled(logits[..., 1::2])

    def kind(self, logits: Floats) -> str:
        return self.kinds[int(_pooled(logits[1:].reshape(-1, 2)).argmax())]


def _pooled(logits: Floats) -> Floats:
    return np.logaddexp.reduce(logits, axis=-1)
