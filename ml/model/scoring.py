"""From what the network says about a place to a suspicion score and BI-RADS words."""

import numpy as np

from ml.arrays import Floats
from ml.datasets.lexicon import DESCRIPTORS
from ml.model.card import Card

# Bundles of formats 1 and 2 were calibrated with these weights.
PRESENCE_IN_SCORE = 0.7
GRADE_IN_SALIENCE = 0.5


def _presence_and_grade(card: Card, outputs: Floats) -> tuple[float, float]:
    logits = card.logits(outputs)
    # The head that learnt radiologists' assessments is a second opinion on the grade.
    return float(card.classes.presence(logits)), float(card.classes.grade(logits) + outputs[-1]) / 2


def evidence(card: Card, outputs: Floats) -> float:
    """Uncalibrated log-odds that a place holds a lesion and that the lesion is malignant."""
    presence, grade = _presence_and_grade(card, outputs)
    weight = 1 if card.pyramid else PRESENCE_IN_SCORE
    log_chance = -weight * np.logaddexp(0, -presence) - np.logaddexp(0, -grade)
    return float(log_chance - np.log(-np.expm1(min(log_chance, -1e-9))))


def score(card: Card, log_odds: float) -> float:
    """Evidence, calibrated to lie between 0 and 1."""
    return round(float(1 / (1 + np.exp(-card.slope * log_odds - card.intercept))), 4)


def descriptors(card: Card, outputs: Floats) -> dict[str, str]:
    """The likeliest shape and margins, whether or not the card lets them be shown."""
    found, start = {}, len(card.classes.names)
    for name, terms in DESCRIPTORS.items():
        found[name] = terms[int(outputs[start : start + len(terms)].argmax())]
        start += len(terms)
    return found


def salience(card: Card, outputs: Floats) -> float:
    """What formats 1 and 2 mark a candidate by: a clear lesion of any grade, or a fainter one that looks malignant."""
    presence, grade = _presence_and_grade(card, outputs)
    return presence + GRADE_IN_SALIENCE * grade
