"""The PDF report. Text reaches the template only as JSON data, so it can never be markup."""

import json
import shutil
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import typst
from sqlalchemy.orm import Session

from app.atlas import similar
from app.cases import overlaps, pictures, truth
from app.cases.outlines import roi_polygon
from app.cases.results import Marked, Output, model_output
from app.errors import Conflict
from app.resources import resource
from app.review import reads, rois
from app.site import Site
from app.store.tables import Case, Image, Read, Roi, User, now
from app.templating import NOTICE, SIDE_WORDS, figure
from ml.arrays import Floats, Integers
from ml.explain.overlays import METHODS
from ml.images.geometry import Box, fit_within

VIEW_SIDE = 900
NEIGHBOURS_SHOWN = 3


@cache
def _fonts() -> typst.Fonts:
    """The machine's own, and a vendored last resort that has a glyph for nearly every script."""
    return typst.Fonts(font_paths=[resource("static") / "vendor"])


def report_pdf(site: Site, db: Session, case: Case, reader: User, *, anonymous: bool = False) -> bytes:
    if case.pending:
        raise Conflict("This case is still being analysed. Try again when it is done.")
    with site.folder.workspace() as folder:
        content = _Report(site, db, case, reader, folder, anonymous=anonymous).content()
        source = shutil.copy(resource("templates") / "report.typ", folder)
        return typst.compile(
            str(source), root=str(folder), font_paths=_fonts(), sys_inputs={"report": json.dumps(content)}
        )


