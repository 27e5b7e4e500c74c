"""The XAI study's recipe on our splits: whole films at 224 px, four frozen backbones, then ResNet50 fine-tuned.

It is apart from the product's path. Each model writes a folder that `evaluate --predictions` audits.
"""

import copy
import csv
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
import torchvision
from huggingface_hub import hf_hub_download
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import RawScoresOutputTarget
from safetensors.torch import load_file
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn
from torchvision.transforms import v2

from ml.arrays import Floats
from ml.datasets.folder import LabelledImage, read_split
from ml.images.breast import breast_mask
from ml.images.read import read_image
from ml.metrics.intervals import auc
from ml.progress import progress
from ml.training.loop import fast_precision

SIDE = 224
BATCH = 16
BACKBONES = ("vgg16", "inception_v3", "resnet18", "resnet50")
AUGMENT = v2.Compose([v2.RandomHorizontalFlip(), v2.RandomVerticalFlip(), v2.RandomRotation((-30, 30))])


def run_baselines(dataset: Path, out: Path, epochs: int) -> list[Path]:
    torch.manual_seed(0)
    splits = [read_split(dataset, split) for split in ("train", "val", "test")]
    train, val, test = (
        torch.stack([_film(image) for image in progress(images, "Preparing films")]) for images in splits
    )
    truth, val_truth = (np.array([image.malignant for image in images]) for images in splits[:2])
    folders = []
    for name in progress(BACKBONES, "Fitting frozen backbones"):
        network = _backbone(name)
        # A frozen network is run once, on one augmented copy of each training film.
        features, val_features, test_features = (_run(network, films) for films in (_augmented(train), val, test))
        heads = [
            make_pipeline(StandardScaler(), LogisticRegression(C=c, max_iter=300)).fit(features, truth)
            for c in (1e-4, 1e-3, 1e-2)
        ]
        head = max(heads, key=lambda head: auc(val_truth, head.decision_function(val_features)))
        folders.append(_write(out / f"{name}-frozen", splits[2], head.predict_proba(test_features)[:, 1]))

    network = _fine_tuned(train, truth, val, val_truth, epochs)
    with GradCAM(network, [network.layer4]) as cam:
        maps = np.concatenate(
            [cam(_in_colour(batch), [RawScoresOutputTarget()] * len(batch)) for batch in test.split(BATCH)]
        )
    return [
        *folders,
        _write(out / "resnet50-fine-tuned", splits[2], 1 / (1 + np.exp(-_run(network, test)[:, 0])), maps),
    ]


def _film(image: LabelledImage) -> Tensor:
    """Labels and edges masked out, thin lines opened away, and CLAHE."""
    film = read_image(image.path).preview((2 * SIDE, 2 * SIDE))
    film = cv2.morphologyEx(film * breast_mask(film.astype(np.float32)), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
    return (
        torch.from_numpy(cv2.resize(cv2.createCLAHE(2.0).apply(film), (SIDE, SIDE), interpolation=cv2.INTER_AREA))[None]
        / 255
    )


def _augmented(films: Tensor) -> Tensor:
    return torch.stack([AUGMENT(film) for film in films])


def _in_colour(films: Tensor) -> Tensor:
    return ((films.expand(-1, 3, -1, -1) - 0.449) / 0.226).contiguous(memory_format=torch.channels_last)


def _backbone(name: str) -> nn.Module:
    options = {"aux_logits": False, "init_weights": False} if name == "inception_v3" else {}
    network = torchvision.models.get_model(name, **options)
    if name == "vgg16":
        network.avgpool, network.classifier = nn.AdaptiveAvgPool2d(1), nn.Identity()
    else:
        network.fc = nn.Identity()
    weights = load_file(hf_hub_download(f"timm/{name}.tv_in1k", "model.safetensors"))
    network.load_state_dict({key: weights[key] for key in network.state_dict()})
    return network.to(memory_format=torch.channels_last)


@torch.no_grad()
def _run(network: nn.Module, films: Tensor) -> Floats:
    with fast_precision(films.device):
        return torch.cat([network.eval()(_in_colour(batch)) for batch in films.split(BATCH)]).float().numpy()


def _fine_tuned(train: Tensor, truth: Floats, val: Tensor, val_truth: Floats, epochs: int) -> nn.Module:
    """The epoch with the best AUC on val."""
    network = _backbone("resnet50")
    network.fc = nn.Linear(2048, 1)
    optimizer, wanted = torch.optim.Adam(network.parameters(), 5e-5, fused=True), torch.tensor(truth).float()
    best, kept = -1.0, network
    for _ in progress(range(epochs), "Fine-tuning ResNet50"):
        for rows in torch.randperm(len(train)).split(BATCH):
            with fast_precision(train.device):
                logits = network.train()(_in_colour(_augmented(train[rows])))[:, 0]
            optimizer.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(logits.float(), wanted[rows]).backward()
            optimizer.step()
        if (found := auc(val_truth, _run(network, val)[:, 0])) > best:
            best, kept = found, copy.deepcopy(network)
    return kept


def _write(folder: Path, images: Sequence[LabelledImage], scores: Floats, maps: Floats | None = None) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "predictions.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["image", "score", "gradcam"])
        for number, image in enumerate(images):
            if maps is not None:
                np.save(folder / f"{number}.npy", maps[number])
            table.writerow([image.name, f"{scores[number]:.6f}", "" if maps is None else f"{number}.npy"])
    return folder
