"""The one reader for every image file. It goes by content, never by extension."""

import logging
import warnings
from collections.abc import Callable
from pathlib import Path

from PIL import UnidentifiedImageError

from ml.errors import InputError, Unrecognised, UnsupportedImage, damaged
from ml.images.dicom import probe_dicom, read_dicom
from ml.images.mammogram import Header, Mammogram
from ml.images.plain import probe_plain, read_plain

SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*")

# Decoders' warnings quote header values, which must stay out of logs.
warnings.filterwarnings("ignore", module=r"(pydicom|PIL)\b")
logging.getLogger("pydicom").disabled = True


def read_image(path: Path, name: str | None = None) -> Mammogram:
    """Decode a file. `name` is what messages call it, and where a plain image's side and view are read."""
    return _with_reader(path, name or path.name, read_dicom, read_plain)


def probe_image(path: Path, name: str) -> tuple[Header, tuple[int, int]]:
    """The header, width and height, without decoding any pixel."""
    return _with_reader(path, name, probe_dicom, probe_plain)


def is_dicom(path: Path) -> bool:
    return _starts_as_dicom(_start(path))


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(132)


def _starts_as_dicom(start: bytes) -> bool:
    # PS3.10 7.1 puts "DICM" after a preamble. Files without one open with a tag of group 2 or 8.
    return start[128:132] == b"DICM" or (start[:2] in (b"\x02\x00", b"\x08\x00") and start[3:4] == b"\x00")


def _starts_as_image(start: bytes) -> bool:
    """A DICOM file's preamble is usually blank."""
    return start.startswith(SIGNATURES) or not start[:128].strip(b"\0")


def _with_reader[T](path: Path, name: str, dicom: Callable[[Path, str], T], plain: Callable[[Path, str], T]) -> T:
    try:
        start = _start(path)
    except OSError as error:
        raise UnsupportedImage(f"{name} can't be opened: {error.strerror}.") from error
    if not start:
        raise UnsupportedImage(f"{name} is empty (0 bytes). Export or copy it again.")
    try:
        return (dicom if _starts_as_dicom(start) else plain)(path, name)
    except InputError:
        raise
    except Exception as error:  # Decoders raise every kind of error on damaged bytes.
        if isinstance(error, UnidentifiedImageError) and not _starts_as_image(start):
            raise Unrecognised(f"{name} is not an image. Use DICOM, PNG, JPEG or TIFF.") from error
        raise damaged(name) from error
