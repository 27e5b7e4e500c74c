"""`train`."""

from pathlib import Path
from typing import Annotated

import typer


def train(
    datasets: Annotated[list[Path], typer.Argument(help="Dataset folders.", exists=True, file_okay=False)],
    out: Annotated[
        Path, typer.Option(help="The bundle's folder. A run that was stopped resumes from it.", file_okay=False)
    ],
    steps: Annotated[int, typer.Option(min=1, help="Batches to train on.")] = 4000,
    batch: Annotated[int, typer.Option(min=2)] = 32,
    rate: Annotated[float, typer.Option(min=0, help="The peak learning rate.")] = 3e-4,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    kinds: Annotated[
        str, typer.Option(help="Such as mass,calcification. [default: each with a tenth of the lesions]")
    ] = "",
    start: Annotated[
        Path | None, typer.Option(exists=True, help="A bundle to fine-tune, or ResNet50's ImageNet safetensors.")
    ] = None,
) -> None:
    """Fine-tune ResNet50, and write a whole bundle with its atlas. Uses a GPU if there is one."""
    from ml.training import run
    from ml.training.loop import Recipe

    bundle = run.train(
        datasets, out, Recipe(steps, rate, batch, seed), kinds=kinds.replace(",", " ").split(), start=start
    )
    print(f"Wrote model {bundle.id} to {out}. Check it with: mammolens evaluate {datasets[0]} --model {out}")
