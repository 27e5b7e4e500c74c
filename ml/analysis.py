"""The one entry point that the app, the CLI and the evaluation all call."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ml.arrays import Floats
from ml.bundles import Bundle, load_bundle
from ml.errors import NotAssessable
from ml.explain import overlays
from ml.explain.crop import SAMPLED, attributions, crop_side
from ml.explain.gradcam import gradcam
from ml.images.geometry import cut, fit_within, paste, resize
from ml.images.mammogram import Header, Mammogram
from ml.images.plausibility import check_plausible
from ml.images.prepare import Prepared, prepare
from ml.model import scoring
from ml.model.files import WEIGHTS
from ml.model.runtime import Int8Runtime, Runtime, has_gpu
from ml.model.scan import Candidate, Scan, candidates, read_at, scan
from ml.results import Finding
from ml.similar.pictures import picture_square


@dataclass(frozen=True, slots=True)
class Analysis:
    prepared: Prepared
    header: Header
    scan: Scan
    candidates: list[Candidate]
    """Every peak that was weighed, by falling score."""
    findings: list[Finding]
    """The candidates that pass the threshold, by falling score."""
    score: float


class Analyzer:
    def __init__(self, bundle: Bundle | Path | None = None, runtime: Runtime | None = None) -> None:
        self.bundle = bundle if isinstance(bundle, Bundle) else load_bundle(bundle)
        self.card = self.bundle.card
        self.runtime = runtime or _best_runtime(self.bundle)

    def analyze(self, mammogram: Mammogram) -> Analysis:
        """Find and score. Raises NotAssessable for what the model can't judge."""
        try:
            if mammogram.header.refusal:
                raise NotAssessable(mammogram.header.refusal)
            prepared = prepare(mammogram.values, mammogram.looks[0].table)
            check_plausible(prepared)
        except NotAssessable as reason:
            raise NotAssessable(f"{mammogram.name} has no score: {reason}.") from None
        result = scan(self.runtime, prepared.image, self.card.half_size_share)
        peaks = candidates(result, prepared.breast, self.card.classes)
        peaks.sort(key=lambda peak: -scoring.evidence(self.card, peak.outputs))
        findings = [
            self.describe(prepared, mammogram.header, peak)
            for peak in peaks
            if scoring.is_finding(self.card, peak.outputs)
        ]
        return Analysis(prepared, mammogram.header, result, peaks, findings, scoring.score(self.card, peaks[0].outputs))

    def finding_at(self, analysis: Analysis, points: Floats) -> Finding:
        """The model's view of a spot (one point) or a region (a polygon) that a reader chose."""
        outline = analysis.prepared.frame.to_model(points)
        x, y = (outline.min(axis=0) + outline.max(axis=0)) / 2
        if not cut(analysis.prepared.breast, x, y, 16).any():
            raise NotAssessable("That spot is outside the breast, where the model does not look.")
        finding = self.describe(
            analysis.prepared, analysis.header, read_at(analysis.scan, x, y, outline if len(points) > 2 else None)
        )
        # The outline is the reader's, so the model has measured and described nothing.
        return finding.model_copy(update={"size_mm": None, "descriptors": {}})

    def embedding_at(self, analysis: Analysis, point: tuple[float, float]) -> dict[str, list[float]]:
        """A place's point under each of the atlas's metrics."""
        x, y = analysis.prepared.frame.to_model(np.array(point))
        return self.bundle.atlas.embed(read_at(analysis.scan, x, y).features)

    def describe(self, prepared: Prepared, header: Header, candidate: Candidate) -> Finding:
        frame = prepared.frame
        outline = frame.to_stored(candidate.outline).clip(0, frame.stored_size)
        x, y = frame.to_stored(np.array([candidate.x, candidate.y])).round(2)
        kind = self.card.classes.kind(self.card.logits(candidate.outputs))
        words = scoring.descriptors(self.card, candidate.outputs)
        return Finding(
            centre=(x, y),
            outline=outline.round(1).tolist(),
            kind=kind,
            score=scoring.score(self.card, candidate.outputs),
            crop=crop_side(candidate.outline),
            square=picture_square(frame, x, y),
            size_mm=_longest_chord(outline * header.spacing_mm) if header.spacing_mm else None,
            descriptors={name: words[name] for name in self.card.descriptors if kind == "mass"},
            embedding=self.bundle.atlas.embed(candidate.features),
        )

    def gradcam(self, analysis: Analysis, finding: Finding | None = None) -> Floats:
        """Over the whole breast, for the top candidate; or over one finding's crop, for that finding."""
        return _stored(analysis.prepared, self._gradcam(analysis, finding))

    def explain(
        self, analysis: Analysis, findings: Sequence[Finding], *, seed: int = 0
    ) -> tuple[list[Finding], dict[str, Floats]]:
        """The findings with their notes, and LIME's and SHAP's maps of them all, over the whole stored image."""
        prepared = analysis.prepared
        maps = {method: np.zeros_like(prepared.image) for method in SAMPLED}
        explained = []
        for finding in findings:
            x, y = prepared.frame.to_model(np.array(finding.centre))
            crop = cut(prepared.image, x, y, finding.crop)
            own = {
                method: paste(overlays.scaled(values, finding.score), x, y, prepared.frame.size)
                for method, values in attributions(self.runtime, self.card, crop, seed=seed).items()
            }
            maps = {method: overlays.stronger(maps[method], own[method]) for method in maps}
            note = overlays.disagreement(
                {**own, "gradcam": self._gradcam(analysis, finding)}, self.card.overlay_thresholds
            )
            explained.append(finding.model_copy(update={"explained": True, "disagreement": note}))
        return explained, {method: _stored(prepared, values) for method, values in maps.items()}

    def _gradcam(self, analysis: Analysis, finding: Finding | None) -> Floats:
        frame, target = analysis.prepared.frame, analysis.candidates[0]
        where: Floats = analysis.prepared.breast
        if finding:
            x, y = frame.to_model(np.array(finding.centre))
            target = read_at(analysis.scan, x, y)
            where = where * paste(np.ones((finding.crop, finding.crop)), x, y, frame.size)
        cells = gradcam(self.card, analysis.scan.outputs, self.card.classes.kind(self.card.logits(target.outputs)))
        return overlays.scaled(resize(cells, frame.size) * where, scoring.score(self.card, target.outputs))


def _best_runtime(bundle: Bundle) -> Runtime:
    if has_gpu():
        from ml.model.float_runtime import FloatRuntime, load_network

        return FloatRuntime(load_network(bundle.folder / WEIGHTS), "cuda")
    return Int8Runtime(bundle.folder)


def _stored(prepared: Prepared, values: Floats) -> Floats:
    return prepared.frame.map_to_stored(values, fit_within(prepared.frame.stored_size, overlays.MAP_SIDE))


def _longest_chord(outline: Floats) -> float:
    hull = cv2.convexHull(outline.astype(np.float32))[:, 0]
    return round(float(np.linalg.norm(hull[:, None] - hull, axis=2).max()), 1)
