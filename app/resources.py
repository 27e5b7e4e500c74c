"""Locates the folders that a wheel carries under `app/` and a checkout keeps beside it."""

from pathlib import Path
from typing import Literal


def resource(name: Literal["templates", "static", "migrations"]) -> Path:
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name
