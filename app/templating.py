"""The Jinja environment that pages and the validation report share."""

from functools import cache
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from app.resources import resource
from ml.datasets.lexicon import DESCRIPTORS
from ml.explain.overlays import OVERLAYS

NOTICE = "For research and teaching. Not a medical device, and not for diagnosis."
SIDE_WORDS = {"R": "Right", "L": "Left"}


def figure(value: float | None, digits: int = 2) -> str:
    return "n/a" if value is None else f"{value:.{digits}f}"


def estimate(value: dict[str, Any] | None, digits: int = 2) -> str:
    """A figure with its interval."""
    if not value or value["value"] is None:
        return "n/a"
    return f"{figure(value['value'], digits)} ({figure(value['low'], digits)} to {figure(value['high'], digits)})"


@cache
def environment() -> Environment:
    loader = FileSystemLoader(resource("templates"))
    env = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    env.filters.update(figure=figure, estimate=estimate, when=lambda time: f"{time:%Y-%m-%d %H:%M} UTC")
    env.globals.update(NOTICE=NOTICE, OVERLAYS=OVERLAYS, SIDE_WORDS=SIDE_WORDS, DESCRIPTORS=DESCRIPTORS)
    return env
