import json
import shutil

import pytest
import torch

from ml.analysis import Analyzer
from ml.datasets.folder import read_split
from ml.errors import InputError
from ml.images.read import read_image
from ml.model.bundle import SHIPPED, load_bundle
from ml.model.classes import Classes
from ml.model.scan import scan
from ml.training import loop
from ml.training.calibration import recalibrate
from ml.training.examples import load_examples
from ml.training.run import train
from ml.training.start import starting_network
from tests.support.images import breast, mammogram, png, write_dataset
from tests.support.server import Server


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("set"), ["train"] * 6 + ["val"] * 2)


def test_a_run_that_was_stopped_resumes_to_the_same_weights(dataset, tmp_path, monkeypatch):
    classes, recipe = Classes(("mass",)), loop.Recipe(steps=3, batch=2)
    examples = load_examples(read_split(dataset, "train")[:2], classes)

    def fit(name, recipe=recipe):
        return loop.fit(starting_network(classes, SHIPPED)[0], examples, classes, recipe, tmp_path / name).head.weight

    unbroken = fit("unbroken.pt")
    losses = iter([loop.batch_loss])
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        patch.setattr(loop, "batch_loss", lambda *arguments: next(losses)(*arguments))
        fit("stopped.pt")
    assert torch.equal(fit("stopped.pt"), unbroken)
    assert not torch.equal(unbroken, starting_network(classes, SHIPPED)[0].head.weight)
    with pytest.raises(InputError, match="other data or settings"):
        fit("stopped.pt", loop.Recipe(steps=4, batch=2))


def test_training_writes_a_whole_bundle_with_any_number_of_classes(dataset, tmp_path):
    bundle = train(
        [dataset], tmp_path / "model", loop.Recipe(steps=2, batch=2), kinds=["mass", "calcification"], start=SHIPPED
    )
    analyzer = Analyzer(bundle.folder)
    analysis = analyzer.analyze(mammogram())
    findings, maps = analyzer.explain(analysis, analysis.findings[:1])
    assert len(bundle.card.classes.names) == 5
    assert "calcifications" in bundle.card.not_assessed and "masses" not in bundle.card.not_assessed
    assert breast()[1].contains(*findings[0].centre) and maps["shap"].max() > 0 and analyzer.gradcam(analysis).max() > 0
    nearest = bundle.atlas.ranked("appearance", findings[0].embedding["appearance"])
    assert {near.entry.patient for near in nearest} == {f"patient{number}" for number in range(6)}
    with Server(tmp_path, "--model", bundle.folder) as server:
        case = server.finished(server.upload({"L-CC.png": png()}))
        pages = [f"/findings/{case['images'][0]['findings'][0]['id']}", f"/api/v1/cases/{case['id']}/report.pdf"]
        assert all(server.api.get(page).is_success for page in [*pages, "/atlas"])
        assert "malignant calcification" in server.api.get("/model").text
    leaky = write_dataset(tmp_path / "leaky", ["val"] * 2)
    with pytest.raises(InputError, match=r"was trained on images/0\.png"):
        recalibrate(bundle, [leaky], tmp_path / "again")
    with pytest.raises(InputError, match="already holds a model"):
        train([dataset], tmp_path / "model", loop.Recipe(steps=2))


def test_a_format_1_bundle_scores_as_it_was_calibrated_until_it_is_calibrated_again(dataset, tmp_path, analyzer):
    old = shutil.copytree(SHIPPED, tmp_path / "old")
    card = json.loads((old / "card.json").read_text()) | {"format": 1}
    del card["half_size_share"]
    (old / "card.json").write_text(json.dumps(card))
    analysis = Analyzer(old).analyze(mammogram())
    assert (analysis.scan.outputs == scan(analyzer.runtime, analysis.prepared.image).outputs).all()

    new = recalibrate(load_bundle(old), [dataset], tmp_path / "new")
    assert (new.card.format, new.card.half_size_share, new.card.files) == (2, 0.25, card["files"])
    assert load_bundle(old).id in new.kin
    benign, malignant = (Analyzer(new).analyze(read_image(image.path)).score for image in read_split(dataset, "val"))
    assert benign < new.card.decision_threshold < malignant
    with pytest.raises(InputError, match="already holds a model"):
        recalibrate(new, [dataset], old)
