"""The database's tables. Times are UTC, and coordinates are pixels of the stored image."""

import secrets
from datetime import UTC, datetime
from typing import Annotated, Any

from sqlalchemy import JSON, ForeignKey, Index, MetaData, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def _owned_by(table: str) -> Any:
    return mapped_column(ForeignKey(f"{table}.id", ondelete="CASCADE"), index=True)


def _children(order: str) -> Any:
    return relationship(order_by=order, viewonly=True)


Key = Annotated[int, mapped_column(primary_key=True)]
Now = Annotated[datetime, mapped_column(default=now)]
Text = Annotated[str, mapped_column(default="")]
Flag = Annotated[bool, mapped_column(default=False)]
Person = Annotated[int, mapped_column(ForeignKey("users.id"))]
Maps = Annotated[bytes | None, mapped_column(deferred=True)]
Facts = Annotated[dict[str, Any], mapped_column(JSON, default=dict)]
Points = Annotated[list[list[float]], mapped_column(JSON, default=list)]

# SQLite would hand a deleted row's number to the next row, and with it any URL that is still open.
NEVER_REUSED = {"sqlite_autoincrement": True}


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(column_0_label)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )


class Lock(Base):
    """One row. Writing to it makes transactions take turns, on either database."""

    __tablename__ = "lock"
    id: Mapped[Key]


class User(Base):
    __tablename__ = "users"
    id: Mapped[Key]
    name: Mapped[str]
    key: Mapped[str] = mapped_column(unique=True)
    """The name without its letter case."""
    password_hash: Mapped[Text]
    admin: Mapped[Flag]
    disabled: Mapped[Flag]

    @property
    def role(self) -> str:
        return "disabled" if self.disabled else "administrator" if self.admin else "reader"


class Credential(Base):
    """The hash of a browser session, an API token or the set-up link."""

    __tablename__ = "credentials"
    __table_args__ = NEVER_REUSED
    id: Mapped[Key]
    kind: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    user_id: Mapped[Person | None]
    label: Mapped[Text]
    created: Mapped[Now]
    last_used: Mapped[Now]
    user: Mapped[User | None] = relationship(lazy="joined")


class AuditEvent(Base):
    """It outlives its case, so it holds the case's random id and nothing of the patient."""

    __tablename__ = "audit"
    __table_args__ = (Index("ix_audit_case", "case_id", "at"),)
    id: Mapped[Key]
    at: Mapped[Now]
    actor: Mapped[str]
    action: Mapped[str]
    case_id: Mapped[Text]


class Case(Base):
    """One study."""

    __tablename__ = "cases"
    __table_args__ = (
        Index("ix_cases_order", "created", "id"),
        Index("ix_cases_newest", "teaching_set", "created", "id"),
        Index("ix_cases_score", "teaching_set", "score"),
        Index("ix_cases_status", "status", "teaching_set", "created", "id"),
    )
    id: Mapped[str] = mapped_column(primary_key=True, default=lambda: secrets.token_hex(8))
    created: Mapped[Now]
    uploader_id: Mapped[Person | None]
    title: Mapped[Text]
    patient_id: Mapped[Text] = mapped_column(index=True)
    patient_name: Mapped[Text]
    issuer: Mapped[Text]
    study_uid: Mapped[Text] = mapped_column(index=True)
    study_date: Mapped[Text]
    search_text: Mapped[Text]
    synthetic: Mapped[Flag]
    blind: Mapped[Flag]
    teaching_set: Mapped[Text]
    held: Mapped[Text]
    """Why a person must decide what this case is."""
    skipped: Mapped[list[str]] = mapped_column(JSON, default=list)
    """Messages about the files of its upload that were left out."""
    status: Mapped[str] = mapped_column(default="queued")
    score: Mapped[float | None]
    """With `status`, a copy of what the images' rows say, for sorting the worklist."""
    images: Mapped[list[Image]] = _children("Image.id")
    reads: Mapped[list[Read]] = _children("Read.id")
    truths: Mapped[list[Truth]] = _children("Truth.side")

    @property
    def views(self) -> list[Image]:
        """Its images, less each FOR PROCESSING image that has a FOR PRESENTATION twin."""
        presented = {(image.side, image.view) for image in self.images if not image.header["raw"]}
        return [image for image in self.images if not (image.header["raw"] and (image.side, image.view) in presented)]

    @property
    def rois(self) -> list[Roi]:
        """As they were drawn."""
        return sorted((roi for image in self.views for roi in image.rois), key=lambda roi: (roi.created, roi.id))

    @property
    def label(self) -> str:
        return self.patient_name or self.title or self.patient_id or "Unnamed study"

    @property
    def patient_key(self) -> str:
        return f"{self.issuer}/{self.patient_id}" if self.patient_id else self.id

    @property
    def pending(self) -> bool:
        return self.status in ("queued", "running")


