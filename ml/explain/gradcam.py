"""Grad-CAM (Selvaraju and others, 2017) on the last convolutional layer, without a backward pass.

The head is linear, so the gradient of a class's logit is that class's row of the head, and the
feature maps weighted by it are the logit itself, less its bias.
"""

import numpy as np

from ml.arrays import Floats
from ml.model.card import Card


def contrast(card: Card, kind: str) -> Floats:
    """The target, as weights on the logits. Softmax leaves their level free, so the others' mean is taken off."""
    weights = np.full(len(card.head_bias), -1 / (len(card.head_bias) - 1), np.float32)
    weights[card.classes.index(kind, malignant=True)] = 1
    return weights


def gradcam(card: Card, outputs: Floats, kind: str) -> Floats:
    """The map over a grid of outputs, for the malignant class of one kind of lesion."""
    return np.maximum((card.logits(outputs) - card.head_bias) @ contrast(card, kind), 0).astype(np.float32)
