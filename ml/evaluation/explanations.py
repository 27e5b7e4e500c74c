"""Faithfulness, stability, consistency and a sanity check, on the maps that users get."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
import torch

from ml.analysis import Analysis, Analyzer
from ml.arrays import Floats
from ml.errors import NotAssessable
from ml.evaluation.faithfulness import baseline_maps, correlation, faithfulness
from ml.evaluation.quality import Quality
from ml.evaluation.subjects import Subject
from ml.evaluation.twins import NEAR_TWINS, Twin
from ml.explain.crop import SAMPLED, attributions
from ml.explain.gradcam import gradcam
from ml.explain.overlays import METHODS
from ml.images.geometry import resize
from ml.model.files import WEIGHTS
from ml.model.float_runtime import FloatRuntime, load_network
from ml.progress import progress
from ml.results import Finding


def explanation_quality(
    analyzer: Analyzer, subjects: Sequence[Subject], rivals: Sequence[Mapping[str, Floats]] = ()
) -> list[Quality]:
    """`rivals` has other maps of each crop."""
    card, rng = analyzer.card, np.random.default_rng(0)
    exact = FloatRuntime(load_network(analyzer.bundle.folder / WEIGHTS))
    found = []
    for number, subject in enumerate(progress(subjects, "Measuring explanations")):
        crop = subject.crop
        ours, reseeded = (
            {
                method: subject.on_crop(values)
                for method, values in whole_maps(analyzer, subject.analysis, [subject.finding], seed).items()
            }
            for seed in (0, 1)
        )
        compared = {**ours, **(rivals[number] if rivals else {}), **baseline_maps(len(crop), rng)}
        scrambled = _scrambled_maps(analyzer, subject, number)
        twins = {name: _twin_maps(analyzer, subject, twin) for name, twin in NEAR_TWINS.items()}
        alike = {
            name: {method: correlation(ours[method], maps[method]) for method in METHODS}
            for name, maps in twins.items()
        }
        measures = {
            "faithfulness": {name: faithfulness(exact, card, crop, values) for name, values in compared.items()},
            "stability": {method: correlation(ours[method], reseeded[method]) for method in SAMPLED},
            "consistency": {
                method: float(np.mean([by_method[method] for by_method in alike.values()])) for method in METHODS
            },
            **{f"consistency_{name}": by_method for name, by_method in alike.items()},
            "after_randomising": {method: correlation(ours[method], scrambled[method]) for method in METHODS},
        }
        found.append(Quality(subject.patient, subject.mammogram.name, measures))
    return found


def whole_maps(analyzer: Analyzer, analysis: Analysis, findings: Sequence[Finding], seed: int = 0) -> dict[str, Floats]:
    return {"gradcam": analyzer.gradcam(analysis), **analyzer.explain(analysis, findings, seed=seed)[1]}


def _twin_maps(analyzer: Analyzer, subject: Subject, twin: Twin) -> dict[str, Floats]:
    """On the subject's crop. LIME and SHAP are blank if the twin has no finding there."""
    mammogram = twin.make(subject.mammogram)
    with suppress(NotAssessable):
        analysis = analyzer.analyze(mammogram)
        there = twin.to_twin(np.array(subject.finding.centre), subject.mammogram.values.shape[1])
        maps = whole_maps(
            analyzer, analysis, [finding for finding in analysis.findings if finding.box.contains(*there)]
        )
        return {
            method: subject.on_crop(twin.map_back(values, mammogram, subject.mammogram))
            for method, values in maps.items()
        }
    return dict.fromkeys(METHODS, np.zeros_like(subject.crop))


def _scrambled_maps(analyzer: Analyzer, subject: Subject, seed: int) -> dict[str, Floats]:
    """Adebayo and others (2018): a map that survives random upper layers shows the image, not the model."""
    network, card, crop = load_network(analyzer.bundle.folder / WEIGHTS), analyzer.card, subject.crop
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for part in (network.resnet.layer4, network.fine, network.coarse, network.neck, network.head):
            for layer in part.modules():
                if isinstance(layer, torch.nn.Conv2d):
                    layer.weight.normal_(0, float(layer.weight.std()), generator=generator)
    runtime = FloatRuntime(network)
    cells = gradcam(card, runtime(crop[None]).outputs[0], subject.finding.kind)
    return {"gradcam": resize(cells, crop.shape), **attributions(runtime, card, crop)}
