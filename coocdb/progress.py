"""Progress bars on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class Progress:
    """Draws bars with rate and time left when enabled. Bars nest, and vanish when done."""

    def __init__(self, enabled: bool) -> None:
        self._display = _make_display() if enabled else None

    @contextmanager
    def bar(self, title: str, total: float | None, unit: str) -> Iterator[Callable[[float], None]]:
        """Yield a function that advances the bar. `total` is None when unknown."""
        display = self._display
        if display is None:
            yield lambda amount: None
            return
        task = display.add_task(title, total=total, unit=unit)
        display.start()
        try:
            yield lambda amount: display.advance(task, amount)
        finally:
            display.remove_task(task)
            if not display.tasks:
                display.stop()


def _make_display() -> Any:
    from rich import progress
    from rich.console import Console

    class RateColumn(progress.ProgressColumn):
        def render(self, task: progress.Task) -> str:
            return f"{task.speed:,.1f} {task.fields['unit']}/s" if task.speed else ""

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        RateColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )
