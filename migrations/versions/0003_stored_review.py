"""The review is stored: disclosures, snapshots of final reads, truth that stays with its images, and a history."""

from collections import defaultdict
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

type Json = dict[str, Any]

UNAIDED, TRUTH = 0, 2
CORRECTED, RECORDED = "corrected a side or view", "recorded the truth"
HISTORY = {
    "uploaded": "upload",
    "imported": "upload",
    "changed its details": "details",
    "kept it as a separate case": "held",
    "analysed it again": "analysis",
    "changed the atlas": "atlas",
    CORRECTED: "view",
    RECORDED: "truth",
}
"""The audit log's actions that were changes to a case, and their subjects."""


def upgrade() -> None:
    _add_tables()
    _add_columns()
    op.execute("UPDATE findings SET data = 'null' WHERE CAST(data AS TEXT) = '{}'")
    connection, schema = op.get_bind(), sa.MetaData()
    schema.reflect(connection)
    users = {user.id: user.name for user in connection.execute(sa.select(schema.tables["users"]))}
    for case in connection.execute(sa.select(schema.tables["cases"])).all():
        _Case(connection, schema, users, case).migrate()
    op.drop_table("truths")
    op.drop_column("reads", "pinned")
    op.drop_column("rois", "pathology")


def _add_tables() -> None:
    def case_id() -> sa.Column[str]:
        return sa.Column(
            "case_id", sa.String(), sa.ForeignKey("cases.id", ondelete="CASCADE"), nullable=False, index=True
        )

    op.create_table(
        "snapshots",
        sa.Column("read_id", sa.Integer(), sa.ForeignKey("reads.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("view", sa.JSON(), nullable=False),
        sa.Column("overlaps", sa.JSON(), nullable=False),
    )
    op.create_table(
        "snapshot_pictures",
        sa.Column("name", sa.String(), primary_key=True),
        sa.Column("jpeg", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "disclosures",
        sa.Column("digest", sa.String(), primary_key=True),
        sa.Column("reader_id", sa.Integer(), sa.ForeignKey("users.id"), primary_key=True),
        sa.Column("stage", sa.Integer(), nullable=False),
        sa.Column("blind", sa.Boolean(), nullable=False),
    )
    op.create_table(
        "outcomes",
        sa.Column("id", sa.Integer(), primary_key=True),
        case_id(),
        sa.Column("malignant", sa.Boolean(), nullable=False),
        sa.Column("source", sa.String(), nullable=False),
        sa.Column("months", sa.Integer()),
        sa.Column("outlines", sa.JSON(), nullable=False),
        sa.Column("author_id", sa.Integer(), sa.ForeignKey("users.id")),
        sa.Column("recorded", sa.DateTime()),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "changes",
        sa.Column("id", sa.Integer(), primary_key=True),
        case_id(),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("actor", sa.String(), nullable=False),
        sa.Column("author_id", sa.Integer(), sa.ForeignKey("users.id")),
        sa.Column("subject", sa.String(), nullable=False),
        sa.Column("text", sa.String(), nullable=False),
        sqlite_autoincrement=True,
    )


def _add_columns() -> None:
    # Defaults spare SQLite from rebuilding a table, which would cascade to the rows that refer to it.
    for table, name, kind, default in (
        ("cases", "views_key", sa.String(), ""),
        ("reads", "views_key", sa.String(), ""),
        ("rois", "number", sa.Integer(), "0"),
        ("images", "superseded", sa.Boolean(), sa.false()),
        ("findings", "withdrawn", sa.Boolean(), sa.false()),
    ):
        op.add_column(table, sa.Column(name, kind, nullable=False, server_default=default))
    op.execute("ALTER TABLE images ADD COLUMN truth_id INTEGER REFERENCES outcomes (id)")
    op.create_index("ix_images_truth_id", "images", ["truth_id"])


class _Case:
    """One case's rows. It uses none of the app's code, which will go on changing."""

    def __init__(self, connection: sa.Connection, schema: sa.MetaData, users: dict[int, str], case: Any) -> None:
        self.connection, self.tables, self.users, self.case = connection, schema.tables, users, case
        self.ids = {name: key for key, name in users.items()}
        self.images = self._rows("images", "case_id", [case.id])
        self.reads = self._rows("reads", "case_id", [case.id])
        self.truths = self._rows("truths", "case_id", [case.id])
        self.events = self._rows("audit", "case_id", [case.id])
        keys = [image.id for image in self.images]
        self.rois = sorted(self._rows("rois", "image_id", keys), key=lambda roi: (roi.created, roi.id))
        self.results = self._rows("results", "image_id", keys if self.reads else [])
        self.findings = self._rows("findings", "image_id", keys if self.reads else [])
        self.verdicts = self._rows("verdicts", "finding_id", [finding.id for finding in self.findings])
        self.numbers: dict[str, int] = {}

    def migrate(self) -> None:
        sides = self._sides_at(datetime.max)
        superseded = _superseded(self.images, sides)
        for image in self.images:
            if image.id in superseded or sides[image.id] != (image.side, image.view):
                side, view = sides[image.id]
                self._update("images", image.id, side=side, view=view, superseded=image.id in superseded)
        self._update("cases", self.case.id, views_key=_views_key(self.images, sides))
        self._number_rois(superseded)
        self._history()
        self._truths()
        self._disclosures()
        for read in self.reads:
            self._read(read)

    def _rows(self, table: str, column: str, keys: list[Any]) -> list[Any]:
        if not keys:
            return []
        columns = self.tables[table].c
        query = sa.select(*(one for one in columns if one.name != "maps")).where(columns[column].in_(keys))
        return list(self.connection.execute(query.order_by(*self.tables[table].primary_key)))

    def _update(self, table: str, key: int | str, **values: Any) -> None:
        self.connection.execute(self.tables[table].update().filter_by(id=key).values(**values))

    def _insert(self, table: str, **values: Any) -> Any:
        return self.connection.execute(self.tables[table].insert().values(**values)).inserted_primary_key

    def _sides_at(self, time: datetime) -> dict[int, tuple[str, str]]:
        """Until the first correction, and always in a teaching case, they are those that the images came with."""
        corrections = [event.at for event in self.events if event.action == CORRECTED]
        if self.case.teaching_set or (corrections and time < min(corrections)):
            return {image.id: (image.header["side"], image.header["view"]) for image in self.images}
        return {image.id: (image.side, image.view) for image in self.images}

    def _number_rois(self, superseded: set[int]) -> None:
        """Those on a superseded image had no number, so they come last."""
        counts: dict[int, int] = defaultdict(int)
        for roi in sorted(self.rois, key=lambda roi: roi.image_id in superseded):
            counts[roi.author_id] += 1
            self.numbers[roi.id] = counts[roi.author_id]
            self._update("rois", roi.id, number=counts[roi.author_id])

    def _history(self) -> None:
        for event in self.events:
            if event.action in HISTORY:
                line = {"subject": HISTORY[event.action], "text": event.action.capitalize(), "at": event.at}
                self._insert(
                    "changes", case_id=self.case.id, actor=event.actor, author_id=self.ids.get(event.actor), **line
                )

    def _truths(self) -> None:
        """Each goes to the images that were on its side when it was recorded."""
        events = [event for event in self.events if event.action == RECORDED]
        authors = {self.ids.get(event.actor) for event in events}
        recorded = events[-1].at if events else None
        sides = self._sides_at(recorded or datetime.max)
        for truth in self.truths:
            keys = [key for key, (side, _) in sides.items() if side == truth.side]
            confirmed = [roi for roi in self.rois if roi.image_id in keys and roi.pathology == "malignant"]
            (truth_id,) = self._insert(
                "outcomes",
                case_id=self.case.id,
                malignant=truth.malignant,
                source=truth.source,
                months=truth.months,
                outlines=[self._outline(roi) for roi in confirmed],
                # The log does not say which breast each author recorded.
                author_id=next(iter(authors)) if len(authors) == 1 else None,
                recorded=recorded if len(authors) == 1 else None,
            )
            for key in keys:
                self._update("images", key, truth_id=truth_id)

    def _outline(self, roi: Any) -> Json:
        stored = {name: getattr(roi, name) for name in ("image_id", "shape", "points", "kind", "birads")}
        return {**stored, "roi_id": roi.id, "name": f"ROI {self.numbers[roi.id]}", "author": self.users[roi.author_id]}

    def _disclosures(self) -> None:
        """An open case was shown whole to whoever touched it, and a blind one to whoever had saved a read."""
        readers = {read.author_id for read in self.reads}
        if not self.case.blind:
            readers |= {self.ids[event.actor] for event in self.events if event.actor in self.ids}
        digests = {image.digest for image in self.images}
        stored = {(row.digest, row.reader_id) for row in self._rows("disclosures", "digest", list(digests))}
        for digest, reader in {(digest, reader) for digest in digests for reader in readers} - stored:
            self._insert("disclosures", digest=digest, reader_id=reader, stage=TRUTH, blind=self.case.blind)

    def _read(self, read: Any) -> None:
        images, sides = self._images_at(read), self._sides_at(read.saved)
        self._update("reads", read.id, views_key=_views_key(images, sides))
        if not (read.signed or read.kind == "blind"):
            return
        rois = [
            roi for roi in self.rois if roi.author_id == read.author_id and roi.created <= (read.signed or read.saved)
        ]
        rois = [roi for roi in rois if read.signed or not roi.saw_model]
        superseded, outputs = _superseded(images, sides), self._outputs(read)
        shown = [image for image in images if image.id not in superseded or image.id in {roi.image_id for roi in rois}]
        own = [other for other in self.reads if other.author_id == read.author_id and other.id <= read.id]
        case = self.case
        view = {
            **{
                name: getattr(case, name) for name in ("id", "patient_id", "study_date", "synthetic", "held", "skipped")
            },
            "label": case.patient_name or case.title or case.patient_id or "Unnamed study",
            "teaching": bool(case.teaching_set),
            "status": "done",
            "stage": TRUTH if read.signed else UNAIDED,
            "views": [
                _view(image, sides[image.id], outputs.get(image.id), image.id in superseded, withheld=not read.signed)
                for image in shown
            ],
            "breasts": read.pinned.get("breasts", []),
            "rois": [self._roi(roi, scored=bool(read.signed)) for roi in rois],
            "reads": [self._reading(other) for other in own if other.signed or other.kind == "blind"],
            "truths": self._truths_at(read, shown, sides),
        }
        measured = {roi.id: roi.overlaps for roi in rois if not read.signed and "shap" in roi.overlaps}
        self._insert("snapshots", read_id=read.id, view=view, overlaps=measured)

    def _images_at(self, read: Any) -> list[Any]:
        """If more was uploaded later, those up to the last that had been analysed or drawn on by then."""
        if not any(event.action == "uploaded" and event.at > read.saved for event in self.events):
            return self.images
        earlier = [row.image_id for row in (*self.results, *self.rois) if row.created <= read.saved]
        last = max(earlier, default=self.images[0].id)
        return [image for image in self.images if image.id <= last]

    def _outputs(self, read: Any) -> dict[int, Json]:
        results = {result.id: result for result in self.results if result.id in read.pinned.get("results", [])}
        rows = [row for row in self.findings if row.result_id in results and row.data]
        found = sorted((row for row in rows if row.asker_id is None), key=lambda row: -row.data["score"])
        spots = [row for row in rows if row.asker_id == read.author_id]
        accepted = {one.finding_id: one.accepted for one in self.verdicts if one.reader_id == read.author_id}
        outputs: dict[int, Json] = {}
        for result in results.values():
            first = {
                "bundle": result.bundle,
                "score": result.score,
                "facts": result.facts,
                "result_ids": [],
                "marks": [],
            }
            outputs.setdefault(result.image_id, first)["result_ids"].append(result.id)
        for number, row in (*enumerate(found, 1), *enumerate(spots, 1)):
            edges = results[row.result_id].facts["band_edges"]
            outputs[row.image_id]["marks"].append(
                {
                    **{name: getattr(row, name) for name in ("id", "image_id", "asked", "error")},
                    "number": number,
                    "finding": row.data,
                    "band": ("lower", "intermediate", "higher")[sum(row.data["score"] >= edge for edge in edges)],
                    "accepted": accepted.get(row.id),
                }
            )
        return outputs

    def _roi(self, roi: Any, *, scored: bool) -> Json:
        names = [
            "id",
            "image_id",
            "version",
            "shape",
            "points",
            "kind",
            "birads",
            "note",
            "lesion",
            "clock",
            "depth",
            "saw_model",
        ]
        return {
            **{name: getattr(roi, name) for name in names},
            "number": self.numbers[roi.id],
            "author": self.users[roi.author_id],
            "own": True,
            "editable": False,
            "overlaps": roi.overlaps if scored else {},
        }

    def _reading(self, read: Any) -> Json:
        names = ["id", "kind", "version", "birads_right", "birads_left", "density", "impression", "recommendation"]
        return {
            **{name: getattr(read, name) for name in names},
            "author": self.users[read.author_id],
            "own": True,
            "saved": (read.signed or read.saved).isoformat(),
            "signed": read.signed and read.signed.isoformat(),
            "scores": read.pinned.get("breasts", []),
        }

    def _truths_at(self, read: Any, images: list[Any], sides: dict[int, tuple[str, str]]) -> list[Json]:
        """The stored ones, unless any was recorded after the signing."""
        if not read.signed or any(event.action == RECORDED and event.at > read.signed for event in self.events):
            return []
        return [
            {
                **{name: getattr(truth, name) for name in ("side", "malignant", "source", "months")},
                "image_ids": [image.id for image in images if sides[image.id][0] == truth.side],
                "author": "",
                "recorded": None,
                "outlines": [],
            }
            for truth in self.truths
        ]


def _superseded(images: list[Any], sides: dict[int, tuple[str, str]]) -> set[int]:
    presented = {sides[image.id] for image in images if not image.header["raw"]}
    return {image.id for image in images if image.header["raw"] and sides[image.id] in presented}


def _views_key(images: list[Any], sides: dict[int, tuple[str, str]]) -> str:
    superseded = _superseded(images, sides)
    return ",".join(f"{image.id} {' '.join(sides[image.id])}" for image in images if image.id not in superseded)


def _view(image: Any, hung: tuple[str, str], output: Json | None, superseded: bool, *, withheld: bool) -> Json:
    return {
        **{name: getattr(image, name) for name in ("id", "name", "display", "status")},
        "side": hung[0],
        "view": hung[1],
        "size": [image.width, image.height],
        "spacing_mm": image.header["spacing_mm"],
        "cautions": image.header["cautions"],
        "error": "" if output else image.error,
        "superseded": superseded,
        "withheld": withheld,
        "output": output,
    }
