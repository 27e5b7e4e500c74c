"""Logging that can't quote a patient."""

import logging
import traceback

log = logging.getLogger("mammolens")


def start_logging() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    # These quote headers, queries or parts of an upload.
    for name in ("pydicom", "pynetdicom", "highdicom", "httpx", "python_multipart"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)


def log_failure(what: str, error: BaseException) -> None:
    """The error's type and where it arose. Its message may hold a name, so that is left out."""
    log.error("%s failed: %s\n%s", what, type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