class Image(Base):
    __tablename__ = "images"
    __table_args__ = NEVER_REUSED
    id: Mapped[Key]
    case_id: Mapped[str] = _owned_by("cases")
    digest: Mapped[str] = mapped_column(index=True)
    """The SHA-256 that its original is kept under."""
    instance_uid: Mapped[Text] = mapped_column(index=True)
    name: Mapped[str]
    side: Mapped[Text]
    view: Mapped[Text]
    width: Mapped[int]
    height: Mapped[int]
    header: Mapped[Facts]
    display: Mapped[Facts]
    """Once decoded, the names of its looks. Once scored, the breast's outline and the side of its chest wall."""
    known: Mapped[Facts]
    """For a teaching case: the dataset's lesions and density, and whether the model was trained on it."""
    status: Mapped[str] = mapped_column(default="queued")
    error: Mapped[Text]
    case: Mapped[Case] = relationship()
    results: Mapped[list[Result]] = _children("Result.id")
    rois: Mapped[list[Roi]] = _children("Roi.created")

    @property
    def label(self) -> str:
        return f"{self.side} {self.view}" if self.side and self.view else f"{self.side} {self.view} {self.name}".strip()

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def flipped(self) -> bool:
        """Whether it hangs mirrored: a right breast hangs with its chest wall on the right."""
        return bool(self.side) and self.display.get("chest_wall_right", self.side == "R") != (self.side == "R")


class Result(Base):
    """What one stage of one bundle said about one image. Rows are only ever added."""

    __tablename__ = "results"
    __table_args__ = NEVER_REUSED
    id: Mapped[Key]
    image_id: Mapped[int] = _owned_by("images")
    created: Mapped[Now]
    bundle: Mapped[str]
    stage: Mapped[str]
    score: Mapped[float]
    facts: Mapped[Facts]
    """The bundle's bands and overlay thresholds, and what it does not assess."""
    maps: Mapped[Maps]
    findings: Mapped[list[FindingRow]] = _children("FindingRow.id")


class FindingRow(Base):
    """A finding of the model's, or a spot that a reader asked about."""

    __tablename__ = "findings"
    __table_args__ = NEVER_REUSED
    id: Mapped[Key]
    result_id: Mapped[int] = _owned_by("results")
    image_id: Mapped[int] = _owned_by("images")
    data: Mapped[Facts]
    """An `ml.results.Finding`; empty until a reader's question is answered."""
    placed_by: Mapped[str] = mapped_column(server_default="")
    """The bundle whose atlas its embedding is in. Unlike the rest, the embedding follows the site's model."""
    asker_id: Mapped[Person | None]
    asked: Mapped[Points]
    error: Mapped[Text]
    maps: Mapped[Maps]
    result: Mapped[Result] = relationship()
    image: Mapped[Image] = relationship()
    verdicts: Mapped[list[Verdict]] = _children("Verdict.reader_id")


class Verdict(Base):
    __tablename__ = "verdicts"
    finding_id: Mapped[int] = mapped_column(ForeignKey("findings.id", ondelete="CASCADE"), primary_key=True)
    reader_id: Mapped[Person] = mapped_column(primary_key=True)
    accepted: Mapped[bool]


