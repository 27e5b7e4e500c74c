"""Progress bars, on stderr so that stdout can hold JSON alone."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.progress import track

console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


def progress[T](items: Sequence[T], description: str) -> Iterable[T]:
    if not console.is_terminal:
        console.print(f"{description} ({len(items)})")
        return items
    return track(items, description, console=console, transient=True)
