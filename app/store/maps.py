"""Overlay maps as they are kept in a row."""

import io
from collections.abc import Mapping

import numpy as np

from ml.arrays import Floats


def pack(maps: Mapping[str, Floats]) -> bytes:
    buffer = io.BytesIO()
    np.savez_compressed(
        buffer, allow_pickle=False, **{name: values.astype(np.float16) for name, values in maps.items()}
    )
    return buffer.getvalue()


def unpack(blob: bytes | None) -> dict[str, Floats]:
    return {name: values.astype(np.float32) for name, values in np.load(io.BytesIO(blob)).items()} if blob else {}
