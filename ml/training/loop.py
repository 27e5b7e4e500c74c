"""The fine-tuning loop, with checkpoints that a stopped run resumes from."""

import math
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from ml.errors import InputError
from ml.model.classes import Classes
from ml.model.network import Network, best_device
from ml.progress import console
from ml.training.examples import Example
from ml.training.loss import batch_loss
from ml.training.sampling import SMALL_SIDE, Sampler

SIDES = (SMALL_SIDE, 192, 256)
"""Batches take these in turn. Small patches give more lesions, and large ones are more like a whole-breast scan."""
CHECKPOINT_SECONDS = 120


@dataclass(frozen=True, slots=True)
class Recipe:
    steps: int
    rate: float = 3e-4
    batch: int = 32
    seed: int = 0
    settling: float = 0.4
    """The share of the run with small patches alone, in which batch statistics leave ImageNet's."""


def fit(network: Network, examples: Sequence[Example], classes: Classes, recipe: Recipe, checkpoint: Path) -> Network:
    """Train, and return the running average of the weights."""
    device = best_device()
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    for layer in (network.resnet.conv1, network.resnet.bn1, network.resnet.layer1):
        layer.requires_grad_(False)
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, recipe.rate, weight_decay=0.05, fused=True)
    average = AveragedModel(
        network, multi_avg_fn=get_ema_multi_avg_fn(max(0.5, 1 - 50 / recipe.steps)), use_buffers=True
    )
    sampler = Sampler(examples)
    identity = {**asdict(recipe), "classes": classes.names, "images": [example.source.name for example in examples]}
    parts: dict[str, torch.nn.Module | torch.optim.Optimizer] = {
        "network": network,
        "average": average,
        "optimizer": optimizer,
    }
    done = 0
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location=device, weights_only=True)
        if state["identity"] != identity:
            raise InputError(
                f"{checkpoint} is from a run with other data or settings. Delete it, or choose another --out."
            )
        for name, part in parts.items():
            part.load_state_dict(state[name])
        done, sampler.mistakes = state["done"], state["mistakes"]
        console.print(f"Resuming at step {done} of {recipe.steps}")

    losses, saved, first, started = [], time.monotonic(), done, time.monotonic()
    for step in range(done, recipe.steps):
        share = step / recipe.steps
        settled = share >= recipe.settling
        side = SIDES[step % len(SIDES)] if settled else SMALL_SIDE
        count = max(2, recipe.batch * SMALL_SIDE**2 // side**2)
        batch = sampler.batch(count, side, np.random.default_rng([recipe.seed, step]))
        # Batch statistics differ between patch sizes, so they are fixed once the sizes mix.
        network.train(not settled)
        warm_up = min(1, (step + 1) / 100) * (0.5 if settled else 1)
        optimizer.param_groups[0]["lr"] = recipe.rate * warm_up * (0.02 + 0.49 * (1 + math.cos(math.pi * share)))
        outputs = _forward(network, torch.from_numpy(batch.images))
        logits = outputs.detach()[:, : network.classes].permute(0, 2, 3, 1).cpu().numpy()
        sampler.note_mistakes(batch, classes.presence(logits))
        loss = batch_loss(outputs, batch, network.classes)
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 10.0, foreach=True)
        optimizer.step()
        if step % 5 == 0 or step + 1 == recipe.steps:
            average.update_parameters(network)
        losses.append(loss.item())
        if len(losses) == 50 or step + 1 == recipe.steps:
            left = (time.monotonic() - started) / (step + 1 - first) * (recipe.steps - step - 1) / 60
            console.print(f"Step {step + 1} of {recipe.steps}: loss {np.mean(losses):.3f}, {left:.0f} min left")
            losses = []
        if time.monotonic() - saved > CHECKPOINT_SECONDS or step + 1 == recipe.steps:
            state = {name: part.state_dict() for name, part in parts.items()}
            partial = checkpoint.with_suffix(".partial")
            torch.save({**state, "identity": identity, "done": step + 1, "mistakes": sampler.mistakes}, partial)
            partial.replace(checkpoint)
            saved = time.monotonic()
    network.load_state_dict(average.module.state_dict())
    return network.eval()


def fast_precision(device: torch.device) -> torch.autocast:
    """bf16 where the hardware has it. Emulated, it is far slower than fp32."""
    native = torch.cuda.is_bf16_supported(False) if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


def _forward(network: Network, images: torch.Tensor) -> torch.Tensor:
    device = network.head.weight.device
    with fast_precision(device):
        outputs: torch.Tensor = network(images.to(device, memory_format=torch.channels_last))
    return outputs
