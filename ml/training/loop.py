"""The fine-tuning loop, with checkpoints that a stopped run resumes from."""

import math
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from ml.errors import InputError
from ml.images.geometry import resize
from ml.model.classes import Classes
from ml.model.network import Network, best_device
from ml.progress import console, progress
from ml.training.examples import Example
from ml.training.loss import batch_loss
from ml.training.sampling import Mistake, Sampler

LARGE_PATCHES_FROM = 0.4
"""From this share of the run, every other batch has large patches, as the scan sees whole breasts."""
MINING_AT = (0.15, 0.55)
CHECKPOINT_SECONDS = 120


@dataclass(frozen=True, slots=True)
class Recipe:
    steps: int
    rate: float = 3e-4
    batch: int = 32
    seed: int = 0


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
        if recipe.steps >= 500 and step in [int(at * recipe.steps) for at in MINING_AT]:
            sampler.mistakes = sampler.mistakes[::3] + _mistakes(network, examples, classes)
        large = share >= LARGE_PATCHES_FROM and step % 2 == 1
        count, side = (max(2, recipe.batch // 3), 224) if large else (recipe.batch, 128)
        batch = sampler.batch(count, side, np.random.default_rng([recipe.seed, step]))
        # Batch statistics differ between patch sizes, so they are fixed once the sizes mix.
        network.train(share < LARGE_PATCHES_FROM)
        warm_up = min(1, (step + 1) / 100, 1 if share < LARGE_PATCHES_FROM else 0.5)
        optimizer.param_groups[0]["lr"] = recipe.rate * warm_up * (0.02 + 0.49 * (1 + math.cos(math.pi * share)))
        loss = batch_loss(_forward(network, torch.from_numpy(batch.images)), batch, network.classes)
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


@torch.no_grad()
def _mistakes(network: Network, examples: Sequence[Example], classes: Classes) -> list[Mistake]:
    """The strongest false findings of a whole-breast scan of every example."""
    network.eval()
    found = []
    for number, example in enumerate(progress(examples, "Looking for false findings")):
        outputs = _forward(network, torch.from_numpy(example.image).float()[None, None])
        presence = classes.presence(outputs[0, : network.classes].permute(1, 2, 0).cpu().numpy())
        lesions = resize((example.labels > 0).astype(np.float32), presence.shape[::-1])
        clear = cv2.dilate(lesions, np.ones((5, 5), np.uint8)) == 0
        peaks = clear & (presence == cv2.dilate(presence, np.ones((3, 3), np.uint8)))
        cell = len(example.image) / len(presence)
        found += [
            (presence[y, x], (number, float((x + 0.5) * cell), float((y + 0.5) * cell))) for y, x in np.argwhere(peaks)
        ]
    return [mistake for _, mistake in sorted(found, reverse=True)[: 3 * len(examples)]]
