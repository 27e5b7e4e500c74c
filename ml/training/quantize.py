"""Writes the int8 graph that CPUs run."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

import ml.model.runtime  # noqa: F401  (turns onnxruntime's telemetry off before its import)
from ml.arrays import Floats
from ml.model.files import INT8, WEIGHTS
from ml.model.float_runtime import load_network
from ml.model.network import EARLY_BLOCKS, Network
from ml.training.rounding import equalise_channels, round_weights

# isort: split
from onnxruntime import quantization

SEAM = f"/layer2.{EARLY_BLOCKS - 1}/relu_2/Relu_output_0"
STEM = ("/conv1/Conv", "/relu/Relu", "/maxpool/MaxPool")
"""It stays in float, since rounding the image itself to 8 bits moves scores more than any layer does."""
EARLY = ("/maxpool/", "/layer1/", "/layer2.")


class _Exported(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        features = self.network.features(self.network.early(images))
        return self.network.head(features), features


class _Batches(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, batches: Sequence[Floats]) -> None:
        self._batches = iter(batches)

    def get_next(self) -> dict[str, Floats] | None:
        batch = next(self._batches, None)
        return None if batch is None else {"images": batch[:, None].astype(np.float32)}


def write_int8(bundle: Path, batches: Sequence[Floats]) -> None:
    """`batches` set the activations' ranges, so they should hold both lesions and plain tissue."""
    network = load_network(bundle / WEIGHTS)
    tensors = [torch.from_numpy(batch[:, None]).float() for batch in batches]
    equalise_channels(network, tensors)
    round_weights(network, tensors)
    with tempfile.TemporaryDirectory() as folder, _without_advice():
        graph, whole = Path(folder) / "float.onnx", Path(folder) / "int8.onnx"
        axes = {0: "count", 2: "rows", 3: "columns"}
        torch.onnx.export(
            _Exported(network).eval(),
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
            whole,
            _Batches(batches[:1]),
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            nodes_to_exclude=[*STEM, *head],
            extra_options={"TensorQuantOverrides": _ranges(graph, batches)},
        )
        # Both halves keep the rounding at the seam, so that together they equal the whole.
        onnx.utils.extract_model(whole, bundle / INT8[0], ["images"], [f"{SEAM}_DequantizeLinear_Output"])
        onnx.utils.extract_model(whole, bundle / INT8[1], [SEAM], ["outputs", "features"])


@contextmanager
def _without_advice() -> Iterator[None]:
    """The quantiser advises, on the root logger, a step that a graph exported from torch does not need."""

    def wanted(record: logging.LogRecord) -> bool:
        return "pre-processing before quantization" not in record.getMessage()

    logging.getLogger().addFilter(wanted)
    try:
        yield
    finally:
        logging.getLogger().removeFilter(wanted)


def _ranges(graph: Path, batches: Sequence[Floats]) -> dict[str, list[dict[str, Floats]]]:
    """Early layers lose more to coarse steps than to clipped peaks. In later ones, the peaks are the lesions."""
    ranges = {}
    for early in (True, False):
        calibrator = quantization.create_calibrator(
            graph, augmented_model_path=graph.with_name("probed.onnx"), extra_options={"moving_average": early}
        )
        calibrator.collect_data(_Batches(batches))
        for name, seen in calibrator.compute_data().items():
            if name.startswith(EARLY) == early:
                low, high = map(np.squeeze, seen.range_value)
                ranges[name] = [{"rmin": low, "rmax": high}]
    return ranges
