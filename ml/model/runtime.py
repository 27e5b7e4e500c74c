"""Runs the network. The int8 runtime needs no torch."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from ml.arrays import Floats
from ml.model.files import INT8

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read at import.

import onnxruntime

CELL = 16
"""The side, in the model's frame, of the square that each of the network's answers covers."""
EARLY_CELL = 8
BATCH_PIXELS = 8 * 128 * 128
"""Larger batches fall out of the cache and run slower."""


@dataclass(frozen=True, slots=True)
class Answers:
    """Arrays of image, row, column and channel."""

    outputs: Floats
    """The classes' logits, then those of shape, margins and assessment."""
    features: Floats
    """What the linear head was given."""


class Runtime(ABC):
    """The network in two halves, so that the masked copies of a crop can share the first."""

    batch_pixels = BATCH_PIXELS

    @abstractmethod
    def early(self, images: Floats) -> Floats:
        """From a stack of images to an array of image, channel, row and column."""

    @abstractmethod
    def late(self, maps: Floats) -> Sequence[Floats]:
        """From those maps to outputs and features, on the same axes."""

    def __call__(self, images: Floats) -> Answers:
        """Answer for a stack of images whose sides are multiples of 32."""
        return _answers(self.late(self.early(batch)) for batch in self._batches(images, images[0].size))

    def masked(self, image: Floats, kept: Floats) -> Answers:
        """Answer for each of a stack of soft masks on the early maps' grid. What is hidden becomes flat tissue."""
        whole, flat = self.early(np.stack([image, np.zeros_like(image)]))
        detail = whole - flat
        return _answers(self.late(flat + masks[:, None] * detail) for masks in self._batches(kept, image.size))

    def _batches(self, stack: Floats, pixels: int) -> list[Floats]:
        step = max(1, self.batch_pixels // pixels)
        return [np.ascontiguousarray(stack[start : start + step], np.float32) for start in range(0, len(stack), step)]


def _answers(runs: Iterable[Sequence[Floats]]) -> Answers:
    return Answers(*(np.concatenate(part).transpose(0, 2, 3, 1) for part in zip(*runs, strict=True)))


class Int8Runtime(Runtime):
    def __init__(self, bundle: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = usable_cores()
        options.log_severity_level = 3
        # Threads that spin after a run would take the cores from the web server.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.enable_mem_pattern = False  # Every breast has its own shape.
        self._early, self._late = (
            onnxruntime.InferenceSession(bundle / name, options, providers=["CPUExecutionProvider"]) for name in INT8
        )

    def early(self, images: Floats) -> Floats:
        return self._early.run(None, {"images": images[:, None]})[0]

    def late(self, maps: Floats) -> Sequence[Floats]:
        return self._late.run(None, {self._late.get_inputs()[0].name: maps})


def usable_cores() -> int:
    if threads := os.environ.get("OMP_NUM_THREADS"):
        return int(threads)
    return min(8, os.process_cpu_count() or 1)


def has_gpu() -> bool:
    if not (shutil.which("nvidia-smi") and find_spec("torch")):  # Spares other machines the import of torch.
        return False
    import torch

    return torch.cuda.is_available()
