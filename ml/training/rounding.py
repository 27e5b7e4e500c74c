"""Moves a network's weights onto a 7-bit grid while changing its answers as little as it can.

Seven bits, because CPUs without VNNI add two 8-bit products in 16 bits, which overflows with eight.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

import torch
from torch import Tensor, nn

from ml.model.network import Network

LEVELS = 64
"""The grid of onnxruntime's `reduce_range`: each filter's largest weight is this many steps from zero."""
DAMPING = 0.01
BLOCK = 128
MAX_POSITIONS = 1024
"""How many of a batch's positions stand for all of them."""


@torch.no_grad()
def equalise_channels(network: Network, batches: Sequence[Tensor]) -> None:
    """Activations share one 8-bit scale, so faint channels are raised, and the next layer lowers them again."""
    groups = list(_channel_groups(network))
    readers = [conv for _, convs in groups for conv in convs]
    peaks = _totals(network, readers, batches, lambda _, inputs: inputs.amax(dim=(0, 2, 3)))
    for norms, convs in groups:
        peak = torch.stack([peaks[conv] for conv in convs]).amax(dim=0)
        gain = (peak.max().clamp(min=1e-6) / peak).clamp(1, 16).sqrt()
        for norm in norms:
            norm.weight.mul_(gain)
            norm.bias.mul_(gain)
        for conv in convs:
            conv.weight /= gain[:, None, None]


def _channel_groups(network: Network) -> Iterator[tuple[list[nn.BatchNorm2d], list[nn.Conv2d]]]:
    """Sets of channels up to `layer3`'s output: the layers that write each, and those that read it."""
    net = network.resnet
    norms = [net.bn1]
    convs: list[nn.Conv2d] = []
    for layer in (net.layer1, net.layer2, net.layer3):
        yield norms, [*convs, layer[0].conv1, layer[0].downsample[0]]
        for block in layer:
            yield [block.bn1], [block.conv2]
            yield [block.bn2], [block.conv3]
        norms, convs = [layer[0].downsample[1], *(block.bn3 for block in layer)], [block.conv1 for block in layer[1:]]


@torch.no_grad()
def round_weights(network: Network, batches: Sequence[Tensor]) -> None:
    """GPTQ (Frantar and others, 2023): each weight's rounding error is passed on to those not yet rounded."""
    in_float = (network.resnet.conv1, network.head)
    convs = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d) and layer not in in_float]
    for conv, moments in _totals(network, convs, batches, _second_moments).items():
        conv.weight.copy_(rounded(conv.weight.flatten(1), moments).view_as(conv.weight))


def rounded(weights: Tensor, moments: Tensor) -> Tensor:
    """`weights` has a row for each filter, and `moments` is XᵀX of the inputs."""
    order = moments.diag().argsort(descending=True)
    moments = moments[order][:, order] + (DAMPING * moments.diag().mean() + 1e-9) * torch.eye(len(order))
    spread = torch.linalg.cholesky(torch.cholesky_inverse(torch.linalg.cholesky(moments)), upper=True)
    step = weights.abs().amax(dim=1).clamp(min=1e-12) / LEVELS
    steps = (weights / step[:, None]).T[order].contiguous()
    # Each filter's largest weight stays, so that onnxruntime finds the same grid.
    pinned = torch.where(steps.abs() > LEVELS - 0.01, steps.round(), 0)
    for start in range(0, len(steps), BLOCK):
        end = min(start + BLOCK, len(steps))
        errors = torch.empty_like(steps[start:end])
        for row in range(start, end):
            wanted = steps[row] - spread[start:row, row] @ errors[: row - start]
            steps[row] = torch.where(pinned[row] != 0, pinned[row], wanted.round().clamp(-LEVELS, LEVELS))
            errors[row - start] = (wanted - steps[row]) / spread[row, row]
        steps[end:] -= spread[start:end, end:].T @ errors
    return steps[order.argsort()].T * step[:, None]


def _second_moments(conv: nn.Conv2d, inputs: Tensor) -> Tensor:
    patches = nn.functional.unfold(inputs, conv.kernel_size, padding=conv.kernel_size[0] // 2, stride=conv.stride)
    rows = patches.transpose(1, 2).flatten(0, 1)
    rows = rows[:: len(rows) // MAX_POSITIONS | 1]
    return rows.T @ rows


def _totals(
    network: Network,
    convs: Sequence[nn.Conv2d],
    batches: Sequence[Tensor],
    measure: Callable[[nn.Conv2d, Tensor], Tensor],
) -> Mapping[nn.Conv2d, Tensor]:
    """A measure of each layer's input, summed over the batches."""
    totals: dict[nn.Conv2d, Tensor] = {}

    def add(conv: nn.Conv2d, inputs: tuple[Tensor]) -> None:
        totals[conv] = totals.get(conv, 0) + measure(conv, inputs[0])

    hooks = [conv.register_forward_pre_hook(add) for conv in convs]
    for batch in batches:
        network(batch)
    for hook in hooks:
        hook.remove()
    return totals
