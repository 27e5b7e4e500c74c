"""From what the network says about a place to a suspicion score and BI-RADS words."""

import numpy as np

from ml.arrays import Floats
from ml.datasets.lexicon import DESCRIPTORS
from ml.model.card import Card

# Both weights were chosen on the val splits.
PRESENCE_IN_SCORE = 0.7
GRADE_IN_SALIENCE = 0.5


def _presence_and_grade(card: Card, outputs: Floats) -> tuple[float, float]:
    logits = card.logits(outputs)
    # The head that learnt radiologists' assessments is a second opinion on the grade.
    return float(card.classes.presence(logits)), float(card.classes.grade(logits) + outputs[-1]) / 2


def evidence(card: Card, outputs: Floats) -> float:
    """Uncalibrated log-odds that a place holds a lesion and that the lesion is malignant."""
    presence, grade = _presence_and_grade(card, outputs)
    log_chance = -PRESENCE_IN_SCORE * np.logaddexp(0, -presence) - np.logaddexp(0, -grade)
    return float(log_chance - np.log(-np.expm1(min(log_chance, -1e-9))))


def score(card: Card, outputs: Floats) -> float:
    return round(float(1 / (1 + np.exp(-card.slope * evidence(card, outputs) - card.intercept))), 4)


def descriptors(card: Card, outputs: Floats) -> dict[str, str]:
    """The likeliest shape and margins, whether or not the card lets them be shown."""
    found, start = {}, len(card.classes.names)
    for name, terms in DESCRIPTORS.items():
        found[name] = terms[int(outputs[start : start + len(terms)].argmax())]
        start += len(terms)
    return found


def salience(card: Card, outputs: Floats) -> float:
    """Whether to mark a candidate: a clear lesion of any grade, or a fainter one that looks malignant."""
    presence, grade = _presence_and_grade(card, outputs)
    return presence + GRADE_IN_SALIENCE * grade


def is_finding(card: Card, outputs: Floats) -> bool:
    return salience(card, outputs) >= card.finding_threshold
