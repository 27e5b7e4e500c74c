"""The network in fp32 torch: the runtime on a GPU, and the reference that int8 is measured against."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from ml.arrays import Floats
from ml.model.network import EXTRA_OUTPUTS, Network
from ml.model.runtime import BATCH_PIXELS, Answers


def load_network(weights: Path) -> Network:
    state = load_file(weights)
    network = Network(len(state["head.bias"]) - EXTRA_OUTPUTS)
    network.load_state_dict(state)
    return network.eval()


class FloatRuntime:
    def __init__(self, network: Network, device: str = "cpu") -> None:
        self.network = network.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
        self.device = device

    @torch.inference_mode()
    def __call__(self, images: Floats) -> Answers:
        step = max(1, (1 if self.device == "cpu" else 16) * BATCH_PIXELS // images[0].size)
        stack = torch.from_numpy(np.ascontiguousarray(images[:, None], np.float32)).to(self.device)
        features = torch.cat([self.network.features(batch) for batch in stack.split(step)])
        return Answers(*(part.permute(0, 2, 3, 1).cpu().numpy() for part in (self.network.head(features), features)))
