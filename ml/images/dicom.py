"""Reads a DICOM file's pixels, and the ways in which it asks to be displayed."""

import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.filereader import read_file_meta_info
from pydicom.pixels import apply_modality_lut, apply_voi, apply_windowing, get_decoder

from ml.arrays import Floats, Integers
from ml.errors import NoImage, UnsupportedImage, Volume
from ml.images.dicom_header import read_facts
from ml.images.limits import MAX_PIXELS, check_size
from ml.images.mammogram import Header, Look, Mammogram
from ml.images.plain import grey_values


def probe_dicom(path: Path, name: str) -> tuple[Header, tuple[int, int]]:
    dataset = open_dicom(path, name, pixels=False)
    return read_facts(dataset), (dataset.Columns, dataset.Rows)


def read_dicom(path: Path, name: str) -> Mammogram:
    dataset = open_dicom(path, name, pixels=True)
    if not dataset.get("PixelData"):
        raise UnsupportedImage(f"{name} has a DICOM header but no pixels; it may be cut short. Export it again.")
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax == uid.JPEGExtended12Bit and dataset.BitsStored > 8:
        raise _undecodable(name, syntax)
    stored = dataset.pixel_array
    header = read_facts(dataset)
    if stored.ndim == 3:
        values, header = grey_values(stored, header)
        return Mammogram(name, values, (Look.linear(int(values.max())),), header)
    lowest = min(0, int(stored.min())) if stored.dtype.kind == "i" else 0
    values = (stored.astype(np.int32) - lowest if lowest else stored).astype(np.uint16, copy=False)
    return Mammogram(name, values, tuple(_looks(dataset, values, lowest)), header)


def encoded_pixels(path: Path) -> bytes:
    """The pixel data as the file holds it, without running a decoder."""
    try:
        return bytes(pydicom.dcmread(path, force=True).PixelData)
    except Exception as error:  # The parser raises every kind of error on damaged bytes.
        raise UnsupportedImage(f"{path.name} has no readable pixels.") from error


def open_dicom(path: Path, name: str, *, pixels: bool) -> Dataset:
    """The dataset of one 2D image that we can decode."""
    _check_inflated_size(path, name)
    dataset = pydicom.dcmread(path, force=True, stop_before_pixels=not pixels)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, _ = dataset.original_encoding
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    if not dataset.get("Rows") or not dataset.get("Columns"):
        kind = uid.UID(dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID") or "")
        # Modality follows the class, so without it the class itself may be cut short.
        whole = "Modality" in dataset or kind == uid.MediaStorageDirectoryStorage
        if not (kind and whole) or "Image Storage" in kind.name:
            raise UnsupportedImage(f"{name} is damaged or cut short: its DICOM header is incomplete. Export it again.")
        raise NoImage(f"{name} is a DICOM object with no image ({kind.name}).")
    if dataset.get("Manufacturer") == "MammoLens":
        raise NoImage(f"{name} is one of MammoLens's own results, not a mammogram.")
    if dataset.get("Modality") == "SEG":
        raise NoImage(f"{name} is a DICOM segmentation, not a mammogram.")
    if (frames := int(dataset.get("NumberOfFrames") or 1)) > 1:
        raise Volume(f"{name} is a tomosynthesis volume ({frames} frames). Upload the 2D views of this study.")
    check_size(name, dataset.Columns, dataset.Rows)
    if (bits := dataset.get("BitsAllocated") or 16) > 16:
        raise UnsupportedImage(f"{name} has {bits}-bit pixels. Mammograms have up to 16 bits.")
    syntax = dataset.file_meta.TransferSyntaxUID
    try:
        available = get_decoder(syntax).is_available
    except NotImplementedError:
        available = False
    if not available:
        raise _undecodable(name, syntax)
    return dataset


def _undecodable(name: str, syntax: uid.UID) -> UnsupportedImage:
    return UnsupportedImage(
        f"{name} is stored as {syntax.name}, which can't be decoded. Export it uncompressed or lossless."
    )


def _check_inflated_size(path: Path, name: str) -> None:
    """pydicom inflates a deflated file whole before it reads any tag."""
    try:
        meta = read_file_meta_info(path)
    except pydicom.errors.InvalidDicomError:
        return
    if meta.get("TransferSyntaxUID") != uid.DeflatedExplicitVRLittleEndian:
        return
    inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
    with path.open("rb") as file:
        file.seek(144 + meta.FileMetaInformationGroupLength)
        while chunk := file.read(16384):
            if (size := size + len(inflater.decompress(chunk))) > 2.1 * MAX_PIXELS:
                raise UnsupportedImage(f"{name} inflates past the limit of {MAX_PIXELS // 10**6} million pixels.")


def _looks(dataset: Dataset, values: Integers, lowest: int) -> Iterator[Look]:
    darkest, brightest = int(values.min()), int(values.max())
    highest = max(brightest + lowest, 2 ** (dataset.BitsStored - dataset.PixelRepresentation) - 1)
    stored = np.arange(lowest, highest + 1)
    real = apply_modality_lut(stored, dataset)
    padding = np.zeros(len(stored), bool)
    if isinstance(value := dataset.get("PixelPaddingValue"), int):
        limit = dataset.get("PixelPaddingRangeLimit")
        ends = (value, limit if isinstance(limit, int) else value)
        padding = (stored >= min(ends)) & (stored <= max(ends))
    # PS3.3 C.7.6.3.1.2: MONOCHROME1 shows its lowest value as white, with or without a Presentation LUT Shape.
    negative = dataset.PhotometricInterpretation == "MONOCHROME1" or dataset.get("PresentationLUTShape") == "INVERSE"

    def look(name: str, curve: Floats, span: Floats) -> Look:
        level = ((curve.astype(float) - span.min()) / max(float(np.ptp(span)), 1e-9)).clip(0, 1)
        return Look(name, np.where(padding, 0, 65535 * (1 - level if negative else level)).round().astype(np.uint16))

    present = np.zeros(len(stored), bool)
    present[values[::16, ::16]] = present[darkest] = present[brightest] = True
    present &= ~padding
    for name, curve in _curves(dataset, real):
        # A window left over from another rendition can miss the pixels altogether.
        if len(np.unique(curve[present])) >= min(32, present.sum() / 4 + 1):
            yield look(name, curve, curve)
    yield look("Full range", real, real[present] if present.any() else real)


def _curves(dataset: Dataset, real: Floats) -> Iterator[tuple[str, Floats]]:
    """PS3.3 C.11.2: each VOI LUT, then each window. One that breaks the standard is passed over."""
    tables = [str(item.get("LUTExplanation") or "") for item in dataset.get("VOILUTSequence") or []]
    windows = np.atleast_1d(dataset.get("WindowCenterWidthExplanation") or []).tolist()
    windows += [""] * np.size(dataset.get("WindowWidth") or [])
    for kind, names, apply, source in (
        ("LUT", tables, apply_voi, real.round().astype(np.int64)),
        ("Window", windows[: np.size(dataset.get("WindowWidth") or [])], apply_windowing, real),
    ):
        for index, name in enumerate(names):
            try:
                yield f"{kind} {name.lower() or index + 1}", apply(source, dataset, index)
            except ValueError, IndexError, TypeError, AttributeError, NotImplementedError:
                continue
