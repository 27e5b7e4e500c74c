"""The network in fp32 torch: the runtime on a GPU, and the reference that int8 is measured against."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file

from ml.arrays import Floats
from ml.model.network import EXTRA_OUTPUTS, Network
from ml.model.runtime import Runtime


def load_network(weights: Path) -> Network:
    state = load_file(weights)
    network = Network(len(state["head.bias"]) - EXTRA_OUTPUTS)
    network.load_state_dict(state)
    return network.eval()


class FloatRuntime(Runtime):
    def __init__(self, network: Network, device: str = "cpu") -> None:
        self.network = network.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
        self.device = device
        self.batch_pixels *= 1 if device == "cpu" else 16

    @torch.inference_mode()
    def early(self, images: Floats) -> Floats:
        return self.network.early(torch.from_numpy(images[:, None]).to(self.device)).cpu().numpy()

    @torch.inference_mode()
    def late(self, maps: Floats) -> Sequence[Floats]:
        features = self.network.features(torch.from_numpy(maps).to(self.device))
        return self.network.head(features).cpu().numpy(), features.cpu().numpy()
