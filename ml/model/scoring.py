"""From what the network says about a place to a suspicion score and BI-RADS words."""

import numpy as np

from ml.arrays import Floats
from ml.datasets.lexicon import DESCRIPTORS
from ml.model.card import Card


def evidence(card: Card, outputs: Floats) -> float:
    """Uncalibrated log-odds that a place holds a lesion and that the lesion is malignant."""
    logits = card.logits(outputs)
    # The head that learnt radiologists' assessments is a second opinion on the grade.
    grade = (card.classes.grade(logits) + outputs[-1]) / 2
    log_chance = -np.logaddexp(0, -card.classes.presence(logits)) - np.logaddexp(0, -grade)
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
    """What decides whether a candidate is marked: the log-odds of a lesion, benign or malignant."""
    return float(card.classes.presence(card.logits(outputs)))


def is_finding(card: Card, outputs: Floats) -> bool:
    return salience(card, outputs) >= card.finding_threshold