class AtlasEntry(Base):
    """One of the site's own findings, with confirmed pathology."""

    __tablename__ = "atlas_entries"
    __table_args__ = (UniqueConstraint("finding_id"), NEVER_REUSED)
    id: Mapped[Key]
    finding_id: Mapped[int] = _owned_by("findings")
    malignant: Mapped[bool]
    assessment: Mapped[Text]
    shape: Mapped[Text]
    margins: Mapped[Text]
    finding: Mapped[FindingRow] = relationship()


class Job(Base):
    """One stage of one image. The row is the queue: it is deleted with the commit that stores its result."""

    __tablename__ = "jobs"
    __table_args__ = (Index("ix_jobs_order", "priority", "id"), NEVER_REUSED)
    id: Mapped[Key]
    stage: Mapped[str]
    image_id: Mapped[int] = _owned_by("images")
    finding_id: Mapped[int | None] = _owned_by("findings")
    priority: Mapped[int]
    attempts: Mapped[int] = mapped_column(default=0)
    leased_until: Mapped[Now]
    image: Mapped[Image] = relationship()
    finding: Mapped[FindingRow | None] = relationship()


class Roi(Base):
    __tablename__ = "rois"
    id: Mapped[str] = mapped_column(primary_key=True)
    """Chosen by the client, so that a save can be retried."""
    image_id: Mapped[int] = _owned_by("images")
    author_id: Mapped[Person]
    created: Mapped[Now]
    version: Mapped[int]
    shape: Mapped[str]
    points: Mapped[Points]
    kind: Mapped[str]
    birads: Mapped[Text]
    note: Mapped[Text]
    lesion: Mapped[Text]
    """A letter that the same lesion carries in every view."""
    clock: Mapped[Text]
    depth: Mapped[Text]
    saw_model: Mapped[bool]
    pathology: Mapped[Text]
    overlaps: Mapped[Facts]
    """Against each overlay at its default threshold. Worked out again whenever either changes."""
    image: Mapped[Image] = relationship()
    author: Mapped[User] = relationship(lazy="joined")

    @property
    def name(self) -> str:
        """Each reader's are numbered as they were drawn, so that a signed read's never change."""
        own = [roi for roi in self.image.case.rois if roi.author_id == self.author_id]
        return f"ROI {1 + sum((roi.created, roi.id) < (self.created, self.id) for roi in own)}"


class Read(Base):
    __tablename__ = "reads"
    __table_args__ = NEVER_REUSED
    id: Mapped[Key]
    case_id: Mapped[str] = _owned_by("cases")
    author_id: Mapped[Person] = mapped_column(index=True)
    kind: Mapped[str]
    """`blind` (before the model was shown), `read` or `addendum`."""
    saved: Mapped[Now]
    version: Mapped[int] = mapped_column(default=1)
    birads_right: Mapped[Text]
    birads_left: Mapped[Text]
    density: Mapped[Text]
    impression: Mapped[Text]
    recommendation: Mapped[Text]
    signed: Mapped[datetime | None]
    pinned: Mapped[Facts]
    """The results and breast scores that its author had seen on signing."""
    author: Mapped[User] = relationship(lazy="joined")

    def birads(self, side: str) -> str:
        return {"R": self.birads_right, "L": self.birads_left}[side]


class Truth(Base):
    """What one breast turned out to hold. No row means unknown."""

    __tablename__ = "truths"
    case_id: Mapped[str] = mapped_column(ForeignKey("cases.id", ondelete="CASCADE"), primary_key=True)
    side: Mapped[str] = mapped_column(primary_key=True)
    malignant: Mapped[bool]
    source: Mapped[str]
    months: Mapped[int | None]

    @property
    def summary(self) -> str:
        months = f" of {self.months} months" if self.months else ""
        return f"{'malignant' if self.malignant else 'no cancer'}, by {self.source}{months}"