class _Report:
    """Gathers the report's text, and writes its pictures into a folder."""

    def __init__(self, site: Site, db: Session, case: Case, reader: User, folder: Path, *, anonymous: bool) -> None:
        self.site, self.db, self.case, self.reader, self.folder, self.anonymous = (
            site,
            db,
            case,
            reader,
            folder,
            anonymous,
        )
        output = model_output(case, reader)
        self.output, self.withheld = output or Output({}, []), output is None
        self.rois = overlaps.table(rois.visible(case, reader), self.output)
        self.aliases: dict[str, str] = {}

    def content(self) -> dict[str, Any]:
        case = self.case
        study = {"Patient": case.label, "Patient ID": case.patient_id, "Study date": case.study_date, "Case": case.id}
        views = sorted(case.views, key=lambda image: (image.view != "CC", image.view, image.side != "R"))
        warnings = ["Synthetic sample: a generated phantom, not a patient." * case.synthetic, case.held]
        warnings += [
            f"{self._label(image)}: outside the training data ({', '.join(why)})."
            for image in views
            if (why := image.header["cautions"])
        ]
        warnings += [
            f"{self._label(image)} has no score." if self.anonymous else image.error for image in views if image.error
        ]
        return {
            "notice": NOTICE,
            "made": f"{now():%Y-%m-%d %H:%M} UTC",
            "study": [("Patient", "Identifiers left out")]
            if self.anonymous
            else [item for item in study.items() if item[1]],
            "warnings": list(filter(None, warnings)),
            "withheld": self.withheld,
            "breasts": [
                {
                    "name": SIDE_WORDS[breast.side],
                    "score": figure(breast.score),
                    "band": breast.band,
                    "views": breast.views,
                }
                for breast in self.output.breasts
            ],
            "not_assessed": ", ".join(self.output.not_assessed),
            "models": ", ".join(self.output.bundles),
            "views": [self._view(image) for image in views if image.display],
            "findings": [self._finding(mark) for mark in self.output.marks if mark.finding],
            "rois": [self._roi(scored) for scored in self.rois],
            "reads": [self._read(read) for read in reads.visible(case, self.reader)],
            "truths": [
                f"{SIDE_WORDS.get(side, 'This')} breast: {known.summary}"
                for side, known in truth.visible(case, self.reader).items()
            ],
        }

    def _label(self, image: Image) -> str:
        return f"{image.side} {image.view}".strip() or "View" if self.anonymous else image.label

    def _person(self, user: User) -> str:
        return self.aliases.setdefault(user.name, f"Reader {len(self.aliases) + 1}") if self.anonymous else user.name

    def _save(self, picture: Integers | bytes | None) -> str | None:
        if picture is None:
            return None
        name = f"{len(list(self.folder.iterdir()))}.jpg"
        (self.folder / name).write_bytes(picture if isinstance(picture, bytes) else pictures.jpeg(picture))
        return name

    def _view(self, image: Image) -> dict[str, Any]:
        size, view = fit_within(image.size, VIEW_SIDE), self.output.views.get(image.id)
        grey = pictures.pixels_of(self.site, image).region(Box(0, 0, *image.size), size)
        if self.anonymous:
            grey = grey * pictures.breast_region(image, size)

        def shape(name: str, points: Floats, *, roi: bool) -> dict[str, Any]:
            x, y = (points / image.size).T
            return {
                "name": name,
                "points": np.c_[1 - x if image.flipped else x, y].tolist(),
                "roi": roi,
            }

        marks = [*view.findings, *view.questions] if view else []
        return {
            "label": self._label(image) + ", flipped" * image.flipped + (f": {figure(view.score)}" if view else ""),
            "picture": self._save(grey[:, ::-1] if image.flipped else grey),
            "aspect": image.width / image.height,
            "shapes": [
                shape(_short(mark.name), np.array(mark.finding.outline), roi=False) for mark in marks if mark.finding
            ]
            + [
                shape(self._roi_label(scored.roi), roi_polygon(scored.roi), roi=True)
                for scored in self.rois
                if scored.roi.image_id == image.id
            ],
        }

    def _finding(self, mark: Marked) -> dict[str, Any]:
        finding, row, view = mark.finding, mark.row, self.output.views[mark.row.image_id]
        assert finding
        grey, maps = pictures.finding_picture(self.site, row), view.maps(mark if row.asker_id else None)
        panels = {"Image": grey} | {
            name: pictures.with_overlay(grey, row, maps[method], view.thresholds[method])
            for method, name in METHODS.items()
            if method in maps
        }
        shown = [
            (self._save(pixels[:, ::-1] if row.image.flipped else pixels), name) for name, pixels in panels.items()
        ]
        notes = [finding.disagreement]
        if around := similar.neighbourhood(self.site, self.db, mark, self.reader):
            notes.append(f"{around.malignant} of the {len(around.nearest)} nearest known cases were malignant,")
            notes.append(f"against {around.atlas_share * 10:.1f} in 10 of the whole atlas.")
            notes.append("Nothing in the atlas is close." * around.far)
            for near in around.nearest[:NEIGHBOURS_SHOWN]:
                facts, key = similar.facts(near.entry), similar.picture_key(near.entry, near.number)
                words = [
                    near.entry.pathology.capitalize(),
                    facts["birads"] and f"BI-RADS {facts['birads']}",
                    facts["shape"],
                    facts["margins"],
                ]
                shown.append(
                    (
                        self._save(pictures.atlas_picture(self.site, self.db, key, self.reader)),
                        ", ".join(filter(None, words)),
                    )
                )
        verdict = {True: "accepted", False: "rejected", None: ""}[mark.accepted]
        words = [
            f"suspicion score {figure(finding.score)} ({mark.band})",
            "chosen by the reader" if row.asker_id else finding.kind,
        ]
        words += [
            f"{finding.size_mm:.0f} mm" if finding.size_mm else "",
            *(f"predicted {k} {v}" for k, v in finding.descriptors.items()),
            verdict,
        ]
        return {
            "title": f"{mark.name}, {self._label(row.image)}",
            "facts": ", ".join(filter(None, words)),
            "pictures": shown,
            "note": " ".join(filter(None, notes)),
        }

    def _roi_label(self, roi: Roi) -> str:
        alone = all(scored.roi.author_id == roi.author_id for scored in self.rois)
        return _short(roi.name) if alone else f"{_short(roi.name)}, {self._person(roi.author)}"

    def _roi(self, scored: overlaps.Scored) -> dict[str, Any]:
        roi = scored.roi
        words = [
            roi.kind,
            f"{scored.length:.0f} {scored.unit}",
            roi.birads and f"BI-RADS {roi.birads}",
            roi.lesion and f"lesion {roi.lesion}",
        ]
        words += [
            roi.clock + " o'clock" * roi.clock.isdigit(),
            roi.depth,
            "model seen" if roi.saw_model else "drawn blind",
        ]
        return {
            "title": f"{roi.name}, {self._label(roi.image)}, {self._person(roi.author)}",
            "facts": ", ".join(filter(None, words)),
            "note": "" if self.anonymous else roi.note,
            "overlaps": [
                f"{figure(found['dice'])} / "
                + ("no mark" if found["hausdorff"] is None else f"{found['hausdorff']:.0f} {scored.unit}")
                if (found := scored.overlaps.get(name))
                else "n/a"
                for name in METHODS.values()
            ],
        }

    def _read(self, read: Read) -> dict[str, Any]:
        state = "signed" if read.signed else "saved" if read.kind == "blind" else "not signed"
        kind = {"blind": "Blind read", "read": "Read", "addendum": "Addendum"}[read.kind]
        words = [f"{word} BI-RADS {read.birads(side)}" for side, word in SIDE_WORDS.items() if read.birads(side)]
        seen = [
            f"{SIDE_WORDS[breast['side']].lower()} {figure(breast['score'])}"
            for breast in read.pinned.get("breasts", [])
        ]
        texts = {} if self.anonymous else {"Impression": read.impression, "Recommendation": read.recommendation}
        return {
            "title": f"{kind} by {self._person(read.author)}, {state}"
            + ("" if self.anonymous else f" {read.signed or read.saved:%Y-%m-%d %H:%M} UTC"),
            "facts": ", ".join(filter(None, [*words, read.density and f"density {read.density}"])),
            "texts": [item for item in (texts | {"Scores at signing": ", ".join(seen)}).items() if item[1]],
        }


def _short(name: str) -> str:
    """F1 for Finding 1."""
    return name[0] + name.split()[-1]
