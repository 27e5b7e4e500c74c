"""A dataset folder: images.csv, an optional lesions.csv, and the files that they name."""

from collections import defaultdict
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from ml.arrays import Mask
from ml.datasets.table import Row, read_table
from ml.errors import BadDataset
from ml.images.geometry import Box, ellipse, fill_polygon
from ml.images.mammogram import Header
from ml.images.read import read_image

KINDS = ("mass", "calcification", "distortion", "asymmetry", "other")
SPLITS = {"train": "train", "training": "train", "val": "val", "validation": "val", "test": "test"}
SIDES = {"": "", "l": "L", "left": "L", "r": "R", "right": "R"}
YES_NO = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
PATHOLOGIES = {"benign": False, "benign_without_callback": False, "malignant": True}
DENSITIES = dict(zip("1234", "abcd", strict=True))
EDGES = ("left", "top", "right", "bottom")
MAX_SPACING_MM = 2


@dataclass(frozen=True, slots=True)
class Lesion:
    id: str
    kind: str
    malignant: bool
    box: Box
    mask_path: Path | None
    assessment: str
    subtlety: str
    shape: str
    margins: str

    @property
    def is_malignant_mass(self) -> bool:
        return self.malignant and self.kind == "mass"

    def mask(self, size: tuple[int, int]) -> Mask:
        """Its pixels in an image of `size`: the mask file, or else the ellipse that fills its box."""
        if self.mask_path is None:
            return fill_polygon(ellipse(*astuple(self.box)), size)
        values = read_image(self.mask_path).values
        if values.shape[::-1] != size:
            raise BadDataset(f"{self.mask_path} is not the size of its image, {size[0]} x {size[1]}.")
        return values > values.max() / 2


@dataclass(frozen=True, slots=True)
class LabelledImage:
    name: str
    """Its path as images.csv gives it."""
    path: Path
    patient: str
    study: str
    """Tells a patient's exams apart. Empty if the table does not say, and her images are then one exam."""
    side: str
    view: str
    split: str
    malignant: bool
    density: str
    age: float | None
    manufacturer: str
    spacing_mm: float | None
    """A pixel's side, if the table gives it."""
    lesions: tuple[Lesion, ...]

    @property
    def exam(self) -> tuple[str, str]:
        """What the views of one exam share."""
        return self.patient, self.study

    @property
    def breast(self) -> tuple[str, str, str]:
        """What the views of one breast in one exam share. An image with no side stands alone."""
        return *self.exam, self.side or self.name

    @property
    def only_calcifications(self) -> bool:
        """Whether it has a cancer that shows as nothing else."""
        return {lesion.kind for lesion in self.lesions if lesion.malignant} == {"calcification"}

    def header_over(self, own: Header) -> Header:
        """The file's own header, with the table's side, view and spacing wherever the table gives them."""
        spacing = (self.spacing_mm, self.spacing_mm) if self.spacing_mm else own.spacing_mm
        return replace(own, side=self.side or own.side, view=self.view or own.view, spacing_mm=spacing)


def read_dataset(folder: Path) -> list[LabelledImage]:
    rows = read_table(folder / "images.csv", ("image", "patient", "split", "malignant"))
    lesion_rows: dict[str, list[Row]] = defaultdict(list)
    if (folder / "lesions.csv").exists():
        for row in read_table(folder / "lesions.csv", ("image", "kind", "pathology", *EDGES)):
            lesion_rows[relative_path(row, "image")].append(row)
    images: dict[str, LabelledImage] = {}
    splits: dict[str, str] = {}
    for row in rows:
        image = _image(folder, row, lesion_rows.pop(relative_path(row, "image"), []))
        if image.name in images:
            raise row.error(f"{image.name} is listed twice")
        if splits.setdefault(image.patient.casefold(), image.split) != image.split:
            raise row.error(f"patient {image.patient} is in two splits; each patient belongs to one")
        if not image.malignant and any(lesion.malignant for lesion in image.lesions):
            raise row.error("malignant is 0, but lesions.csv gives this image a malignant lesion")
        images[image.name] = image
    for name, (row, *_) in lesion_rows.items():
        raise row.error(f"{name} is not in images.csv")
    return list(images.values())


def read_split(folder: Path, split: str) -> list[LabelledImage]:
    """The images of one split, or of every split for `all`."""
    images = read_dataset(folder)
    chosen = [image for image in images if split in (image.split, "all")]
    if not chosen:
        present = ", ".join(sorted({image.split for image in images})) or "none"
        raise BadDataset(f"{folder} has no images in split {split!r}. Its splits: {present}.")
    return chosen


def relative_path(row: Row, column: str) -> str:
    return row.required(column).replace("\\", "/").removeprefix("./")


def _image(folder: Path, row: Row, lesion_rows: list[Row]) -> LabelledImage:
    name = relative_path(row, "image")
    density = _grade(row, "density").lower()
    return LabelledImage(
        name=name,
        path=folder / name,
        patient=row.required("patient"),
        study=row.text("study"),
        side=row.choice("side", SIDES),
        view=row.text("view").upper(),
        split=row.choice("split", SPLITS),
        malignant=row.choice("malignant", YES_NO),
        density=DENSITIES.get(density, density),
        age=row.number("age") if row.text("age") else None,
        manufacturer=row.text("manufacturer"),
        spacing_mm=_spacing(row),
        lesions=tuple(_lesion(folder, lesion, f"{name}#{number}") for number, lesion in enumerate(lesion_rows, 1)),
    )


def _spacing(row: Row) -> float | None:
    if not row.text("spacing_mm"):
        return None
    if not 0 < (spacing := row.number("spacing_mm")) <= MAX_SPACING_MM:
        raise row.error(f"spacing_mm is {row.text('spacing_mm')}; give a pixel's side in millimetres, such as 0.07")
    return spacing


def _lesion(folder: Path, row: Row, default_id: str) -> Lesion:
    box = Box(*(round(row.number(edge)) for edge in EDGES))
    if not (0 <= box.left < box.right and 0 <= box.top < box.bottom):
        raise row.error("the box needs 0 <= left < right and 0 <= top < bottom")
    return Lesion(
        id=row.text("source_id") or default_id,
        kind=row.choice("kind", {kind: kind for kind in KINDS}),
        malignant=row.choice("pathology", PATHOLOGIES),
        box=box,
        mask_path=folder / relative_path(row, "mask") if row.text("mask") else None,
        assessment=_grade(row, "assessment").upper(),
        subtlety=_grade(row, "subtlety"),
        shape=row.text("shape").upper(),
        margins=row.text("margins").upper(),
    )


def _grade(row: Row, column: str) -> str:
    """A grade such as 4, which a spreadsheet may have saved as 4.0."""
    return row.text(column).replace(",", ".").split(".")[0]
