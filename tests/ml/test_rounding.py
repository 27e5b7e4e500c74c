import copy

import torch

from ml.bundles import SHIPPED
from ml.model.files import WEIGHTS
from ml.model.float_runtime import load_network
from ml.training.rounding import LEVELS, equalise_channels, rounded


def test_rounding_lands_on_the_grid_and_beats_rounding_each_weight_alone():
    generator = torch.Generator().manual_seed(0)
    inputs = torch.randn(2000, 20, generator=generator) @ torch.randn(20, 300, generator=generator)
    weights = torch.randn(8, 300, generator=generator)
    step = weights.abs().amax(dim=1, keepdim=True) / LEVELS
    found = rounded(weights, inputs.T @ inputs)
    assert torch.allclose(found / step, (found / step).round(), atol=1e-3)
    assert torch.allclose(found.abs().amax(dim=1), weights.abs().amax(dim=1))
    errors = [(inputs @ (other - weights).T).std() for other in (found, (weights / step).round() * step)]
    assert errors[0] < errors[1] / 2


@torch.no_grad()
def test_equalising_channels_changes_weights_but_no_answer():
    network = load_network(SHIPPED / WEIGHTS)
    images, changed = torch.randn(2, 1, 64, 64, generator=torch.Generator().manual_seed(0)), copy.deepcopy(network)
    equalise_channels(changed, [images])
    assert not torch.equal(changed.resnet.bn1.weight, network.resnet.bn1.weight)
    assert torch.allclose(changed(images), network(images), atol=1e-3)
