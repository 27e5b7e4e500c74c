"""Checked kinds of input that several forms share."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

MAX_POINTS = 2000


def storable(text: str) -> str:
    """Without the NULs and lone surrogates that no database takes."""
    return text.replace("\0", "").encode(errors="replace").decode().strip()


Line = Annotated[str, Field(max_length=200), AfterValidator(storable)]
Paragraph = Annotated[str, Field(max_length=5000), AfterValidator(storable)]
Birads = Literal["", "0", "1", "2", "3", "4", "4A", "4B", "4C", "5", "6"]
Coordinate = Annotated[float, Field(allow_inf_nan=False, ge=-1e6, le=1e6)]
Points = Annotated[list[tuple[Coordinate, Coordinate]], Field(min_length=1, max_length=MAX_POINTS)]
Metric = Literal["diagnosis", "appearance"]
Overlay = Literal["gradcam", "lime", "shap", "consensus"]
Share = Annotated[float, Field(ge=0, le=1)]
Page = Annotated[int, Field(ge=1, le=100_000)]
