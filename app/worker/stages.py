"""What each kind of job does. The slow part runs outside any transaction, and returns the quick part that stores it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.cases import overlaps
from app.cases.results import current_results
from app.jobs import queue
from app.review import snapshots
from app.review.findings import carry_verdicts
from app.site import Site
from app.store.facts import Display, ModelFacts
from app.store.maps import pack
from app.store.pixels import save_pixels
from app.store.tables import FindingRow, Image, Job, Result
from ml.analysis import Analysis, Analyzer
from ml.errors import InputError, NotAssessable
from ml.images.decoder import Decoder
from ml.images.mammogram import Mammogram
from ml.images.prepare import Prepared
from ml.results import Finding

type Store = Callable[[Session, Job], None]

RECENT = 16


class Stages:
    def __init__(self, site: Site, analyzer: Analyzer, decoder: Decoder) -> None:
        self.site, self.analyzer, self.decoder = site, analyzer, decoder
        self._recent: dict[str, Analysis] = {}

    def run(self, job: Job) -> Store:
        stages = {
            "pixels": self._pixels,
            "score": self._score,
            "explain": self._explain,
            "question": self._answer,
            "place": self._place,
        }
        return stages[job.stage](job)

    def _decode(self, image: Image) -> Mammogram:
        return self.decoder.read(self.site.folder.original(image.digest), image.name)

    def _analysis(self, image: Image, mammogram: Mammogram | None = None) -> Analysis:
        """A study's later stages follow soon after its first, so the last few scans are kept."""
        analysis = self._recent.pop(image.digest, None) or self.analyzer.analyze(mammogram or self._decode(image))
        self._recent = dict([*self._recent.items(), (image.digest, analysis)][-RECENT:])
        return analysis

    def _pixels(self, job: Job) -> Store:
        save_pixels(self.site.folder, job.image.digest, self._decode(job.image))
        return lambda db, job: None

    def _score(self, job: Job) -> Store:
        mammogram = self._decode(job.image)
        with ThreadPoolExecutor(1) as pool:  # Preparing the image leaves a core idle.
            saving = pool.submit(save_pixels, self.site.folder, job.image.digest, mammogram)
            store = self._scored(job, mammogram)
        saving.result()
        return store

    def _scored(self, job: Job, mammogram: Mammogram) -> Store:
        display = Display(looks=[look.name for look in mammogram.looks])

        def store_decoded(job: Job) -> None:
            job.image.display, (job.image.height, job.image.width) = display, mammogram.values.shape

        try:
            analysis = self._analysis(job.image, mammogram)
        except NotAssessable as refusal:
            reason = str(refusal)

            def store_refusal(db: Session, job: Job) -> None:
                store_decoded(job)
                job.image.status, job.image.error = "failed", reason

            return store_refusal
        display.breast, display.chest_wall_right = _outline(analysis.prepared), analysis.prepared.frame.mirrored
        result = self._result("score", analysis, pack({"gradcam": self.analyzer.gradcam(analysis)}))
        # With no finding, LIME and SHAP are blank. A later job would only scan the breast again.
        store_blank = None if analysis.findings else self._explained(analysis, {})

        def store(db: Session, job: Job) -> None:
            store_decoded(job)
            earlier = [row for scored in current_results(job.image)[:1] for row in scored.findings]
            result.image_id = job.image_id
            rows = [
                FindingRow(result=result, image=job.image, placed_by=result.bundle, data=found)
                for found in analysis.findings
            ]
            db.add_all([result, *rows])
            db.flush()
            carry_verdicts(db, earlier, rows)
            if store_blank:
                store_blank(db, job)
            else:
                queue.add(db, "explain", job.image, hurried=job.priority < queue.PRIORITIES["score"])

        return store

    def _explain(self, job: Job) -> Store:
        scored = current_results(job.image)[0]
        if scored.bundle != self.site.bundle.id:  # The model was changed between the two stages.
            return self._score(job)
        rows = {row.id: row.data for row in scored.findings if row.asker_id is None and row.data}
        return self._explained(self._analysis(job.image), rows)

    def _explained(self, analysis: Analysis, rows: dict[int, Finding]) -> Store:
        findings, maps = self.analyzer.explain(analysis, list(rows.values()))
        result = self._result("explain", analysis, pack(maps))

        def store(db: Session, job: Job) -> None:
            for number, finding in zip(rows, findings, strict=True):
                db.get_one(FindingRow, number).data = finding
            result.image_id, job.image.status = job.image_id, "done"
            db.add(result)
            db.flush()
            db.expire(job.image, ["results"])
            for roi, found in zip(job.image.rois, overlaps.against_current(job.image, job.image.rois), strict=True):
                roi.overlaps = found
            snapshots.measure_blind_rois(job.image)

        return store

    def _answer(self, job: Job) -> Store:
        assert job.finding
        if job.finding.result.bundle != self.site.bundle.id:
            raise InputError("This case was analysed by another model. Analyse it again first.")
        analysis = self._analysis(job.image)
        (finding,), maps = self.analyzer.explain(
            analysis, [self.analyzer.finding_at(analysis, np.array(job.finding.asked))]
        )
        blob = pack({**maps, "gradcam": self.analyzer.gradcam(analysis, finding)})

        def store(db: Session, job: Job) -> None:
            assert job.finding
            job.finding.data, job.finding.maps = finding, blob

        return store

    def _place(self, job: Job) -> Store:
        """Gives another model's findings their points in this one's atlas. What that model said stays as it was."""
        bundle = self.site.bundle
        rows = [row for result in job.image.results for row in result.findings if row.placed_by not in bundle.kin]
        points = {
            row.id: self.analyzer.embedding_at(self._analysis(job.image), row.data.centre) for row in rows if row.data
        }

        def store(db: Session, job: Job) -> None:
            for row in db.scalars(select(FindingRow).where(FindingRow.id.in_(points))):
                assert row.data
                row.data, row.placed_by = row.data.model_copy(update={"embedding": points[row.id]}), bundle.id

        return store

    def _result(self, stage: str, analysis: Analysis, maps: bytes) -> Result:
        card = self.analyzer.card
        facts = ModelFacts(
            not_assessed=card.not_assessed, band_edges=card.band_edges, thresholds=card.overlay_thresholds
        )
        return Result(bundle=self.site.bundle.id, stage=stage, score=analysis.score, facts=facts, maps=maps)


def _outline(prepared: Prepared) -> list[tuple[float, float]]:
    contours, _ = cv2.findContours(prepared.breast.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    outline = cv2.approxPolyDP(max(contours, key=len), 1.5, True)[:, 0] + 0.5
    return [(x, y) for x, y in prepared.frame.to_stored(outline).round().tolist()]
