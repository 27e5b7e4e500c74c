"""ResNet50, run fully convolutionally, with one answer for every 16 x 16 pixels."""

import torch
from torch import Tensor, nn
from torchvision.models import resnet50

from ml.datasets.lexicon import MARGINS, SHAPES

WIDTH = 192
EXTRA_OUTPUTS = len(SHAPES) + len(MARGINS) + 1
"""After the classes come shape, margins and the radiologist's assessment."""
EARLY_BLOCKS = 2
"""Of `layer2`. On val, masking any later was less faithful, and any earlier was slower."""


class Network(nn.Module):
    """`layer4` is too coarse to outline a mass, so a small neck joins it to `layer3` under a linear head."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.classes = classes
        self.resnet = resnet50()
        self.resnet.conv1 = nn.Conv2d(1, 64, 7, 2, 3, bias=False)
        self.resnet.fc = nn.Identity()
        self.fine = _block(1024, 1)
        self.coarse = _block(2048, 1)
        self.neck = _block(WIDTH, 3)
        self.head = nn.Conv2d(WIDTH, classes + EXTRA_OUTPUTS, 1)

    def early(self, images: Tensor) -> Tensor:
        """The maps of edges and textures that LIME and SHAP mask, for images whose sides are multiples of 32."""
        net = self.resnet
        maps: Tensor = net.layer1(net.maxpool(net.relu(net.bn1(net.conv1(images)))))
        for block in list(net.layer2)[:EARLY_BLOCKS]:
            maps = block(maps)
        return maps

    def features(self, maps: Tensor) -> Tensor:
        """From the early maps to the neck's."""
        net = self.resnet
        for block in list(net.layer2)[EARLY_BLOCKS:]:
            maps = block(maps)
        layer3 = net.layer3(maps)
        coarse = nn.functional.interpolate(self.coarse(net.layer4(layer3)), scale_factor=2.0)
        neck: Tensor = self.neck(self.fine(layer3) + coarse)
        return neck

    def forward(self, images: Tensor) -> Tensor:
        neck = self.features(self.early(images))
        # The logits are small differences of large sums, which bf16 would round away.
        with torch.autocast(images.device.type, enabled=False):
            logits: Tensor = self.head(neck.float())
        return logits


def _block(channels: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(channels, WIDTH, kernel, padding=kernel // 2, bias=False), nn.BatchNorm2d(WIDTH), nn.ReLU()
    )


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")
