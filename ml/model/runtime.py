"""Runs the network. The int8 runtime needs no torch."""

import os
import shutil
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

import numpy as np

from ml.arrays import Floats

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read at import.

import onnxruntime

CELL = 16
"""The side, in the model's frame, of the square that each of the network's answers covers."""
BATCH_PIXELS = 8 * 128 * 128
"""Larger batches fall out of the cache and run slower."""


@dataclass(frozen=True, slots=True)
class Answers:
    """Arrays of image, row, column and channel."""

    outputs: Floats
    """The classes' logits, then those of shape, margins and assessment."""
    features: Floats
    """What the linear head was given."""


class Runtime(Protocol):
    def __call__(self, images: Floats) -> Answers:
        """Answer for a stack of images whose sides are multiples of 32."""


class Int8Runtime:
    def __init__(self, graph: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = usable_cores()
        options.log_severity_level = 3
        # Without VNNI, sums of 8-bit products saturate unless the weights are made unsigned too.
        # With VNNI, that precaution would more than double the time.
        options.add_session_config_entry("session.x64quantprecision", "0" if _has_vnni() else "1")
        # Threads that spin after a run would take the cores from the web server.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.enable_mem_pattern = False  # Every breast has its own shape.
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def __call__(self, images: Floats) -> Answers:
        step = max(1, BATCH_PIXELS // images[0].size)
        stack = np.ascontiguousarray(images[:, None], np.float32)
        runs = [
            self._session.run(None, {"images": stack[start : start + step]}) for start in range(0, len(stack), step)
        ]
        return Answers(*(np.concatenate(part).transpose(0, 2, 3, 1) for part in zip(*runs, strict=True)))


def _has_vnni() -> bool:
    found = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    return bool({"AVX512_CLX", "AVX512_ICL", "AVX512_SPR"} & set(found))


def usable_cores() -> int:
    if threads := os.environ.get("OMP_NUM_THREADS"):
        return int(threads)
    return min(8, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


def has_gpu() -> bool:
    if not (shutil.which("nvidia-smi") and find_spec("torch")):  # Spares other machines the import of torch.
        return False
    import torch

    return torch.cuda.is_available()
