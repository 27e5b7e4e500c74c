"""Names for the arrays that pass between modules."""

from typing import Any

from numpy.typing import NDArray

# OpenCV's stubs erase dtypes, so these name the meaning and leave the dtype unchecked.
type Floats = NDArray[Any]
type Integers = NDArray[Any]
type Mask = NDArray[Any]
