"""The weights that a training run starts from."""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from ml.bundles import load_bundle
from ml.errors import InputError
from ml.model.classes import Classes
from ml.model.files import WEIGHTS
from ml.model.network import Network

IMAGENET = "timm/resnet50.tv_in1k"


def starting_network(classes: Classes, start: Path | None) -> tuple[Network, str]:
    """The network, and a description of its weights for the card. `start` is a bundle or a file of ImageNet weights."""
    if start is None or not start.is_dir():
        return from_imagenet(len(classes.names), start), IMAGENET
    bundle = load_bundle(start)
    network, earlier = Network(len(classes.names)), bundle.card.classes.names
    weights = load_file(start / WEIGHTS)
    # A class that the earlier model lacks starts as a copy of its first lesion class of the same pathology.
    rows = [earlier.index(name) if name in earlier else 1 + name.startswith("malignant") for name in classes.names]
    for name in ("head.weight", "head.bias"):
        weights[name] = torch.cat([weights[name][rows], weights[name][len(earlier) :]])
    network.load_state_dict(weights)
    return network, f"{bundle.card.training.start}, then {bundle.card.training.steps} steps"


def from_imagenet(classes: int, file: Path | None = None) -> Network:
    """torchvision's ResNet50 weights, from a safetensors file or else from the Hugging Face hub."""
    try:
        weights = load_file(file or hf_hub_download(IMAGENET, "model.safetensors"))
    except Exception as error:
        raise InputError(
            f"The ImageNet weights ({file or IMAGENET}) can't be loaded: {error}. Pass a copy with --start."
        ) from error
    weights["conv1.weight"] = weights["conv1.weight"].sum(dim=1, keepdim=True)
    network = Network(classes)
    network.resnet.load_state_dict({name: value for name, value in weights.items() if not name.startswith("fc.")})
    with torch.no_grad():
        # Most tissue is background. Starting there also gives Grad-CAM, which ignores the bias, a useful zero.
        assert network.head.bias is not None
        network.head.bias.zero_()
        network.head.bias[0] = 3
    return network
