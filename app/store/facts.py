"""What the JSON columns hold. These are stored, so a new field needs a default, and none can be renamed."""

from pydantic import BaseModel

from ml.images.geometry import Box
from ml.metrics.overlap import Overlap

type Overlaps = dict[str, Overlap]
"""By the name of what an ROI is compared with."""


class Display(BaseModel):
    looks: list[str] = []
    """The names of the ways to show an image; none until it is decoded."""
    breast: list[tuple[float, float]] | None = None
    """The breast's outline, once the image is scored."""
    chest_wall_right: bool | None = None


class KnownLesion(BaseModel):
    box: tuple[int, int, int, int]
    kind: str
    malignant: bool

    def contains(self, x: float, y: float) -> bool:
        return Box(*self.box).contains(x, y)


class Known(BaseModel):
    """What a teaching case's dataset says about one image."""

    patient: str = ""
    malignant: bool = False
    density: str = ""
    lesions: list[KnownLesion] = []
    trained_on: bool = False


class ModelFacts(BaseModel):
    """What a result needs from its bundle, which may since have been replaced."""

    not_assessed: list[str]
    band_edges: tuple[float, float]
    thresholds: dict[str, float]


class ConfirmedOutline(BaseModel):
    """A copy of an ROI as it was when it was confirmed as the cancer."""

    roi_id: str
    name: str
    author: str
    image_id: int
    shape: str
    points: list[list[float]]
    kind: str
    birads: str


class Redaction(BaseModel):
    """What a reader has done about text that is burnt in over a breast."""

    masks: list[tuple[int, int, int, int]] = []
    cleared: bool = False
    """Whether they have said that what is left identifies no one."""
