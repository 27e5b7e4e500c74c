import json
import shutil

import numpy as np
import pytest

from ml.analysis import Analyzer
from ml.errors import BadBundle
from ml.model import runtime
from ml.model.bundle import CARD, FIGURES, INT8, SHIPPED, WEIGHTS, load_bundle
from ml.model.classes import Classes
from ml.model.float_runtime import FloatRuntime, load_network
from tests.support.images import mammogram


def test_a_damaged_newer_or_missing_bundle_is_refused(tmp_path):
    folder = shutil.copytree(SHIPPED, tmp_path / "bundle")
    with (folder / INT8).open("r+b") as file:
        file.write(b"rot")
    with pytest.raises(BadBundle, match=r"int8\.onnx is damaged"):
        load_bundle(folder)
    (folder / CARD).write_text('{"format": 99}')
    with pytest.raises(BadBundle, match="Upgrade"):
        load_bundle(folder)
    with pytest.raises(BadBundle, match="not a whole model"):
        load_bundle(tmp_path)


def test_the_shipped_figures_are_of_the_shipped_model(analyzer):
    assert {json.loads(path.read_text())["bundle"] for path in (SHIPPED / FIGURES).glob("*.json")} == {
        analyzer.bundle.id
    }


def test_int8_agrees_with_fp32_and_with_the_path_for_cpus_without_vnni(analyzer, monkeypatch):
    monkeypatch.setattr(runtime, "_has_vnni", lambda: False)
    score = analyzer.analyze(mammogram()).score
    for other in (FloatRuntime(load_network(SHIPPED / WEIGHTS)), runtime.Int8Runtime(SHIPPED / INT8)):
        assert Analyzer(analyzer.bundle, other).analyze(mammogram()).score == pytest.approx(score, abs=0.02)


def test_log_odds_pool_any_number_of_classes():
    classes, logits = Classes(("mass", "calcification")), np.log([0.4, 0.1, 0.05, 0.15, 0.3])
    assert np.exp(classes.malignancy(logits)) == pytest.approx(0.35 / 0.65)
    assert np.exp(classes.presence(logits)) == pytest.approx(0.6 / 0.4)
    assert np.exp(classes.grade(logits)) == pytest.approx(0.35 / 0.25)
    assert classes.kind(logits) == "calcification"
