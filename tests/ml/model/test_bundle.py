import json
import shutil

import numpy as np
import onnx
import pytest

from ml.analysis import Analyzer
from ml.bundles import CARD, FIGURES, SHIPPED, load_bundle
from ml.errors import BadBundle
from ml.model.classes import Classes
from ml.model.files import INT8, WEIGHTS
from ml.model.float_runtime import FloatRuntime, load_network
from tests.support.images import mammogram


def test_a_damaged_newer_or_missing_bundle_is_refused(tmp_path):
    folder = shutil.copytree(SHIPPED, tmp_path / "bundle")
    with (folder / INT8[0]).open("r+b") as file:
        file.write(b"rot")
    with pytest.raises(BadBundle, match=r"int8-early\.onnx is damaged"):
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


def test_int8_agrees_with_fp32(analyzer):
    exact = Analyzer(analyzer.bundle, FloatRuntime(load_network(SHIPPED / WEIGHTS)))
    assert analyzer.analyze(mammogram()).score == pytest.approx(exact.analyze(mammogram()).score, abs=0.02)


def test_no_two_products_of_the_int8_graphs_can_overflow_16_bits():
    tensors = [onnx.numpy_helper.to_array(t) for name in INT8 for t in onnx.load(SHIPPED / name).graph.initializer]
    largest = [np.abs(tensor.astype(int)).max() for tensor in tensors if tensor.dtype == np.int8 and tensor.ndim == 4]
    assert len(largest) > 50 and 2 * 255 * max(largest) < 2**15


def test_log_odds_pool_any_number_of_classes():
    classes, logits = Classes(("mass", "calcification")), np.log([0.4, 0.1, 0.05, 0.15, 0.3])
    assert np.exp(classes.malignancy(logits)) == pytest.approx(0.35 / 0.65)
    assert np.exp(classes.presence(logits)) == pytest.approx(0.6 / 0.4)
    assert np.exp(classes.grade(logits)) == pytest.approx(0.35 / 0.25)
    assert classes.kind(logits) == "calcification"
