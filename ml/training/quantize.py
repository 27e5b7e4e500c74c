"""Writes the int8 graph that CPUs run."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

import ml.model.runtime  # noqa: F401  (turns onnxruntime's telemetry off before its import)
from ml.arrays import Floats
from ml.model.network import Network

# isort: split
from onnxruntime import quantization


class _Exported(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        features = self.network.features(images)
        return self.network.head(features), features


class _Batches(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, batches: Sequence[Floats]) -> None:
        self._batches = iter(batches)

    def get_next(self) -> dict[str, Floats] | None:
        batch = next(self._batches, None)
        return None if batch is None else {"images": batch[:, None].astype(np.float32)}


def write_int8(network: Network, batches: Sequence[Floats], path: Path) -> None:
    """`batches` set the activations' ranges, so they should hold lesions, tissue and masked crops."""
    with tempfile.TemporaryDirectory() as folder:
        graph = Path(folder) / "float.onnx"
        axes = {0: "count", 2: "rows", 3: "columns"}
        torch.onnx.export(
            _Exported(network).cpu().eval(),
            (torch.zeros(1, 1, 128, 128),),
            graph,
            input_names=["images"],
            output_names=["outputs", "features"],
            dynamic_axes={"images": axes},
            dynamo=False,
        )
        head = [node.name for node in onnx.load(graph).graph.node if "outputs" in node.output]
        quantization.quantize_static(
            graph,
            path,
            _Batches(batches),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            nodes_to_exclude=head,
            # The mean of small batches' peaks clips rare outliers, and leaves finer steps for all the rest.
            extra_options={"CalibMovingAverage": True, "CalibMovingAverageConstant": 0.05},
        )
